/* The request and the result of a pass: coefficients go in, and sums over the rows come out.
 *
 * The coefficients, theta, belong to the standardised columns (x - centre) * scale. With several
 * linear predictors, theta has `column_count` consecutive coefficients for each of them. The loss
 * is the negative log-likelihood, summed over the rows. Below, p is the coefficient count.
 *
 * The signed margin of a row along a direction v is x'v for an event and -x'v for a non-event; a
 * row with both outcomes has both margins. With several classes, a row has the margin
 * x'(v[its class] - v[k]) against each other class k.
 *
 * A row is live unless its fitted probability has rounded to its outcome, which makes both its
 * residual and its curvature 0. Matrices are column-major, with only the upper triangle defined. */
#ifndef OF_BACKEND_PASS_H
#define OF_BACKEND_PASS_H

#include "backend/sampling.h"
#include "design/row_groups.h"
#include "linalg/hessian.h"

/* The kind alone decides which member of the request's union is read, and which fields of the
 * result are written. All kinds but the last two also give the loss, curvature and row count. */
typedef enum : uint8_t {
    OF_PASS_LOSS,
    OF_PASS_GRADIENT,
    OF_PASS_HESSIAN,          /* and the gradient */
    OF_PASS_HESSIAN_DIAGONAL, /* and the gradient */
    OF_PASS_FIRTH_GRADIENT,   /* the gradient of loss - log det(H) / 2 */
    OF_PASS_MARGIN_RANGE,
    OF_PASS_MOMENTS,       /* needs no theta, and takes no sample */
    OF_PASS_SCORE_PRODUCTS /* takes no sample */
} of_pass_kind;

/* The row weights W of the matrix X'WX. */
typedef enum : uint8_t {
    OF_OBSERVED_INFORMATION, /* the second derivative of the loss */
    OF_EXPECTED_INFORMATION, /* its expectation, which is the same for a canonical link */
    OF_UNWEIGHTED_GRAM       /* 1 for each active row with positive weight */
} of_hessian_weighting;

/* The lowest precision that the factors of X'WX may have. Sums are always float64. */
typedef enum : uint8_t {
    OF_FLOAT64_PRODUCTS,
    OF_FLOAT32_PRODUCTS,
    OF_TF32_PRODUCTS /* 11 significant bits, which suffices only for a preconditioner */
} of_hessian_precision;

/* Replaces column columns[k] by the substitute column X combinations[k] before any product is
 * formed, which avoids the cancellation among nearly collinear columns. */
typedef struct {
    int64_t count;
    const int64_t *columns;
    const double *const *combinations; /* p entries each */
} of_basis_change;

/* OF_PASS_HESSIAN_DIAGONAL reads only `weighting`, which must be one of the two kinds of
 * information, and `includes_class_pairs`. */
typedef struct {
    of_hessian_weighting weighting;
    of_hessian_precision precision;
    bool includes_class_pairs;
    int64_t sample_stride; /* if over 1, the matrix uses one in so many of the visited runs */
    double damping;        /* added to each row's curvature, per unit of its weight */
    of_basis_change basis;
    /* If axis_count > 0, `axes` has that many vectors with an entry for each class. The result is
     * then one column_count x column_count block for each axis: the Hessian for moving the linear
     * predictors in the axis's proportions. */
    const double *axes;
    int64_t axis_count;
} of_hessian_request;

typedef struct {
    const double *inverse_root; /* upper triangular F, with F F' = inverse(H) in `basis` */
    of_basis_change basis;
} of_firth_request;

typedef struct {
    const double *direction;
} of_margin_request;

/* The middle matrix of a sandwich estimator: the sum of s s' over the independent units, where the
 * score contribution s is a unit's term of the gradient. */
typedef struct {
    of_basis_change basis;
    /* For HC3: as in of_firth_request, for the expected information. Each residual is then divided
     * by 1 - leverage. Otherwise nullptr. */
    const double *inverse_root;
    /* If true, each row is one unit. Otherwise a row with weight w is w identical units. */
    bool has_sampling_weights;
    const of_row_groups *clusters; /* if not nullptr, these are the units */
} of_score_request;

typedef struct {
    of_pass_kind kind;
    const double *theta;
    of_row_sample sample;
    union {
        of_hessian_request hessian;
        of_firth_request firth;
        of_margin_request margin;
        of_score_request scores;
    };
} of_pass_request;

/* With axes, the blocks of `matrix` are consecutive, and so are their entries in the vectors. */
typedef struct {
    double *matrix;
    /* If not nullptr, this receives the Hessian instead of `matrix`. Its block must be the back
     * end's diagonal_block, which the change of basis must leave as it is. */
    const of_hessian *bordered;
    double *original_diagonal;    /* the diagonal before the change of basis */
    double *max_magnitudes;       /* each standardised column's maximum |value| in a live row */
    double *basis_max_magnitudes; /* the same after the change of basis */
    double curvature;             /* the sum of W over the matrix's rows */
    int64_t row_count;            /* the number of those rows */
    int thread_count;             /* that accumulated the matrix; 0 on a GPU and on shards */
} of_hessian_result;

/* Entries of the Hessian's diagonal blocks, as if each linear predictor had a column of ones. */
typedef struct {
    double *squares;       /* the diagonal: p entries */
    double *with_constant; /* each column's product with the column of ones: p entries */
    double *constant;      /* the diagonal entry of the column of ones, for each linear predictor */
} of_diagonal_result;

/* The extremes of 0 and the signed margins of the live rows. */
typedef struct {
    double min, max;
} of_margin_range;

/* For each of `column_count` columns, the sums of z = (x - median) * scale and of z^2, weighted by
 * the rows' trials. */
typedef struct {
    double *first, *second;
} of_moment_result;

typedef struct {
    double *matrix;         /* p x p */
    int64_t cluster_count;  /* of the clusters that have an active row */
    bool has_unit_leverage; /* a leverage is 1, so HC3 and `matrix` are undefined */
} of_score_result;

/* The caller provides the arrays that the request's kind writes. They need no initialisation. */
typedef struct {
    double loss, curvature; /* sums over the visited rows */
    int64_t row_count;      /* the number of visited rows */
    double *gradient;
    /* With includes_class_pairs: class_count x class_count sums of weight * P(k) * P(l). */
    double *class_pairs;
    of_hessian_result hessian;
    of_diagonal_result diagonal;
    of_margin_range margins;
    of_moment_result moments;
    of_score_result scores;
} of_pass_result;

/* Returns true if a pass of this kind writes `gradient`. */
static inline bool of_returns_gradient(of_pass_kind kind)
{
    return kind >= OF_PASS_GRADIENT && kind <= OF_PASS_FIRTH_GRADIENT;
}

/* Returns true if a pass of this kind reads `hessian` in the request. */
static inline bool of_is_second_order(of_pass_kind kind)
{
    return kind == OF_PASS_HESSIAN || kind == OF_PASS_HESSIAN_DIAGONAL;
}

static inline bool of_returns_class_pairs(const of_pass_request *request)
{
    return of_is_second_order(request->kind) && request->hessian.includes_class_pairs;
}

#endif
