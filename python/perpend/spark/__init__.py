"""Fits on a Spark cluster: by formula, or as an MLlib estimator."""

from perpend._extras import require

require("spark", "pyspark", "pyarrow", "pandas")

from perpend.spark._estimator import LeastSquares, LeastSquaresModel
from perpend.spark._functions import cross_validate, fit, path, predict

__all__ = ["LeastSquares", "LeastSquaresModel", "cross_validate", "fit", "path", "predict"]
