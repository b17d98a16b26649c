"""A Spark cluster on this machine: two executor processes, each with its own local directory."""

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession

import oddsfit


@contextmanager
def local_cluster(directory, megabytes=1024):
    home = Path(pyspark.__file__).parent
    # Workers write under SPARK_HOME, so they get one of their own.
    (private_home := directory / "spark").mkdir()
    for entry in home.iterdir():
        if entry.name != "work":
            (private_home / entry.name).symlink_to(entry)
    environment = {
        "SPARK_HOME": str(private_home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(directory),
        "PYSPARK_PYTHON": sys.executable,
        "PYTHONPATH": str(Path(oddsfit.__file__).parents[1]),
    }
    settings = {
        "spark.master": f"local-cluster[2,1,{megabytes}]",
        "spark.executor.memory": f"{megabytes}m",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(directory / "warehouse"),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    builder = SparkSession.builder.config(map=settings)
    with mock.patch.dict(os.environ, environment), builder.getOrCreate() as session:
        yield session
