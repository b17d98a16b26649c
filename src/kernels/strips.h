/* The products of matrix_products.h, for so many vectors that packing the block into strips is
 * faster.
 *
 * Each product is out[k][a] += sum_d in[k][d] z[d][a]. The inner index `a` runs over rows and the
 * outer index `d` over slots, or the reverse for the transpose. A strip is centred and contiguous
 * in `a`, so a tile only multiplies and adds. */
#ifndef OF_KERNELS_STRIPS_H
#define OF_KERNELS_STRIPS_H

#include "kernels/vector.h"

constexpr int64_t STRIP_DEPTH = 64;
constexpr int64_t STRIP_WIDTH = (int64_t)TILE_VECTORS * LANES;

typedef struct {
    int64_t inner_start, outer_start; /* the first `a` and the first `d` */
    int64_t simd_count, depth;
    vec z[STRIP_DEPTH][TILE_VECTORS];
} packed_strip;

INLINE void fill_strip_typed(bool is_float32, bool is_row_major, bool is_transposed,
                             const of_dense_block *x, const double *centre, packed_strip *strip)
{
    for (int64_t v = 0; v < strip->simd_count; v++) {
        for (int64_t d = 0; d < strip->depth; d += LANES) {
            const int64_t inner_start = strip->inner_start + v * LANES,
                          outer_start = strip->outer_start + d;
            const int64_t slot = is_transposed ? inner_start : outer_start;
            vec square[LANES];
            load_square(is_float32, is_row_major, false, x,
                        is_transposed ? outer_start : inner_start, slot, square);
            UNROLL
            for (int i = 0; i < LANES; i++)
                square[i] -= is_row_major ? vec_load(centre + slot) : vec_splat(centre[slot + i]);
            if (is_row_major != is_transposed) transpose_square(square);
            UNROLL
            for (int i = 0; i < LANES; i++) strip->z[d + i][v] = square[i];
        }
    }
}

static void fill_strip(bool is_transposed, const of_dense_block *x, const double *centre,
                       packed_strip *strip)
{
    if (x->column && x->is_float32)
        fill_strip_typed(true, false, is_transposed, x, centre, strip);
    else if (x->column)
        fill_strip_typed(false, false, is_transposed, x, centre, strip);
    else if (x->is_float32)
        fill_strip_typed(true, true, is_transposed, x, centre, strip);
    else
        fill_strip_typed(false, true, is_transposed, x, centre, strip);
}

/* Multiplies the strip by `count` input vectors from `first_vector`. */
INLINE void compute_strip_tile(int simd_count, int count, const packed_strip *strip, of_vectors in,
                               of_vectors out, int64_t first_vector)
{
    const double *factors = of_get_vector(in, first_vector) + strip->outer_start;
    double *results = of_get_vector(out, first_vector) + strip->inner_start;
    vec sum[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int k = 0; k < count; k++) {
        UNROLL
        for (int64_t v = 0; v < simd_count; v++)
            sum[k][v] = vec_load(results + k * out.stride + v * LANES);
    }
    for (int64_t d = 0; d < strip->depth; d++) {
        UNROLL
        for (int k = 0; k < count; k++) {
            UNROLL
            for (int v = 0; v < simd_count; v++)
                sum[k][v] += strip->z[d][v] * factors[k * in.stride + d];
        }
    }
    UNROLL
    for (int k = 0; k < count; k++) {
        UNROLL
        for (int64_t v = 0; v < simd_count; v++)
            vec_store(results + k * out.stride + v * LANES, sum[k][v]);
    }
}

INLINE void compute_strip_tiles(int simd_count, const packed_strip *strip, of_vectors in,
                                of_vectors out)
{
    int64_t first_vector = 0;
    for (; first_vector + TILE_ROWS <= in.count; first_vector += TILE_ROWS)
        compute_strip_tile(simd_count, TILE_ROWS, strip, in, out, first_vector);
    for (; first_vector + 2 <= in.count; first_vector += 2)
        compute_strip_tile(simd_count, 2, strip, in, out, first_vector);
    if (first_vector < in.count) compute_strip_tile(simd_count, 1, strip, in, out, first_vector);
}

static void multiply_by_strips(bool is_transposed, const of_dense_block *x, const double *centre,
                               of_vectors in, of_vectors out)
{
    const int64_t row_count = of_round_up(x->row_count, LANES),
                  slot_count = of_round_up(x->column_count, LANES);
    const int64_t width = is_transposed ? slot_count : row_count,
                  depth = is_transposed ? row_count : slot_count;
    packed_strip strip;
    for (strip.outer_start = 0; strip.outer_start < depth; strip.outer_start += STRIP_DEPTH) {
        for (strip.inner_start = 0; strip.inner_start < width; strip.inner_start += STRIP_WIDTH) {
            strip.simd_count = of_min(STRIP_WIDTH, width - strip.inner_start) / LANES;
            strip.depth = of_min(STRIP_DEPTH, depth - strip.outer_start);
            fill_strip(is_transposed, x, centre, &strip);
            if (strip.simd_count == TILE_VECTORS)
                compute_strip_tiles(TILE_VECTORS, &strip, in, out);
            else if (strip.simd_count == 2)
                compute_strip_tiles(2, &strip, in, out);
            else
                compute_strip_tiles(1, &strip, in, out);
        }
    }
}

#endif
