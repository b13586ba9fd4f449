"""Estimators for scikit-learn."""

from perpend._extras import require

require("sklearn", "sklearn")

from perpend.sklearn._linear import LeastSquares, LeastSquaresCV

__all__ = ["LeastSquares", "LeastSquaresCV"]
