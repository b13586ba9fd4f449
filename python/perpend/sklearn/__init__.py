"""Estimators for scikit-learn."""

from perpend._extras import require

require("sklearn", "sklearn")

from perpend.sklearn._linear import LeastSquares, LeastSquaresCV
from perpend.sklearn._nmf import NMF

__all__ = ["NMF", "LeastSquares", "LeastSquaresCV"]
