/* The kernel table of one instruction set. The build compiles this file once for each set, and
 * names the table through OF_SET_SYMBOL and OF_SET_NAME. */
#include "kernels/binomial.h"
#include "kernels/convert.h"
#include "kernels/matrix_products.h"
#include "kernels/moments.h"
#include "kernels/norms.h"
#include "kernels/panels.h"
#include "kernels/softmax.h"
#include "kernels/sparse.h"
#include "kernels/vector_products.h"

const of_kernels OF_SET_SYMBOL = {.name = OF_SET_NAME,
                                  .lane_count = LANES,
                                  .convert_values = convert_values,
                                  .multiply_vector = multiply_vector,
                                  .multiply_transposed_vector = multiply_transposed_vector,
                                  .multiply_vectors = multiply_vectors,
                                  .multiply_transposed_vectors = multiply_transposed_vectors,
                                  .accumulate_moments = accumulate_moments,
                                  .multiply_sparse = multiply_sparse,
                                  .multiply_transposed_sparse = multiply_transposed_sparse,
                                  .evaluate_binomial = evaluate_binomial,
                                  .predict_binomial = predict_binomial,
                                  .differentiate_link = differentiate_link,
                                  .evaluate_link = evaluate_link,
                                  .evaluate_multinomial = evaluate_multinomial,
                                  .compute_softmax = compute_softmax,
                                  .compute_root_weights = compute_root_weights,
                                  .pack_panels = pack_panels,
                                  .accumulate_gram = accumulate_gram,
                                  .accumulate_column_sums = accumulate_column_sums,
                                  .scatter_rows = scatter_rows,
                                  .compute_squared_norms = compute_squared_norms};
