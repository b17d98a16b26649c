# Sets `sources` to the numerical core, which fits and predicts arrays and needs only OpenMP and
# OpenBLAS.

# Appends the C files of src/<directory> whose names match the remaining arguments.
macro(oddsfit_add_core_sources directory)
  foreach(name ${ARGN})
    file(GLOB_RECURSE matches CONFIGURE_DEPENDS src/${directory}/${name}.c)
    list(APPEND sources ${matches})
  endforeach()
endmacro()

oddsfit_add_core_sources(base blas dictionary distributions error option_citation parallel pool quantiles
                         resources serializer task task_jobs text)
oddsfit_add_core_sources(linalg *)
oddsfit_add_core_sources(kernels choose)
oddsfit_add_core_sources(table rounds)
oddsfit_add_core_sources(formula expression)
oddsfit_add_core_sources(design arrays coding dense_view folds indicators off_centre resample row_groups
                         shard_folds sparse_rows store view)
oddsfit_add_core_sources(family *)
oddsfit_add_core_sources(backend *)
oddsfit_add_core_sources(solver *)
oddsfit_add_core_sources(inference *)
oddsfit_add_core_sources(model covariance_matrix model)
oddsfit_add_core_sources(predict predict_arrays predict_source)
oddsfit_add_core_sources(effects delta_method diagnostics hypothesis marginal_effects scenario_averages
                         separation_limit variance_inflation)
oddsfit_add_core_sources(metrics accumulator binary_metrics calibration evaluate_arrays path_metrics
                         rank_metrics score_sort)
oddsfit_add_core_sources(fit cross_validation event_rate fingerprint fit fit_arrays loss_recorder penalised
                         post_fit rules term_tests uncertainty unpenalised validation)
oddsfit_add_core_sources(api call classifier design_settings evaluation fit_arrays fit_call fit_settings
                         library model option_* predict reader_replies reader_settings)
