/* A back end is the solvers' only access to the data. Results over disjoint rows can be merged, and
 * their size does not depend on the row count, so threads, GPUs and shards share this interface.
 * backend/pass.h defines theta, signed margins and live rows. */
#ifndef OF_BACKEND_BACKEND_H
#define OF_BACKEND_BACKEND_H

#include "backend/pass.h"
#include "backend/totals.h"
#include "base/task.h"
#include "family/family.h"

/* A column is aliased if its residual on the earlier columns is this small, relative to it. */
constexpr double OF_ALIASING_TOLERANCE = 1e-9;
/* In the separation check, a sum this small relative to its terms is 0. It is below the aliasing
 * tolerance, so that what is a difference on all rows is never a tie on a subset of them. */
constexpr double OF_TIE_TOLERANCE = 1e-12;
/* A leverage within this distance of 1 counts as 1: the row determines its own fitted value, and
 * its residual is rounding error. */
constexpr double OF_LEVERAGE_TOLERANCE = 1e-9;

typedef struct {
    of_family family; /* its classes must be those of the source */
    oddsfit_device device;
    bool needs_fingerprint; /* whether to compute totals.fingerprint */
} of_backend_settings;

/* Standardised column j is (x - centre[j]) * scale[j]. The centre is the sample median if the model
 * has an intercept, and otherwise 0. {} leaves the columns unchanged. */
typedef struct {
    const double *centre, *scale, *median;
} of_standardisation;

/* The separation check excludes the rows that may be perfectly predicted from all passes; the other
 * rows are active. With several classes, it excludes pairs of a row and another class: that class
 * then has probability 0 in the row. */
typedef struct {
    int64_t count;        /* of the excluded rows or pairs */
    double frequency_sum; /* the weight of the rows that have an exclusion */
} of_exclusion_totals;

/* `count` directions in coefficient space: the columns of a row-major p x count matrix. */
typedef struct {
    int64_t count;
    const double *matrix;
} of_directions;

/* The same subset of the columns for every linear predictor. */
typedef struct {
    const int64_t *columns; /* ascending, including any intercept; nullptr: all */
    int64_t count;
    bool forces_reference_class; /* class 0 has no coefficients, even if it has in the parent */
    /* If not 0, the subset is optional, and is created only if its passes take at most this
     * fraction of the time of the parent's. */
    double max_cost_fraction;
} of_column_subset;

typedef struct of_backend of_backend;

/* The functions of the same names below document the entries of these four tables. */
typedef struct {
    oddsfit_status (*exclude_rows)(of_backend *backend, const double *direction, bool adds_offset,
                                   double threshold);
    oddsfit_status (*reinclude_rows)(of_backend *backend, of_directions directions);
    oddsfit_status (*get_min_margin_rows)(of_backend *backend, const double *direction,
                                          int64_t count, of_directions directions, double *margins);
} of_separation_ops;

typedef struct {
    oddsfit_status (*create_subset)(of_backend *parent, of_column_subset columns,
                                    of_backend **subset);
    oddsfit_status (*compute_parent_gradients)(of_backend *subset, const double *thetas,
                                               int64_t count, double *gradients);
} of_subset_ops;

typedef struct {
    oddsfit_status (*create_row_space)(of_backend *parent, const double *weights,
                                       of_backend **row_space);
    oddsfit_status (*map_to_parent)(of_backend *row_space, const double *row_space_theta,
                                    double *theta);
} of_row_space_ops;

typedef struct {
    oddsfit_status (*run_pass)(of_backend *backend, const of_pass_request *request,
                               of_pass_result *result);
    void (*destroy_backend)(of_backend *backend);
    const of_separation_ops *separation;
    const of_subset_ops *subset;
    const of_row_space_ops *row_space; /* nullptr unless all rows are in local memory */
} of_backend_ops;

struct of_backend {
    const of_backend_ops *ops;
    of_family family;
    int64_t row_count, column_count;
    int64_t class_count;     /* 0 for a binomial response */
    int64_t predictor_count; /* of linear predictors with coefficients: those of the last classes */
    int64_t coefficient_count; /* predictor_count * column_count */
    bool has_intercept;        /* as column 0 of each linear predictor */
    bool has_offset;
    const double *centre, *scale; /* for each coefficient */
    const double *median;         /* for each column */
    of_totals totals;             /* of all rows, including excluded ones */
    of_exclusion_totals excluded;
    /* The coefficients of the largest factor if a pass can fill a bordered Hessian, or else {}. */
    of_range diagonal_block;

