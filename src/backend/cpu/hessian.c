/* Packs a block into panels, and adds its terms of X'WX or computes its leverages. */
#include "backend/cpu/hessian.h"

#include "backend/class_pairs.h"
#include "backend/cpu/hessian_weights.h"

#include <math.h>

/* In float32, the products of rows with a smaller weight would be subnormal, and slow. */
constexpr double MIN_FLOAT32_WEIGHT = 1e-24;

static of_hessian_workspace *get_buffers(const of_hessian_accumulator *accumulator,
                                         const of_block_visit *visit)
{
    return &accumulator->workspaces[visit->thread_index];
}

/* Sets the workspace's root_weights and is_live from its curvature, and returns the sum of that. */
static double compute_root_weights(const of_hessian_accumulator *accumulator,
                                   const of_block_visit *visit)
{
    const of_cpu_workspace *workspace = visit->workspace;
    const of_derivatives derivatives = {
        .residual = visit->cpu->base.class_count ? workspace->half_skew : workspace->residual,
        .curvature = workspace->curvature};
    return visit->cpu->layout.columns.kernels->compute_root_weights(
        &derivatives, visit->block.outcome.row_count,
        get_buffers(accumulator, visit)->panels.is_float32 ? MIN_FLOAT32_WEIGHT : 0,
        workspace->root_weights, workspace->is_live);
}

/* Fills the thread's panels, and its entries for each coded term. */
static void pack_block(const of_hessian_accumulator *accumulator, const of_block_visit *visit,
                       int64_t weighting)
{
    const of_column_layout *layout = &visit->cpu->layout.columns;
    const of_block *block = &visit->block;
    const double *root = visit->workspace->root_weights, *is_live = visit->workspace->is_live;
    of_hessian_workspace *buffers = get_buffers(accumulator, visit);
    const int64_t row_count = block->dense.row_count,
                  substitute_count = accumulator->request.hessian.basis.count;
    double *max_magnitudes = buffers->sums[weighting].dense_max_magnitudes;
    buffers->panels.row_count = row_count;
    layout->kernels->pack_panels(&block->dense, layout->centre, layout->scale, root, is_live,
                                 &buffers->panels, 0, max_magnitudes);

    for (int64_t k = 0; k < substitute_count; k++)
        of_multiply_block(layout, &accumulator->substitutes[weighting * substitute_count + k],
                          block, nullptr, buffers->substitute_values + k * OF_PANEL_ROWS);
    const of_dense_block substitutes = {.row_count = row_count,
                                        .column_count = substitute_count,
                                        .column = buffers->substitute_columns};
    layout->kernels->pack_panels(&substitutes, accumulator->substitute_centre,
                                 accumulator->substitute_scale, root, is_live, &buffers->panels,
                                 layout->slot_count, max_magnitudes + layout->slot_count);

    for (int64_t t = 0; t < layout->source->coded_term_count; t++) {
        const of_coded_term term = block->coded[t];
        double *products = buffers->multipliers + t * OF_PANEL_ROWS;
        for (int64_t i = 0; term.value && i < row_count; i++) products[i] = root[i] * term.value[i];
        buffers->entries[t] = (of_sparse_entries){term.index, term.value ? products : root};
    }
}

/* Adds the weighted counts of the coded terms' levels and pairs of levels. A term's columns follow
 * those of earlier terms. The terms are the inner loop, which separates the dependent additions of
 * consecutive rows with the same level. */
