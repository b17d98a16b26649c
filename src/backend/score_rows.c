/* BLAS operations on score rows. */
#include "backend/score_rows.h"

#include <cblas.h>

/* A combination involves only earlier columns, so the later columns are replaced first. */
int64_t of_change_score_basis(const of_basis_change *basis, int64_t p, double *scores,
                              int64_t count)
{
    int64_t active_count = 0;
    for (double *score = scores; score < scores + count * (p + 1); score += p + 1) {
        active_count += score[p] > 0;
        for (int64_t k = basis->count - 1; k >= 0; k--)
            score[basis->columns[k]] = cblas_ddot((int)p, basis->combinations[k], 1, score, 1);
    }
    return active_count;
}

void of_add_score_products(int64_t p, const double *scores, int64_t count, double *matrix)
{
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasNoTrans, (int)p, (int)count, 1, scores, (int)p + 1,
                1, matrix, (int)p);
}
