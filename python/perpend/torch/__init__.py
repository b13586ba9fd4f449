"""Least squares as a differentiable layer, a loss, and a constraint on an optimiser."""

from perpend._extras import require

require("torch", "torch")

from perpend.torch._layer import LeastSquares, solve
from perpend.torch._loss import least_squares_loss
from perpend.torch._projection import projected

__all__ = ["LeastSquares", "least_squares_loss", "projected", "solve"]