static void accumulate_coded_terms(const of_hessian_accumulator *accumulator,
                                   const of_block_visit *visit, const of_hessian_sums *sums)
{
    const of_cpu_workspace *workspace = visit->workspace;
    const of_sparse_entries *entries = get_buffers(accumulator, visit)->entries;
    const int64_t term_count = visit->cpu->source->coded_term_count,
                  stride = accumulator->sparse_stride, factor_term = accumulator->factor_term;
    const of_range factor = accumulator->factor;
    for (int64_t i = 0; i < visit->block.dense.row_count && term_count > 0; i++) {
        for (int64_t t = 0; t < term_count; t++) {
            const int64_t index = entries[t].index[i];
            const double multiplier = entries[t].multiplier[i],
                         *value = visit->block.coded[t].value;
            const double magnitude =
                value ? fabs(value[i]) * workspace->is_live[i] : workspace->is_live[i];
            double *row = sums->sparse_sparse + index * stride;
            if (magnitude > sums->sparse_max_magnitudes[index])
                sums->sparse_max_magnitudes[index] = magnitude;
            sums->constant_sparse[index] += multiplier * workspace->root_weights[i];
            const int64_t column = of_get_compact_index(factor, index);
            if (t != factor_term) row[column] += multiplier * multiplier;
            for (int64_t u = 0; u < t; u++) {
                const int64_t other = entries[u].index[i];
                double *sum = u == factor_term ? &sums->sparse_sparse[other * stride + column]
                                               : &row[of_get_compact_index(factor, other)];
                *sum += multiplier * entries[u].multiplier[i];
            }
        }
    }
}

static double get_panel_value(const of_block_visit *visit, const of_panels *panels, int64_t row,
                              int64_t slot)
{
    const int64_t lane_count = visit->cpu->layout.columns.kernels->lane_count,
                  panel_width = lane_count * (1 + panels->is_float32);
    const void *panel =
        (const char *)panels->values + slot / panel_width * OF_PANEL_BYTES(lane_count);
    const int64_t index = row * panel_width + slot % panel_width;
    return panels->is_float32 ? ((const float *)panel)[index] : ((const double *)panel)[index];
}

/* Adds all products that involve an entry of the sparse rows. A row's entries are in any order.
 * A source with sparse rows has no coded terms, and so no largest factor. */
static void accumulate_sparse_rows(const of_hessian_accumulator *accumulator,
                                   const of_block_visit *visit, const of_hessian_sums *sums)
{
    const of_cpu_workspace *workspace = visit->workspace;
    const of_panels *panels = &get_buffers(accumulator, visit)->panels;
    const of_sparse_block x = visit->block.sparse;
    const int64_t slot_count = accumulator->slot_count, sparse_count = accumulator->sparse_count;
    for (int64_t i = 0; i < visit->block.dense.row_count; i++) {
        const double root = workspace->root_weights[i];
        for (int64_t entry = x.start[i]; entry < x.start[i + 1] && workspace->is_live[i] > 0;
             entry++) {
            const int64_t index = x.index[entry];
            const double value = of_get_sparse_value(&x, entry), weighted = value * root * root;
            if (fabs(value) > sums->sparse_max_magnitudes[index])
                sums->sparse_max_magnitudes[index] = fabs(value);
            sums->constant_sparse[index] += weighted;
            for (int64_t other = x.start[i]; other <= entry; other++)
                sums->sparse_sparse[of_max(index, x.index[other]) * sparse_count +
                                    of_min(index, x.index[other])] +=
                    weighted * of_get_sparse_value(&x, other);
            for (int64_t slot = 0; slot < slot_count; slot++)
                sums->sparse_dense[index * slot_count + slot] +=
                    value * root * get_panel_value(visit, panels, i, slot);
        }
    }
}

/* Adds the block's X'WX for one weighting, whose W is in the workspace's curvature. */
static void accumulate_weighting(const of_hessian_accumulator *accumulator,
                                 const of_block_visit *visit, int64_t weighting)
{
    const of_kernels *kernels = visit->cpu->layout.columns.kernels;
    const of_hessian_workspace *buffers = get_buffers(accumulator, visit);
    of_hessian_sums *sums = &buffers->sums[weighting];
    sums->constant_constant += compute_root_weights(accumulator, visit);
    sums->row_count += visit->block.dense.row_count;
    pack_block(accumulator, visit, weighting);
    kernels->accumulate_gram(&buffers->panels, sums->dense_dense);
    kernels->accumulate_column_sums(&buffers->panels, visit->workspace->root_weights,
                                    sums->constant_dense);
    kernels->scatter_rows(&buffers->panels, buffers->entries, visit->cpu->source->coded_term_count,
                          sums->sparse_dense);
    accumulate_coded_terms(accumulator, visit, sums);
    if (visit->block.sparse.start) accumulate_sparse_rows(accumulator, visit, sums);
}