    /* The cost model, from which the solvers choose their methods. */
    double pass_work;         /* the time of a gradient pass, in values read */
    double hessian_cost;      /* the time of a float32 Hessian, in gradient passes */
    double axis_cost;         /* the same for the block of one axis */
    double overhead_fraction; /* the fraction of a gradient pass's time that no sample saves */
    double mean_row_entries;  /* the mean number of stored values in a row */
};

/* Computes the sums that request->kind names. */
[[nodiscard]] oddsfit_status of_run_pass(of_backend *backend, const of_pass_request *request,
                                         of_pass_result *result);

/* Accepts nullptr. A subset or row-space back end must be destroyed before its parent. */
void of_destroy_backend(of_backend *backend);

/* Computes the mean and variance of each standardised column, weighted by the rows' trials. */
[[nodiscard]] oddsfit_status of_compute_column_moments(of_backend *backend, double *mean,
                                                       double *variance);

/* Excludes each row that has a single outcome and whose signed margin along `direction`, with the
 * offset if `adds_offset`, exceeds `threshold`. Updates backend->excluded. */
[[nodiscard]] oddsfit_status of_exclude_rows(of_backend *backend, const double *direction,
                                             bool adds_offset, double threshold);

/* Reactivates each excluded row whose margin is 0 along all the directions, and so every row if
 * there is no direction. Updates backend->excluded. */
[[nodiscard]] oddsfit_status of_reinclude_rows(of_backend *backend, of_directions directions);

/* Finds the `count` excluded rows with the smallest margins along `direction`, in ascending order.
 * Row i of the row-major count x directions.count matrix `margins` receives the margins of the
 * i-th of them along `directions`. */
[[nodiscard]] oddsfit_status of_get_min_margin_rows(of_backend *backend, const double *direction,
                                                    int64_t count, of_directions directions,
                                                    double *margins);

/* Replaces *subset, which is nullptr or an earlier subset of `parent`, by a back end on `columns`
 * with the parent's standardisation and no excluded rows. An optional subset that is not beneficial
 * gives nullptr. The caller destroys the last subset, even after a failure. */
[[nodiscard]] oddsfit_status of_create_subset_backend(of_backend *parent, of_column_subset columns,
                                                      of_backend **subset);

/* For each of `count` consecutive coefficient vectors of `subset`, computes the gradient in all the
 * parent's coefficients. All of them share one read of the data. */
[[nodiscard]] oddsfit_status of_compute_parent_gradients(of_backend *subset, const double *thetas,
                                                         int64_t count, double *gradients);

/* For more columns than rows: creates a back end whose columns are coordinates in an orthonormal
 * basis of the row space of X diag(weights). It borrows `weights`. Sets *row_space to nullptr if
 * the parent cannot provide one. The caller destroys it, even after a failure. */
[[nodiscard]] oddsfit_status of_create_row_space_backend(of_backend *parent, const double *weights,
                                                         of_backend **row_space);

/* Computes the parent's `theta` that has the same linear predictors as `row_space_theta`, and for
 * which theta / weights has the same norm. */
[[nodiscard]] oddsfit_status of_map_from_row_space(of_backend *row_space,
                                                   const double *row_space_theta, double *theta);

static inline of_standardisation of_get_standardisation(const of_backend *backend)
{
    return (of_standardisation){backend->centre, backend->scale, backend->median};
}

/* Returns the sample stride beyond which the fixed overhead dominates the time of a pass. */
static inline double of_get_max_sample_stride(const of_backend *backend)
{
    return backend->overhead_fraction > 0 ? 16 / backend->overhead_fraction
                                          : (double)backend->row_count;
}

static inline bool of_is_intercept(const of_backend *backend, int64_t coefficient)
{
    return backend->has_intercept && coefficient % backend->column_count == 0;
}

/* Returns true if less than a quarter of the design matrix is stored. */
static inline bool of_is_sparse(const of_backend *backend)
{
    return backend->mean_row_entries < (double)backend->column_count / 4;
}

/* Returns the sum of weight * trials over all rows. */
static inline double of_get_total_weight(const of_backend *backend)
{
    return backend->totals.event_weight + backend->totals.non_event_weight;
}

/* Returns the class of linear predictor 0, which is 1 if class 0 is the reference. Only for
 * class_count > 0. */
static inline int64_t of_get_first_class(const of_backend *backend)
{
    return backend->class_count - backend->predictor_count;
}

#endif
