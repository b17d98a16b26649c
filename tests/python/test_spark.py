"""On a real cluster. The statistics of shards are in test_shards.py."""

import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pyspark.errors import PythonException

import oddsfit
import oddsfit.spark
from cluster import local_cluster
from oddsfit import _spark_rounds
from shards import assert_same_fit
from test_shards import DATA

pytestmark = [
    pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java"),
    pytest.mark.filterwarnings("ignore::FutureWarning"),
]
FORMULA = "y ~ x + group"


@pytest.fixture(scope="module")
def cluster_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="module")
def spark_session(cluster_directory):
    with local_cluster(cluster_directory) as started:
        yield started


@pytest.fixture(scope="module")
def data(spark_session):
    return spark_session.createDataFrame(DATA)


def list_shard_files(cluster_directory):
    return sorted(cluster_directory.glob("**/oddsfit-*/*"))


@pytest.fixture(autouse=True)
def assert_no_leftovers(spark_session, cluster_directory):
    yield
    assert not list(cluster_directory.glob("**/oddsfit-*"))
    assert spark_session.sparkContext._jsc.getPersistentRDDs().isEmpty()


def before_round(monkeypatch, number, hook):
    run_round, rounds = _spark_rounds.RoundRunner.run_round, iter(range(10**6))

    def run_round_with_hook(self, request):
        if next(rounds) == number:
            hook(self)
        return run_round(self, request)

    monkeypatch.setattr(_spark_rounds.RoundRunner, "run_round", run_round_with_hook)


def test_each_executor_keeps_its_own_rows(data, cluster_directory, monkeypatch):
    directories = set()
    before_round(
        monkeypatch,
        2,
        lambda _: directories.update(f.parent for f in list_shard_files(cluster_directory)),
    )
    options = {"weights": "w", "cluster": "site"}
    result = oddsfit.spark.fit(FORMULA, data, **options)
    assert_same_fit(result, oddsfit.fit(FORMULA, DATA, **options))
    assert len(directories) == 2


def test_empty_and_sorted_partitions_merge_in_a_tree(spark_session, monkeypatch):
    monkeypatch.setattr(_spark_rounds, "FAN_IN", 2)
    data = spark_session.createDataFrame(DATA).repartition(5, "y")
    with pytest.warns(oddsfit.SeparationWarning):
        result, expected = (
            oddsfit.spark.fit("y ~ rare", data, shards=5),
            oddsfit.fit("y ~ rare", DATA),
        )
    assert_same_fit(result, expected)


def test_any_names_and_many_doubles_with_nulls(spark_session):
    rng = np.random.default_rng(0)
    names = ["a.b", "A b", "c`", "c0", "C0", "é", "*", "g", "h"]
    wide = DATA[["y"]].assign(**{name: rng.standard_normal(len(DATA)) for name in names})
    wide = wide.mask(rng.random(wide.shape) < 0.01)
    data = spark_session.createDataFrame(wide.set_axis(range(10), axis=1)).toDF(*wide.columns)
    result = oddsfit.spark.fit("y ~ .", data)
    assert_same_fit(result, oddsfit.fit("y ~ .", wide))
    scored = oddsfit.spark.predict(result, data)
    assert scored.columns == [*wide.columns, "probability"]
    assert_allclose(np.array([row[-1] for row in scored.collect()], float), result.predict(wide))


def test_multinomial_prediction_has_a_field_for_each_class(data):
    known = DATA[DATA.group != "é"]
    result = oddsfit.fit("kind ~ x + group", known, multinomial=True)
    scores = [row.p for row in oddsfit.spark.predict(result, data, column="p").collect()]
    with pytest.warns(oddsfit.UnseenLevelWarning):
        expected = result.predict(DATA)
    assert list(next(filter(None, scores)).asDict()) == ["0", "1", "2"]
    assert_allclose([score or [np.nan] * 3 for score in scores], expected)
    with pytest.raises(ValueError, match="column="):
        oddsfit.spark.predict(result, data, column="AGE")


def test_library_errors_propagate_to_the_driver(data):
    with pytest.raises(ValueError, match=r"^shard \d of the data, row \d+: .*log\(site\)"):
        oddsfit.spark.fit("y ~ log(site)", data)
    with pytest.raises(ValueError, match="no rows"):
        oddsfit.spark.fit(FORMULA, data.limit(0))
    with pytest.raises(ValueError, match="Firth"):
        oddsfit.spark.fit(FORMULA, data, firth=True)
    with pytest.raises(ValueError, match="memory"):
        oddsfit.spark.fit(FORMULA, data, memory="1G")
    with pytest.raises(TypeError, match="Spark DataFrame"):
        oddsfit.spark.fit(FORMULA, DATA)


