/* Products of a dense block, and of its transpose, with several vectors, in register tiles.
 *
 * A line is a row or a column, whichever is contiguous. Each product consists of either dot
 * products along lines or weighted sums of lines, so two kinds of tile serve both products in both
 * layouts. */
#ifndef OF_KERNELS_MATRIX_PRODUCTS_H
#define OF_KERNELS_MATRIX_PRODUCTS_H

#include "kernels/strips.h"

constexpr int TILE_SIDE = 4;
constexpr int MAX_TILE_VECTORS = LANES == 8 ? 6 : 3;
constexpr int64_t MAX_CACHED_ELEMENTS = 50'000;
constexpr int64_t MIN_VECTORS_FOR_STRIPS = 12;

typedef struct {
    of_dense_block x;
    const double *centre;
    int64_t line_count, length;
    int64_t prefetch_distance; /* in elements, for the weighted sums */
    of_vectors in, out;
} product_job;

/* Returns a line. An index past the end gives the last line. */
INLINE const void *get_line(bool is_float32, bool is_row_major, const product_job *job,
                            int64_t line)
{
    return is_row_major ? get_row(is_float32, &job->x, line)
                        : job->x.column[of_min(line, job->line_count - 1)];
}

INLINE vec load_from_line(bool is_float32, bool is_row_major, bool is_full, const product_job *job,
                          const void *line, int64_t position)
{
    if (is_full) return load_typed(is_float32, line, position);
    return is_row_major ? load_typed(is_float32, line, of_min(position, job->length - LANES))
                        : load_partial(is_float32, line, position, job->length - position);
}

/* Adds one SIMD vector of each line, from `position`, to the tile's dot products. */
INLINE void accumulate_dot_products(bool is_float32, bool is_row_major, bool is_full, int count,
                                    const product_job *job, const void *const *line,
                                    const vec *centre, const double *in, int64_t position,
                                    vec sum[MAX_TILE_VECTORS][TILE_SIDE])
{
    vec z[TILE_SIDE];
    UNROLL
    for (int i = 0; i < TILE_SIDE; i++) {
        z[i] = load_from_line(is_float32, is_row_major, is_full, job, line[i], position) -
               (is_row_major ? vec_load(job->centre + position) : centre[i]);
        prefetch_l1(line[i], (position + (is_row_major ? TILE_SIDE * job->x.row_stride
                                                       : job->x.prefetch_offset)) *
                                 get_type_size(is_float32));
    }
    UNROLL
    for (int k = 0; k < count; k++) {
        const vec v = vec_load(in + k * job->in.stride + position);
        UNROLL
        for (int i = 0; i < TILE_SIDE; i++) sum[k][i] += z[i] * v;
    }
}

/* out[k][i] += dot(line i, in[k]), for TILE_SIDE lines from `first` and `count` vectors from
 * `first_vector`. */
INLINE void compute_dot_tile(bool is_float32, bool is_row_major, int count, const product_job *job,
                             int64_t first, int64_t first_vector)
{
    const void *line[TILE_SIDE];
    vec centre[TILE_SIDE], sum[MAX_TILE_VECTORS][TILE_SIDE];
    UNROLL
    for (int i = 0; i < TILE_SIDE; i++) {
        line[i] = get_line(is_float32, is_row_major, job, first + i);
        centre[i] = vec_splat(is_row_major ? 0 : job->centre[first + i]);
        UNROLL
        for (int k = 0; k < count; k++) sum[k][i] = vec_splat(0);
    }
    const double *in = of_get_vector(job->in, first_vector);
    int64_t position = 0;
    for (; position + LANES <= job->length; position += LANES)
        accumulate_dot_products(is_float32, is_row_major, true, count, job, line, centre, in,
                                position, sum);
    if (position < job->length)
        accumulate_dot_products(is_float32, is_row_major, false, count, job, line, centre, in,
                                position, sum);
    UNROLL
    for (int k = 0; k < count; k++) {
        double *out = of_get_vector(job->out, first_vector + k) + first;
        UNROLL
        for (int i = 0; i < TILE_SIDE; i += LANES) {
            vec parts[LANES];
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                parts[lane] = i + lane < TILE_SIDE ? sum[k][i + lane] : vec_splat(0);
            const vec sums = sum_each_vector(parts);
            UNROLL
            for (int lane = 0; lane < LANES; lane++)
                if (lane < TILE_SIDE) out[i + lane] += sums[lane];
        }
    }
}

/* out[k] += sum_i in[k][i] * line i, over `simd_count` SIMD vectors of the lines from `position`.
 */
