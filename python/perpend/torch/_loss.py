"""The least-squares loss, with its value and its gradient from one read of the rows."""

from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.function import once_differentiable

from perpend._native import Autograd
from perpend.torch._tensors import as_array, as_result, as_tensor, in_place


class _Loss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, coef: Tensor, intercept: object, is_tracked: bool, *rows: object
    ) -> Tensor:
        wanted = [is_tracked and is_needed for is_needed in ctx.needs_input_grad[3:]]
        point = np.append(as_array(coef), as_array(intercept))
        X, y, weights = map(in_place, rows)
        value, slopes, of_rows = Autograd.loss(
            point, X, y, weights, wanted, torch.get_num_threads()
        )
        pairs = zip([slopes[:-1], slopes[-1:], *of_rows], [coef, intercept, *rows], strict=True)
        ctx.slopes = [
            as_tensor(slope, given) if slope is not None and isinstance(given, Tensor) else None
            for slope, given in pairs
        ]
        return as_result(value, coef, *rows[:2])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        coef, intercept, *rows = (it if it is None else upstream * it for it in ctx.slopes)
        return coef, intercept, None, *rows


def least_squares_loss(
    coef: Tensor,
    X: Tensor | ArrayLike,
    y: Tensor | ArrayLike,
    *,
    intercept: Tensor | float = 0.0,
    weights: Tensor | ArrayLike | None = None,
) -> Tensor:
    """sum(w * (y - X coef - intercept)^2) / (2 sum(w)), for one target.

    X may also be an array or a SciPy sparse matrix. Every tensor may need a gradient.
    """
    if not isinstance(coef, Tensor) or coef.ndim != 1 or np.size(as_array(intercept)) != 1:
        raise ValueError("coef must be a tensor of one dimension, and intercept a single number")
    loss: Tensor = _Loss.apply(coef, intercept, torch.is_grad_enabled(), X, y, weights)
    return loss