def test_error_in_the_frame_leaves_no_files(spark_session):
    data = spark_session.range(0, 30_000, 1, 4).selectExpr("id % 2 y", "1 / (id - 29000) x")
    with pytest.raises(Exception, match="DIVIDE_BY_ZERO"):
        oddsfit.spark.fit("y ~ x", data)


def test_predict_preserves_columns_and_checks_their_types(spark_session):
    result = oddsfit.fit("y ~ x", DATA)
    data = spark_session.range(9).selectExpr("id", "id / 2 x")
    other = data.select("id")
    assert oddsfit.spark.predict(result, data).join(other, data.id == other.id).count() == 9
    assert oddsfit.spark.predict(result, data).drop(data.x).columns == ["id", "probability"]
    stream = spark_session.readStream.format("rate").load().selectExpr("value x")
    assert oddsfit.spark.predict(result, stream).isStreaming
    with pytest.raises(ValueError, match="'x' is of the type array<bigint>"):
        oddsfit.spark.predict(result, data.selectExpr("array(id) x"))
    with pytest.raises(PythonException, match="'x'"):  # text may hold numbers, so it must be read
        oddsfit.spark.predict(result, data.selectExpr("'a' x")).collect()


def test_interrupt_leaves_no_files(data, monkeypatch):
    def raise_interrupt(_):
        raise KeyboardInterrupt

    before_round(monkeypatch, 2, raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        oddsfit.spark.fit(FORMULA, data)


def test_deleted_file_is_saved_again(data, cluster_directory, monkeypatch):
    before_round(monkeypatch, 4, lambda _: list_shard_files(cluster_directory)[0].unlink())
    assert_same_fit(oddsfit.spark.fit(FORMULA, data), oddsfit.fit(FORMULA, DATA))


def test_rows_that_change_when_read_again_restart_the_fit(
    spark_session, cluster_directory, monkeypatch
):
    path = cluster_directory / "changing.parquet"
    DATA.to_parquet(path, compression=None, use_dictionary=False)
    changed = DATA.assign(x=-DATA.x)

    def change_rows(_):
        changed.to_parquet(path, compression=None, use_dictionary=False)
        list_shard_files(cluster_directory)[0].unlink()

    before_round(monkeypatch, 4, change_rows)
    result = oddsfit.spark.fit(FORMULA, spark_session.read.parquet(str(path)))
    assert_same_fit(result, oddsfit.fit(FORMULA, changed))


def test_fit_restarts_if_a_lost_shard_has_no_partition(data, cluster_directory, monkeypatch):
    def lose_shards_and_merge_partitions(rounds):
        assert len(rounds.rdd_indices) == 2
        rounds.rows = rounds.rows.coalesce(1)
        for path in list_shard_files(cluster_directory):
            path.unlink()
        rounds.digests.clear()  # so that only the missing partition can be detected

    before_round(monkeypatch, 3, lose_shards_and_merge_partitions)
    assert_same_fit(oddsfit.spark.fit(FORMULA, data), oddsfit.fit(FORMULA, DATA))


@pytest.mark.parametrize(
    ("master", "settings", "expected"),
    [
        ("yarn", {}, 2),
        ("yarn", {"executor.instances": "5", "executor.cores": "4", "task.cpus": "2"}, 10),
        ("yarn", {"dynamicAllocation.enabled": "true", "dynamicAllocation.maxExecutors": "7"}, 7),
        ("yarn", {"dynamicAllocation.enabled": "TRUE"}, 1024),
        ("local[2]", {"dynamicAllocation.enabled": "true"}, 2),
    ],
)
def test_shard_count_includes_executors_that_have_not_started(master, settings, expected):
    configuration = {f"spark.{key}": value for key, value in settings.items()}
    context = SimpleNamespace(master=master, defaultParallelism=2, getConf=lambda: configuration)
    assert _spark_rounds.choose_shard_count(context) == expected


def test_killed_executor_gives_identical_results(
    spark_session, data, cluster_directory, monkeypatch
):
    expected, killed = oddsfit.spark.fit(FORMULA, data), []

    def identify_executor(_):
        with open(f"/proc/{os.getppid()}/stat") as daemon:
            return int(daemon.read().split()[3]), os.environ["SPARK_LOCAL_DIRS"]

    def kill_executor(_):
        killed.extend(
            *spark_session.sparkContext.parallelize([0], 1).map(identify_executor).collect()
        )
        assert list(Path(killed[1]).glob("oddsfit-*/*"))
        os.kill(killed[0], signal.SIGKILL)

    before_round(monkeypatch, 5, kill_executor)
    assert oddsfit.spark.fit(FORMULA, data).to_dict() == expected.to_dict()
    shutil.rmtree(killed[1])  # as the cluster's manager does with a dead executor's directory