INLINE void compute_sum_tile(bool is_float32, bool is_row_major, int simd_count, int count,
                             const product_job *job, int64_t position, int64_t first_vector)
{
    vec sum[MAX_TILE_VECTORS][TILE_SIDE];
    const double *in = of_get_vector(job->in, first_vector);
    double *out = of_get_vector(job->out, first_vector) + position;
    UNROLL
    for (int k = 0; k < count; k++) {
        UNROLL
        for (int64_t v = 0; v < simd_count; v++)
            sum[k][v] = vec_load(out + k * job->out.stride + v * LANES);
    }
    for (int64_t i = 0; i < job->line_count; i++) {
        const void *line = is_row_major ? (const char *)job->x.first_row +
                                              i * job->x.row_stride * get_type_size(is_float32)
                                        : job->x.column[i];
        vec z[TILE_SIDE];
        UNROLL
        for (int64_t v = 0; v < simd_count; v++) {
            z[v] = load_from_line(is_float32, is_row_major, simd_count > 1, job, line,
                                  position + v * LANES) -
                   (is_row_major ? vec_load(job->centre + position + v * LANES)
                                 : vec_splat(job->centre[i]));
            if (v * LANES * get_type_size(is_float32) % CACHE_LINE_BYTES == 0)
                prefetch_l2(line, (position + v * LANES + job->prefetch_distance) *
                                      get_type_size(is_float32));
        }
        UNROLL
        for (int k = 0; k < count; k++) {
            const vec factor = vec_splat(in[k * job->in.stride + i]);
            UNROLL
            for (int v = 0; v < simd_count; v++) sum[k][v] += z[v] * factor;
        }
    }
    UNROLL
    for (int k = 0; k < count; k++) {
        UNROLL
        for (int64_t v = 0; v < simd_count; v++)
            vec_store(out + k * job->out.stride + v * LANES, sum[k][v]);
    }
}

/* A `simd_count` of 0 selects a tile of dot products. */
INLINE void compute_tile(bool is_float32, bool is_row_major, int simd_count, int count,
                         const product_job *job, int64_t position, int64_t first_vector)
{
    if (simd_count == 0)
        compute_dot_tile(is_float32, is_row_major, count, job, position, first_vector);
    else
        compute_sum_tile(is_float32, is_row_major, simd_count, count, job, position, first_vector);
}

/* Computes the tiles at `position` for all input vectors, which are divided evenly among the tiles.
 */
INLINE void compute_tiles_at(bool is_float32, bool is_row_major, int simd_count,
                             const product_job *job, int64_t position)
{
    int64_t remaining_tiles = of_ceil_div(job->in.count, MAX_TILE_VECTORS);
    for (int64_t first_vector = 0, count = 0; remaining_tiles > 0;
         first_vector += count, remaining_tiles--) {
        count = remaining_tiles > 1 ? of_ceil_div(job->in.count - first_vector, remaining_tiles)
                                    : job->in.count - first_vector;
        switch (count) {
        case 1:
            compute_tile(is_float32, is_row_major, simd_count, 1, job, position, first_vector);
            break;
        case 2:
            compute_tile(is_float32, is_row_major, simd_count, 2, job, position, first_vector);
            break;
#if LANES == 8
        case 3:
            compute_tile(is_float32, is_row_major, simd_count, 3, job, position, first_vector);
            break;
        case 4:
            compute_tile(is_float32, is_row_major, simd_count, 4, job, position, first_vector);
            break;
        case 5:
            compute_tile(is_float32, is_row_major, simd_count, 5, job, position, first_vector);
            break;
#endif
        default:
            compute_tile(is_float32, is_row_major, simd_count, MAX_TILE_VECTORS, job, position,
                         first_vector);
        }
    }
}

INLINE void multiply_tiles_typed(bool is_float32, bool is_row_major, bool uses_dot_products,
                                 product_job job)
{
    const int64_t tile_width = (int64_t)TILE_SIDE * LANES;
    int64_t position = 0;
    job.line_count = is_row_major ? job.x.row_count : job.x.column_count;
    job.length = is_row_major ? job.x.column_count : job.x.row_count;
    /* A row-major block that fits in the cache is already there, so the next block is prefetched.
     */
    const bool is_in_cache = is_row_major && job.line_count * job.length <= MAX_CACHED_ELEMENTS;
    job.prefetch_distance = is_in_cache ? job.line_count * job.x.row_stride : 2 * tile_width;
    if (uses_dot_products) {
        for (; position < job.line_count; position += TILE_SIDE)
            compute_tiles_at(is_float32, is_row_major, 0, &job, position);
        return;
    }
    for (; position + tile_width <= job.length; position += tile_width)
        compute_tiles_at(is_float32, is_row_major, TILE_SIDE, &job, position);
    for (; position < job.length; position += LANES)
        compute_tiles_at(is_float32, is_row_major, 1, &job, position);
}

INLINE void multiply_block(bool is_transposed, product_job job)
{
    if (job.x.column_count == 0) return;
    if (job.in.count >= MIN_VECTORS_FOR_STRIPS)
        multiply_by_strips(is_transposed, &job.x, job.centre, job.in, job.out);
    else if (job.x.column && job.x.is_float32)
        multiply_tiles_typed(true, false, is_transposed, job);
    else if (job.x.column)
        multiply_tiles_typed(false, false, is_transposed, job);
    else if (job.x.is_float32)
        multiply_tiles_typed(true, true, !is_transposed, job);
    else
        multiply_tiles_typed(false, true, !is_transposed, job);
}

static void multiply_vectors(const of_dense_block *x, const double *centre, of_vectors beta,
                             of_vectors eta)
{
    multiply_block(false, (product_job){.x = *x, .centre = centre, .in = beta, .out = eta});
    for (int64_t k = 0; k < eta.count; k++)
        for (int64_t i = x->row_count; i < of_round_up(x->row_count, OF_ROW_GROUP); i++)
            of_get_vector(eta, k)[i] = 0;
}

static void multiply_transposed_vectors(const of_dense_block *x, const double *centre,
                                        of_vectors residual, of_vectors sums)
{
    multiply_block(true, (product_job){.x = *x, .centre = centre, .in = residual, .out = sums});
}

#endif
