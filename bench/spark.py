"""Benchmarks on a warm Spark cluster with two executors. Each time includes reading Parquet."""

import numpy as np
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.evaluation import MulticlassClassificationEvaluator
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import GeneralizedLinearRegression
from pyspark.ml.tuning import CrossValidator

import oddsfit.spark
from cluster import local_cluster
from data import simulate_dense
from files import create_frame
from harness import (
    PENALISED_TOLERANCE,
    TOLERANCE,
    ReferenceFit,
    Runner,
    calibrate_baselines,
    compare_solvers,
)
from optimum import Ridge, add_intercept

ROW_COUNT, FILE_COUNT, FOLD_COUNT = 5_000_000, 8, 5
LAMBDAS = np.geomspace(1e-2, 1e-6, 10)
# MLlib's estimator class, its options, and the target speed-up.
ESTIMATORS = [
    (LogisticRegression, {}, "2.5x"),
    (GeneralizedLinearRegression, {"family": "binomial"}, "3x"),
]


def get_mllib_estimate(model):
    return np.r_[model.intercept, model.coefficients.toArray()]


def fit_mllib(data, estimator, is_cached=False):
    rows = VectorAssembler(inputCols=data.columns[:-1], outputCol="features").transform(data)
    rows = rows.select("features", rows.y.alias("label"))
    try:
        return estimator.fit(rows.cache() if is_cached else rows)
    finally:
        rows.unpersist(blocking=True)


def find_min_iterations(run, measure_error, tolerance=TOLERANCE):
    runner = Runner("", run, tolerance=tolerance)
    calibrate_baselines([runner], measure_error)
    return runner.iterations


def compare_unpenalised(data, measure_error, estimator_class, options, target):
    def fit_baseline(iterations, is_cached=True):
        estimator = estimator_class(maxIter=iterations, tol=0, **options)
        return get_mllib_estimate(fit_mllib(data, estimator, is_cached))

    def fit_oddsfit(_=None):
        return oddsfit.spark.fit("y ~ .", data).coefficients

    name, iterations = estimator_class.__name__, find_min_iterations(fit_baseline, measure_error)
    baselines = [
        Runner(f"MLlib {name}", lambda _: fit_baseline(iterations, False), is_tunable=False),
        Runner(f"MLlib {name}, cached", lambda _: fit_baseline(iterations), is_tunable=False),
    ]
    print(f"\n{name} is exact after {iterations} iterations")
    fit_oddsfit()  # starts the Python workers
    return compare_solvers("Spark, 5M x 50", target, fit_oddsfit, baselines, measure_error)


def compare_cross_validation(data, x, y):
    """Uses ridge, which MLlib fits fastest. An error is the final fit's, at the selected lambda."""
    mean, std = x.mean(0), x.std(0)
    z = add_intercept((x - mean) / std)

    def measure_error(result):
        lambda_, estimate = result
        problem = Ridge(z, y, len(y) * lambda_, has_intercept=True)
        standardised = np.r_[estimate[0] + estimate[1:] @ mean, estimate[1:] * std]
        optimum = problem.minimise_objective(standardised)
        return problem.create_error_function(optimum)(standardised)

    def fit_smallest_lambda(iterations):
        estimator = LogisticRegression(maxIter=iterations, tol=0, regParam=LAMBDAS[-1])
        return LAMBDAS[-1], get_mllib_estimate(fit_mllib(data, estimator, is_cached=True))

    iterations = find_min_iterations(fit_smallest_lambda, measure_error, PENALISED_TOLERANCE)
    estimator = LogisticRegression(maxIter=iterations, tol=0)

    def fit_baseline(_):
        validator = CrossValidator(
            estimator=estimator,
            estimatorParamMaps=[{estimator.regParam: float(value)} for value in LAMBDAS],
            evaluator=MulticlassClassificationEvaluator(metricName="logLoss"),
            numFolds=FOLD_COUNT,
            parallelism=2,
        )
        best_model = fit_mllib(data, validator).bestModel
        return best_model.getRegParam(), get_mllib_estimate(best_model)

    def fit_oddsfit(_):
        result = oddsfit.spark.fit("y ~ .", data, cv=FOLD_COUNT, lambdas=LAMBDAS)
        return result.lambda_, result.coefficients

    baseline = Runner(
        "MLlib CrossValidator", fit_baseline, is_tunable=False, tolerance=PENALISED_TOLERANCE
    )
    title = "Spark, 5M x 50, 5 folds, 10 lambdas"
    return compare_solvers(title, "10x", fit_oddsfit, [baseline], measure_error)


def benchmark_spark(directory):
    x, y = simulate_dense(ROW_COUNT, 50)
    measure_error = ReferenceFit.fit_newton(x, y).measure_error
    (table_directory := directory / "rows").mkdir()
    for k, part in enumerate(create_frame(x, y).iter_slices(ROW_COUNT // FILE_COUNT)):
        part.write_parquet(table_directory / f"{k}.parquet", compression="snappy")
    with local_cluster(directory, megabytes=5120) as session:
        data = session.read.parquet(str(table_directory))
        rows = [compare_unpenalised(data, measure_error, *estimator) for estimator in ESTIMATORS]
        return [*rows, compare_cross_validation(data, x, y)]