void of_accumulate_hessian(const of_hessian_accumulator *accumulator, const of_block_visit *visit)
{
    const of_hessian_request *request = &accumulator->request.hessian;
    const int64_t class_count = visit->cpu->base.class_count,
                  first_weighting = visit->thread_index / accumulator->copy_count,
                  step = accumulator->threads_per_copy;
    if (!class_count) {
        of_compute_binomial_weights(request, visit);
        accumulate_weighting(accumulator, visit, 0);
    }
    for (int64_t k = first_weighting; k < request->axis_count; k += step) {
        of_compute_axis_weights(visit, request->axes + k * class_count);
        accumulate_weighting(accumulator, visit, k);
    }
    for (int64_t b = 1; !request->axis_count && b < class_count; b++) {
        for (int64_t a = 0; a < b; a++) {
            if (of_get_pair_index(a, b) % step != first_weighting) continue;
            of_compute_pair_weights(request, visit, a, b);
            accumulate_weighting(accumulator, visit, of_get_pair_index(a, b));
        }
    }
}

static void add_multiple(int64_t length, double factor, const double *x, double *restrict sums)
{
    for (int64_t k = 0; k < length; k++) sums[k] += factor * x[k];
}

/* The counterpart of the kernels' compute_squared_norms for sparse rows. */
static void compute_sparse_squared_norms(const of_hessian_accumulator *accumulator,
                                         const of_block_visit *visit,
                                         const of_row_transform *transform, double *norms)
{
    const of_hessian_workspace *buffers = get_buffers(accumulator, visit);
    const of_sparse_block x = visit->block.sparse;
    const double *root = visit->workspace->root_weights;
    const int64_t length = transform->width;
    double *image = buffers->multipliers;
    for (int64_t i = 0; i < visit->block.dense.row_count; i++) {
        for (int64_t k = 0; k < length; k++) image[k] = root[i] * transform->constant[k];
        for (int64_t entry = x.start[i]; entry < x.start[i + 1]; entry++)
            add_multiple(length, root[i] * of_get_sparse_value(&x, entry),
                         transform->sparse + x.index[entry] * length, image);
        for (int64_t slot = 0; slot < accumulator->slot_count; slot++)
            add_multiple(length, get_panel_value(visit, &buffers->panels, i, slot),
                         transform->dense + slot * length, image);
        norms[i] = 0;
        for (int64_t k = 0; k < length; k++) norms[i] += image[k] * image[k];
    }
}

/* A row's leverage is the squared norm of sqrt(W) x'F, where F is the inverse root. */
const double *of_compute_leverages(const of_hessian_accumulator *accumulator,
                                   const of_block_visit *visit)
{
    const of_source *source = visit->cpu->source;
    const of_hessian_workspace *buffers = get_buffers(accumulator, visit);
    const int64_t term_count = source->coded_term_count, length = accumulator->root_row_length;
    double *leverages = visit->workspace->scratch;
    compute_root_weights(accumulator, visit);
    pack_block(accumulator, visit, 0);
    buffers->entries[term_count] =
        (of_sparse_entries){.multiplier = visit->workspace->root_weights};
    const of_row_transform transform = {.dense = accumulator->root_dense_rows,
                                        .sparse = accumulator->root_sparse_rows,
                                        .constant = accumulator->root_sparse_rows +
                                                    accumulator->sparse_count * length,
                                        .width = length};
    if (visit->block.sparse.start)
        compute_sparse_squared_norms(accumulator, visit, &transform, leverages);
    else
        visit->cpu->layout.columns.kernels->compute_squared_norms(
            &buffers->panels, buffers->entries, term_count + source->has_intercept, &transform,
            leverages);
    return leverages;
}
