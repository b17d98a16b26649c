/* Hessian sums. A block is packed into panels, whose Gram matrix is formed in register tiles. */
#ifndef OF_KERNELS_PANELS_H
#define OF_KERNELS_PANELS_H

#include "kernels/vector.h"

/* Returns the address of a slot's value for row 0. Consecutive rows are sizeof(vec) bytes apart. */
INLINE char *get_slot_address(bool is_float32, const of_panels *panels, int64_t slot)
{
    const int64_t width = is_float32 ? 2 * LANES : LANES;
    return (char *)panels->values + slot / width * OF_PANEL_BYTES(LANES) +
           slot % width * get_type_size(is_float32);
}

INLINE void store_row(bool is_float32, char *slot, int64_t row, vec v)
{
    void *address = slot + row * (int64_t)sizeof(vec);
    if (is_float32)
        store_floats(address, v);
    else
        vec_store(address, v);
}

INLINE vec load_row(bool is_float32, const char *slot, int64_t row)
{
    return load_typed(is_float32, slot + row * (int64_t)sizeof(vec), 0);
}

typedef struct {
    vec centre, scale, max_abs;
    const double *root, *live;
    char *out;
} packing_state;

/* Standardises, weights and stores LANES rows from `first`, for one vector of slots. */
INLINE void pack_square(bool packs_float32, const vec *square, int64_t first, packing_state *state)
{
    vec size[LANES];
    UNROLL
    for (int i = 0; i < LANES; i++) {
        const vec z = (square[i] - state->centre) * state->scale;
        size[i] = vec_abs(z) * state->live[first + i];
        store_row(packs_float32, state->out, first + i, z * state->root[first + i]);
    }
    UNROLL
    for (int i = 1; i < LANES; i++) size[0] = vec_max(size[0], size[i]);
    state->max_abs = vec_max(state->max_abs, size[0]);
}

INLINE void pack_slots(bool is_float32, bool is_row_major, bool packs_float32,
                       const of_dense_block *x, int64_t slot, packing_state *state)
{
    vec square[LANES];
    int64_t first = 0;
    for (; first + LANES <= x->row_count; first += LANES) {
        load_square(is_float32, is_row_major, true, x, first, slot, square);
        if (!is_row_major) transpose_square(square);
        pack_square(packs_float32, square, first, state);
    }
    if (first == x->row_count) return;
    load_square(is_float32, is_row_major, false, x, first, slot, square);
    if (!is_row_major) transpose_square(square);
    pack_square(packs_float32, square, first, state);
}

INLINE void pack_slots_typed(bool is_float32, bool packs_float32, const of_dense_block *x,
                             int64_t slot, packing_state *state)
{
    if (x->column)
        pack_slots(is_float32, false, packs_float32, x, slot, state);
    else
        pack_slots(is_float32, true, packs_float32, x, slot, state);
}

static void pack_panels(const of_dense_block *block, const double *centre, const double *scale,
                        const double *root, const double *live, const of_panels *panels,
                        int64_t first_slot, double *max_abs)
{
    const of_dense_block x = *block;
    for (int64_t slot = 0; slot < of_count_slots(x.column_count); slot += LANES) {
        packing_state state = {.centre = vec_load(centre + slot),
                               .scale = vec_load(scale + slot),
                               .max_abs = vec_load(max_abs + slot),
                               .root = root,
                               .live = live,
                               .out =
                                   get_slot_address(panels->is_float32, panels, first_slot + slot)};
        if (x.is_float32 && panels->is_float32)
            pack_slots_typed(true, true, &x, slot, &state);
        else if (x.is_float32)
            pack_slots_typed(true, false, &x, slot, &state);
        else if (panels->is_float32)
            pack_slots_typed(false, true, &x, slot, &state);
        else
            pack_slots_typed(false, false, &x, slot, &state);
        vec_store(max_abs + slot, state.max_abs);
    }
}

/* An accumulator of either type. Only the one that `is_float32` selects occupies a register. */
typedef struct {
    vec float64;
    vec_float32 float32;
} tile_sum;

INLINE void multiply_add(bool is_float32, tile_sum *sum, vec v, const void *factor)
{
    if (is_float32)
        sum->float32 += (vec_float32)v * *(const float *)factor;
    else
        sum->float64 += v * *(const double *)factor;
}

INLINE void add_to_doubles(bool is_float32, tile_sum sum, double *out)
{
    vec_store(out, vec_load(out) + (is_float32 ? widen_half(sum.float32, false) : sum.float64));
    if (is_float32) vec_store(out + LANES, vec_load(out + LANES) + widen_half(sum.float32, true));
}

