"""Fits on Spark, against MLlib in the same session: from files, uncached and cached."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.sql import DataFrame, SparkSession

import perpend.spark
from bench.problems import Array, Problem, plain
from bench.results import Target, Timing, table_row

ROWS, COLUMNS, FILES, RUNS = 2_000_000, 50, 4, 3
NAMES = [f"x{j}" for j in range(COLUMNS)]

Answer = tuple[Array, float]


def start() -> SparkSession:
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.memory": "6g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    return SparkSession.builder.master("local[*]").config(map=settings).getOrCreate()


def ours(data: DataFrame | Path) -> Answer:
    fit = perpend.spark.fit("y ~ .", data)
    return fit.coef, fit.intercept


def mllib(frame: DataFrame) -> Answer:
    assembled = VectorAssembler(inputCols=NAMES, outputCol="features").transform(frame)
    model = LinearRegression(labelCol="y", solver="normal").fit(assembled)
    return model.coefficients.toArray(), model.intercept


def contest(name: str, call: Callable[[], Answer], problem: Problem, optimum: Array) -> Timing:
    """The first run also warms the JVM and the workers."""
    seconds = []
    for _ in range(RUNS):
        began = time.perf_counter()
        answer = call()
        seconds.append(time.perf_counter() - began)
    print(f"    {name}, first run: {seconds[0]:.2f} s", file=sys.stderr)
    is_accurate = problem.is_solved_by(*answer, optimum)
    return Timing(name, min(seconds) if is_accurate else float("inf")).announce()


def main() -> None:
    drawn = plain(np.random.default_rng(int(sys.argv[1])), ROWS, COLUMNS)
    problem, folder = Problem(drawn.X, drawn.y, intercept=True), Path(sys.argv[2])
    centred, mean = drawn.X - drawn.X.mean(axis=0), drawn.y.mean()
    coef = np.linalg.solve(centred.T @ centred, centred.T @ (drawn.y - mean))
    optimum = problem.objective(coef, mean - drawn.X.mean(axis=0) @ coef)
    table = pa.table([*drawn.X.T, drawn.y], names=[*NAMES, "y"])
    for k in range(FILES):
        part = table.slice(k * ROWS // FILES, ROWS // FILES)
        parquet.write_table(part, folder / f"part-{k}.parquet", use_dictionary=False)

    spark, race = start(), partial(contest, problem=problem, optimum=optimum)
    frame, size = spark.read.parquet(str(folder)), f"{ROWS:,} × {COLUMNS}"
    rival = [race("MLlib", partial(mllib, frame))]
    for title, data, target in [("Parquet files", folder, 10), ("uncached DataFrame", frame, 2)]:
        timing = race(f"Perpend, {title}", partial(ours, data))
        print(table_row(f"Spark, {title}, {size}", timing, rival, Target(target)))
    frame.cache().count()
    rival = [race("MLlib", partial(mllib, frame))]
    timing = race("Perpend, cached", partial(ours, frame))
    print(table_row(f"Spark, cached DataFrame, {size}", timing, rival, Target(1)))
    spark.stop()


if __name__ == "__main__":
    main()
