"""Fits on a real cluster give the answer of a single machine."""

import os
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import perpend
import test_docs
from support import assert_close

pytest.importorskip("pyspark", reason="Spark is missing; run scripts/test-adapters")

from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.linalg import Vectors
from pyspark.ml.regression import LinearRegression

import cluster


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    session = cluster.start(tmp_path_factory.mktemp("spark"))
    yield session
    session.stop()


def table(rows=600):
    """Zones come in runs, so partitions see different ones. The last rows lack every `b`."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, rows))
    zone = np.repeat(["west", "None", "north", "east"], rows // 4)
    frame = pd.DataFrame({"a": a + 5, "b": b, "count": rng.integers(9, size=rows), "zone": zone})
    frame["y"] = a - 2 * b + (zone == "east") + 0.3 * noise
    frame["w"] = rng.integers(4, size=rows) / 2
    frame.loc[rng.choice(rows, 20), "a"] = np.nan
    frame.loc[rows - 10 :, "b"] = np.nan
    return frame


def spread(spark, frame, cuts=(0, 1, 290, 590)):
    """Partitions of very different sizes, one of them empty. NaN becomes null."""
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    pieces = [rows[a:b] for a, b in zip((0, *cuts), (*cuts, None), strict=True)]
    kinds = {"f": "double", "i": "long", "O": "string"}
    schema = ", ".join(f"c{k} {kinds[it.kind]}" for k, it in enumerate(frame.dtypes))
    pieces = spark.sparkContext.parallelize(pieces, len(pieces)).flatMap(lambda piece: piece)
    return spark.createDataFrame(pieces, schema).toDF(*frame.columns)


@pytest.fixture(scope="module")
def skewed(spark):
    return spread(spark, table()).localCheckpoint()


def assert_same(found, expected, tolerance=1e-9):
    assert found.status == expected.status == "optimal"
    assert (found.rows, found.rows_dropped) == (expected.rows, expected.rows_dropped)
    assert found.objective == pytest.approx(expected.objective, rel=1e-9)
    assert_close(found.coef, expected.coef, tolerance)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ .", {"weights": "w"}),
        ("y ~ a*zone + b", {"constraints": ["zone* >= 0", "norm2(a, b) <= 1"], "l1": 0.01}),
        ("y ~ a + b + C(count)", {"l1": "cv", "ordered": True, "folds": 3}),
        ("y ~ a + b", {"l2": "cv", "groups": "count", "missing": 8.5}),
    ],
)
def test_one_pass(skewed, formula, options):
    found, expected = (
        perpend.spark.fit(formula, skewed, **options),
        perpend.fit(formula, table(), **options),
    )
    assert_same(found, expected)
    assert list(found.coefficients) == list(expected.coefficients)
    assert found.std_errors == pytest.approx(expected.std_errors)


def test_shuffled_folds_take_one_pass(spark, skewed):
    passed = spark.sparkContext.accumulator(0)

    def count(batches):
        for batch in batches:
            passed.add(len(batch))
            yield batch

    counted = skewed.mapInArrow(count, skewed.schema)
    found = perpend.spark.cross_validate("y ~ a + b", counted, lower=0)
    assert passed.value == 600
    assert_same(found.fit, perpend.fit("y ~ a + b", table(), lower=0, l1=found.l1))
    assert_close(found.errors, perpend.cross_validate("y ~ a + b", table(), lower=0).errors, 0.02)


def test_what_no_partition_can_know_alone(spark):
    """Alone, a partition of "None" is one of missing numbers, and one of 12 texts is of names."""
    frame = table().assign(empty=np.nan, kind=[f"k{row % 12}" for row in range(600)])
    found = perpend.spark.fit("y ~ . - w", spread(spark, frame, (12, 150, 300)))
    assert_same(found, perpend.fit("y ~ . - w", frame))


def test_many_partitions_merge_in_a_tree(spark):
    found = perpend.spark.fit("y ~ a + b", spread(spark, table(), range(30, 540, 30)))
    assert_same(found, perpend.fit("y ~ a + b", table()))


def test_names_stay_text(spark):
    frame = table()[["a", "b", "y"]].set_axis(["a.b", "x`); DROP TABLE t --", "Y"], axis=1)
    rows = spread(spark, frame, (300,))
    fit = perpend.spark.fit("Y ~ .", rows)
    assert_same(fit, perpend.fit("Y ~ .", frame))
    found = perpend.spark.predict(fit, rows.drop("Y"), output="`c0`").toPandas()
    np.testing.assert_allclose(found["`c0`"], fit.predict(frame))


def test_workers_read_files(spark, tmp_path):
    frame = table()
    frame.to_parquet(tmp_path / "hive", partition_cols=["zone"])
    found = perpend.spark.fit("y ~ zone + a", tmp_path / "hive")
    assert_same(found, perpend.fit("y ~ zone + a", frame))
    for k, piece in enumerate([frame[:0], frame[:400], frame[400:].iloc[:, ::-1]]):
        piece.to_csv(tmp_path / f"{k}.csv", index=False, sep=";")
    found = perpend.spark.fit("y ~ .", str(tmp_path / "*.csv"), separator=";", lower=0)
    assert_same(found, perpend.fit("y ~ .", frame, lower=0))


def test_workers_share_a_parquet_file(spark, tmp_path):
    from perpend.spark._partitions import Files

    frame, file = table(), tmp_path / "one.parquet"
    frame.to_parquet(file, row_group_size=250)
    assert Files([file])._pieces.getNumPartitions() == 2
    options = {"l1": "cv", "ordered": True}
    assert_same(perpend.spark.fit("y ~ .", file, **options), perpend.fit("y ~ .", frame, **options))
    found = perpend.spark.fit("y ~ a + b", file, method="nesterov", l2=5.0)
    assert_same(found, perpend.fit("y ~ a + b", frame, l2=5.0), 1e-4)
    frame.loc[520, "y"] = np.inf
    frame.to_parquet(file, row_group_size=250)
    with pytest.raises(ValueError, match=r"one\.parquet, row 521, column `y`"):
        perpend.spark.LeastSquares(formula="y ~ b").fit(file)


def test_a_named_gradient_method_sends_only_gradients(skewed, monkeypatch):
    from perpend.spark._partitions import Frame

    sizes, ask = [], Frame.ask

    def measured(self, request):
        response = ask(self, request)
        sizes.append(len(response))
        return response

    monkeypatch.setattr(Frame, "ask", measured)
    formula, options = "y ~ a + b + C(count)", {"weights": "w", "l2": 5.0, "lower": -0.1}
    found = perpend.spark.fit(formula, skewed.coalesce(2), method="nesterov", **options)
    assert found.method == "nesterov"
    assert_same(found, perpend.fit(formula, table(), **options), 1e-4)
    assert len(sizes) > found.iterations
    assert max(sizes) < 100 + 2 * 9 * len(found.coef)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("a", np.inf, "partition 3, row 11, column `a`"),
        ("w", -1.0, "weights cannot be negative"),
        ("zone", "7", "the number 7 stands among"),
    ],
)
def test_a_bad_value_is_the_usual_error(spark, column, value, message):
    frame = table().dropna()
    frame.iloc[300, frame.columns.get_loc(column)] = value
    with pytest.raises(ValueError, match=message):
        perpend.spark.fit("y ~ .", spread(spark, frame, (1, 2, 290)), weights="w")


def test_refusals(skewed):
    with pytest.raises(ValueError, match="no column is named `size`"):
        perpend.spark.fit("y ~ size", skewed)
    with pytest.raises(ValueError, match="full-batch"):
        perpend.spark.fit("y ~ a", skewed, method="sgd")
    with pytest.raises(ValueError, match="no rows to fit"):
        perpend.spark.fit("y ~ a", skewed.limit(0))
    with pytest.raises(perpend.InfeasibleError):
        perpend.spark.fit("y ~ a", skewed, lower=1, upper=0)
    with pytest.raises(ValueError, match="`a` holds no vectors"):
        perpend.spark.LeastSquares(featuresCol="a", labelCol="y").fit(skewed)
    with pytest.raises(ValueError, match="for paths, set a formula"):
        perpend.spark.LeastSquares().fit("rows.parquet")


def test_a_pipeline_saves_loads_and_transforms(skewed, tmp_path):
    rows = skewed.coalesce(2).dropna()
    assembler = VectorAssembler(inputCols=["a", "b", "count"], outputCol="features")
    ours = perpend.spark.LeastSquares(labelCol="y", weightCol="w")
    theirs = LinearRegression(labelCol="y", weightCol="w").fit(assembler.transform(rows))
    assert_close(
        ours.fit(assembler.transform(rows)).coefficients.values, theirs.coefficients.values
    )

    second = perpend.spark.LeastSquares(formula="y ~ zone + a", predictionCol="second")
    ours.setParams(constraints=["b >= -1"], l2=0.1).save(str(tmp_path / "stage"))
    stages = [assembler, perpend.spark.LeastSquares.load(str(tmp_path / "stage")), second]
    Pipeline(stages=stages).fit(rows).save(str(tmp_path / "model"))
    found = PipelineModel.load(str(tmp_path / "model")).transform(rows).drop("features").toPandas()
    frame = table().dropna()
    first = perpend.fit("y ~ a + b + count", frame, weights="w", constraints="b >= -1", l2=0.1)
    assert len(found) == len(frame)
    assert_close(found["prediction"].to_numpy(), first.predict(found))
    assert_close(found["second"].to_numpy(), perpend.fit("y ~ zone + a", frame).predict(found))


def vectors(spark, X, y):
    """Sparse vectors, one dense one, and a null, which is dropped."""
    rows = [Vectors.sparse(X.shape[1], X[[k]].indices, X[[k]].data) for k in range(X.shape[0])]
    rows[0] = Vectors.dense(rows[0].toArray())
    pairs = spark.sparkContext.parallelize([*zip(rows, y.tolist(), strict=True), (None, 1.0)], 2)
    return spark.createDataFrame(pairs, ["features", "label"])


def test_bad_vectors(spark):
    rows = [(Vectors.dense(1, 2), 1.0, 1.0), (Vectors.dense(1, 2, 3), 2.0, 1.0)]
    frame = spark.createDataFrame(rows, ["features", "label", "other"]).coalesce(1)
    with pytest.raises(ValueError, match="row 2, column `features`: a vector has 3 values"):
        perpend.spark.fit("label ~ features", frame)
    with pytest.raises(ValueError, match="must be the only term"):
        perpend.spark.fit("label ~ .", frame)


def test_the_manual(spark, tmp_path, monkeypatch):
    test_docs.test_examples_run("spark.md", tmp_path, monkeypatch)


def test_one_pass_outlives_an_executor(spark, tmp_path):
    kill = partial(cluster.kill_own_executor_once, tmp_path / "marker", os.getpid())

    def killing(batches):
        for k, batch in enumerate(batches):
            if k == 2:
                kill()
            yield batch

    rows = spread(spark, table())
    found = perpend.spark.fit("y ~ .", rows.mapInArrow(killing, rows.schema), lower=0)
    assert (tmp_path / "marker").read_text() == "killed"
    assert_same(found, perpend.fit("y ~ .", table(), lower=0))


def test_100_000_sparse_columns_outlive_an_executor(spark, tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 100_000), density=2e-4, rng=rng, format="csr")
    y = X @ rng.normal(size=100_000) + rng.normal(1, 0.1, 3000)
    marker = tmp_path / "marker"
    kill = partial(cluster.kill_own_executor_once, marker, os.getpid())

    def lose_cached_rows(state):
        if state.iteration == 2:
            monkeypatch.setattr("perpend._spark_tasks.answer", partial(cluster.answer_after, kill))

    options, frame = {"l2": 0.02, "lower": 0, "standardize": False}, vectors(spark, X, y)
    found = perpend.spark.fit("label ~ .", frame, callback=lose_cached_rows, **options)
    expected = perpend.solve(X, y, intercept=True, **options)
    assert marker.read_text() == "killed"
    assert (found.status, found.rows, found.rows_dropped) == ("optimal", 3000, 1)
    assert found.objective == pytest.approx(expected.objective, rel=1e-9)
    predictions = perpend.spark.predict(found, frame, vectors="features").select("prediction")
    *values, last = (row[0] for row in predictions.collect())
    assert last is None
    assert_close(values, found.predict(X))