/* Adds the products of TILE_ROWS slots from slot `a` with `panel_count` panels from slot `b`. */
INLINE void accumulate_gram_tile(bool is_float32, int panel_count, const of_panels *panels,
                                 int64_t a, int64_t b, double *sums, int64_t stride)
{
    const int64_t width = is_float32 ? 2 * LANES : LANES,
                  bytes = panels->row_count * (int64_t)sizeof(vec);
    const char *left = get_slot_address(is_float32, panels, a),
               *right = get_slot_address(is_float32, panels, b);
    tile_sum sum[TILE_ROWS][TILE_VECTORS];
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int v = 0; v < panel_count; v++) {
            sum[i][v].float64 = vec_splat(0), sum[i][v].float32 = (vec_float32){};
            prefetch_l1(sums + (a + i) * stride + b + v * width, 0);
            if (is_float32) prefetch_l1(sums + (a + i) * stride + b + v * width, sizeof(vec));
        }
    }
    for (int64_t offset = 0; offset < bytes; offset += (int64_t)sizeof(vec)) {
        vec row[TILE_VECTORS];
        UNROLL
        for (int v = 0; v < panel_count; v++)
            row[v] = load_typed(false, right + v * OF_PANEL_BYTES(LANES) + offset, 0);
        UNROLL
        for (int i = 0; i < TILE_ROWS; i++) {
            const char *factor = left + i / width * OF_PANEL_BYTES(LANES) +
                                 i % width * get_type_size(is_float32) + offset;
            UNROLL
            for (int v = 0; v < panel_count; v++)
                multiply_add(is_float32, &sum[i][v], row[v], factor);
        }
    }
    UNROLL
    for (int i = 0; i < TILE_ROWS; i++) {
        UNROLL
        for (int v = 0; v < panel_count; v++)
            add_to_doubles(is_float32, sum[i][v], sums + (a + i) * stride + b + v * width);
    }
}

INLINE void accumulate_gram_typed(bool is_float32, const of_panels *panels, double *sums)
{
    const int64_t width = is_float32 ? 2 * LANES : LANES;
    const int64_t stride = of_round_up(panels->slot_count, 2 * (int64_t)OF_SLOT_GROUP);
    for (int64_t b = 0; b < panels->slot_count; b += TILE_VECTORS * width) {
        for (int64_t a = b - b % TILE_ROWS; a < panels->slot_count; a += TILE_ROWS) {
            const int64_t panel_count =
                of_ceil_div(a + TILE_ROWS - b, width); /* up to the diagonal */
            if (panel_count == 1)
                accumulate_gram_tile(is_float32, 1, panels, a, b, sums, stride);
            else if (panel_count == 2)
                accumulate_gram_tile(is_float32, 2, panels, a, b, sums, stride);
            else
                accumulate_gram_tile(is_float32, TILE_VECTORS, panels, a, b, sums, stride);
        }
    }
}

static void accumulate_gram(const of_panels *panels, double *sums)
{
    if (panels->is_float32)
        accumulate_gram_typed(true, panels, sums);
    else
        accumulate_gram_typed(false, panels, sums);
}

INLINE void accumulate_column_sums_typed(bool is_float32, const of_panels *panels,
                                         const double *multiplier, double *sums)
{
    const int64_t row_count = panels->row_count;
    for (int64_t slot = 0; slot < panels->slot_count; slot += LANES) {
        const char *values = get_slot_address(is_float32, panels, slot);
        vec sum[4] = {vec_splat(0), vec_splat(0), vec_splat(0), vec_splat(0)};
        int64_t i = 0;
        for (; i + 4 <= row_count; i += 4) {
            UNROLL
            for (int k = 0; k < 4; k++)
                sum[k] += load_row(is_float32, values, i + k) * multiplier[i + k];
        }
        for (; i < row_count; i++) sum[0] += load_row(is_float32, values, i) * multiplier[i];
        vec_store(sums + slot, vec_load(sums + slot) + ((sum[0] + sum[1]) + (sum[2] + sum[3])));
    }
}

static void accumulate_column_sums(const of_panels *panels, const double *multiplier, double *sums)
{
    if (panels->is_float32)
        accumulate_column_sums_typed(true, panels, multiplier, sums);
    else
        accumulate_column_sums_typed(false, panels, multiplier, sums);
}

INLINE void scatter_rows_typed(bool is_float32, const of_panels *panels,
                               const of_sparse_entries *entries, int64_t entry_count, double *sums)
{
    const int64_t row_count = panels->row_count, slot_count = panels->slot_count;
    for (int64_t slot = 0; slot < slot_count && entry_count > 0; slot += LANES) {
        const char *values = get_slot_address(is_float32, panels, slot);
        for (int64_t i = 0; i < row_count; i++) {
            const vec row = load_row(is_float32, values, i);
            for (int64_t t = 0; t < entry_count; t++) {
                double *out = sums + entries[t].index[i] * slot_count + slot;
                vec_store(out, vec_load(out) + row * entries[t].multiplier[i]);
            }
        }
    }
}

static void scatter_rows(const of_panels *panels, const of_sparse_entries *entries,
                         int64_t entry_count, double *sums)
{
    if (panels->is_float32)
        scatter_rows_typed(true, panels, entries, entry_count, sums);
    else
        scatter_rows_typed(false, panels, entries, entry_count, sums);
}

#endif
