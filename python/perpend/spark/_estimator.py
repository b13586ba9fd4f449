"""An estimator and its model, in the style of MLlib."""

from typing import Any, ClassVar, Self

from pyspark.ml import Estimator, Model
from pyspark.ml.linalg import DenseVector
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasFitIntercept,
    HasLabelCol,
    HasMaxIter,
    HasPredictionCol,
    HasStandardization,
    HasTol,
    HasWeightCol,
)
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsWritable
from pyspark.sql import DataFrame

from perpend import Fit, _native
from perpend.spark._frames import numbered
from perpend.spark._functions import Data, find, find_vectors, fit, predict


def _param(name: str, meaning: str, converter: Any = None) -> Param[Any]:
    return Param(Params._dummy(), name, meaning, converter)


def _numbers(value: Any) -> Any:
    """A number, a word or nested lists, which is what a saved stage can hold."""
    return value.tolist() if hasattr(value, "tolist") else value


def _texts(value: Any) -> list[str]:
    return TypeConverters.toListString([value] if isinstance(value, str) else value)


class _Stage(
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasWeightCol,
    HasFitIntercept,
    HasStandardization,
    HasMaxIter,
    HasTol,
    DefaultParamsWritable,
    DefaultParamsReadable[Any],
):
    formula = _param("formula", "in place of featuresCol and labelCol", TypeConverters.toString)
    constraints = _param("constraints", 'texts such as "* >= 0"', _texts)
    lower = _param("lower", "one bound for all coefficients, or one each", _numbers)
    upper = _param("upper", "one bound for all coefficients, or one each", _numbers)
    sumTo = _param("sumTo", "the sum of the coefficients", TypeConverters.toFloat)
    l1 = _param("l1", 'the lasso\'s strength; a list or "cv" cross-validates', _numbers)
    l2 = _param("l2", 'the ridge\'s strength; a list or "cv" cross-validates', _numbers)
    penaltyWeights = _param("penaltyWeights", "a factor for each coefficient, or by name", _numbers)
    folds = _param("folds", "the number of folds", TypeConverters.toInt)
    rule = _param("rule", '"min" or "1se"', TypeConverters.toString)
    ordered = _param("ordered", "folds follow the order of the rows", TypeConverters.toBoolean)
    groupCol = _param("groupCol", "rows of one group stay in one fold", TypeConverters.toString)
    method = _param("method", "the name of a method", TypeConverters.toString)
    seed = _param("seed", "the seed of the folds", TypeConverters.toInt)

    def __init__(self, **params: object) -> None:
        super().__init__()
        self.setParams(**params)

    def setParams(self, **params: object) -> Self:
        for name in params:
            if name not in {param.name for param in self.params}:
                raise TypeError(f"unexpected keyword argument '{name}'")
        return self._set(**{name: value for name, value in params.items() if value is not None})

    def setFeaturesCol(self, value: str) -> Self:
        return self._set(featuresCol=value)

    def setLabelCol(self, value: str) -> Self:
        return self._set(labelCol=value)

    def setPredictionCol(self, value: str) -> Self:
        return self._set(predictionCol=value)

    def setWeightCol(self, value: str) -> Self:
        return self._set(weightCol=value)

    def setFitIntercept(self, value: bool) -> Self:
        return self._set(fitIntercept=value)

    def setStandardization(self, value: bool) -> Self:
        return self._set(standardization=value)

    def setMaxIter(self, value: int) -> Self:
        return self._set(maxIter=value)

    def setTol(self, value: float) -> Self:
        return self._set(tol=value)


class LeastSquares(_Stage, Estimator["LeastSquaresModel"]):
    """`perpend.spark.fit` as a stage of a Pipeline, on `featuresCol` and `labelCol` or a `formula`.

    Constraints use the names that a VectorAssembler records, or else x0, x1, ...
    """

    # Each parameter that is an option of `fit`, and its name there.
    _OPTIONS: ClassVar[dict[str, str]] = {
        **{name: name for name in ("constraints", "lower", "upper", "l1", "l2", "folds", "rule")},
        **{name: name for name in ("ordered", "method", "seed", "tol")},
        "sumTo": "sum_to",
        "penaltyWeights": "penalty_weights",
        "standardization": "standardize",
        "maxIter": "max_iter",
        "weightCol": "weights",
        "groupCol": "groups",
    }

    def _fit(self, dataset: Data) -> "LeastSquaresModel":
        given = self._OPTIONS.items()
        options = {option: self.getOrDefault(name) for name, option in given if self.isSet(name)}
        if self.isSet("formula"):
            if any(map(self.isSet, ("featuresCol", "labelCol", "fitIntercept"))):
                raise ValueError(
                    "a formula takes the place of featuresCol, labelCol and fitIntercept"
                )
            found = fit(self.getOrDefault("formula"), dataset, **options)
        elif not isinstance(dataset, DataFrame):
            raise ValueError("featuresCol and labelCol need a DataFrame; for paths, set a formula")
        else:
            find_vectors(dataset, self.getFeaturesCol())
            roles = {role: options[role] for role in ("weights", "groups") if role in options}
            columns = {"label": self.getLabelCol(), "features": self.getFeaturesCol()} | roles
            picks = (f"c{find(dataset, name)}" for name in columns.values())
            frame = numbered(dataset).select(*picks).toDF(*columns)
            formula = "label ~ features" if self.getFitIntercept() else "label ~ features + 0"
            found = fit(formula, frame, **options | {role: role for role in roles})
        # A fit pickles as the versioned text of `Fit.save`.
        return self._copyValues(LeastSquaresModel(savedFit=found.__reduce__()[1][0]))


class LeastSquaresModel(_Stage, Model):
    """What `LeastSquares` fits. `result` is the `perpend.Fit`, with its status and its summary."""

    savedFit = _param("savedFit", "the fit, as `Fit.save` writes it", TypeConverters.toString)

    @property
    def result(self) -> Fit:
        return _native.unpickle(self.getOrDefault("savedFit"), False)

    @property
    def coefficients(self) -> DenseVector:
        return DenseVector(self.result.coef.copy())

    @property
    def intercept(self) -> float:
        return float(self.result.intercept)

    @property
    def numFeatures(self) -> int:
        return len(self.result.coef)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        vectors = None if self.isSet("formula") else self.getFeaturesCol()
        return predict(self.result, dataset, output=self.getPredictionCol(), vectors=vectors)


# A saved stage names its class, so that name must be one that lasts.
LeastSquares.__module__ = LeastSquaresModel.__module__ = "perpend.spark"
