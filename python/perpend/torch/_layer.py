"""The solution of a least-squares problem, as a differentiable function of the problem."""

from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.autograd.function import once_differentiable

from perpend._native import Autograd
from perpend.torch._tensors import as_array, as_result, as_tensor, in_place, save, saved

Value = Tensor | ArrayLike | None


class _Solve(torch.autograd.Function):
    """Its result holds the coefficients, and then the intercept."""

    @staticmethod
    def forward(ctx: Any, names: list[str], options: dict[str, Any], *values: Value) -> Tensor:
        arrays = *map(in_place, values[:2]), *map(as_array, values[2:])
        solution = Autograd.solve(options | dict(zip(names, arrays, strict=True)))
        # The float64 solution is kept, since rounding would take it off its constraints.
        ctx.names, ctx.options, ctx.solution = names, options, solution
        save(ctx, values)
        return as_result(solution, *values[:2])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        values = dict(zip(ctx.names, saved(ctx), strict=True))
        needs = zip(ctx.names, ctx.needs_input_grad[2:], strict=True)
        slopes = {name: np.empty(values[name].numel()) for name, is_needed in needs if is_needed}
        arguments = ctx.options | {name: as_array(value) for name, value in values.items()}
        Autograd.pull_back(arguments, ctx.solution.ravel(), as_array(upstream).ravel(), slopes)
        found = (
            as_tensor(slopes[name], values[name]) if name in slopes else None for name in values
        )
        return None, None, *found


def solve(
    X: Tensor,
    y: Tensor,
    *,
    weights: Value = None,
    intercept: bool = False,
    l1: Value = None,
    l2: Value = None,
    standardize: bool = False,
    penalty_weights: ArrayLike | Mapping[str, float] | None = None,
    lower: Value = None,
    upper: Value = None,
    sum_to: Value = None,
    A_eq: Value = None,
    b_eq: Value = None,
    A_ub: Value = None,
    b_ub: Value = None,
    constraints: object = None,
    tol: float | None = None,
    threads: int | None = None,
) -> Any:
    """The coefficients that `perpend.solve` finds or, with `intercept`, those and the intercept.

    X is n x p, or batch x n x p. Beside it y is n, or batch x n, with a last axis of k for several
    targets. Every other tensor is shared by the problems, or has a first axis of problems.

    Gradients reach X, y, weights, l1, l2 and every limit and matrix of constraints. `constraints`
    takes linear sets and texts, which are constant. Curved sets and soft constraints are refused.
    """
    if not isinstance(X, Tensor) or not isinstance(y, Tensor):
        raise TypeError("X and y must be tensors; perpend.solve takes arrays")
    if isinstance(constraints, Iterator):
        constraints = list(constraints)
    _refuse_gradients([penalty_weights, constraints])
    inputs = {"weights": weights, "l1": l1, "l2": l2, "lower": lower, "upper": upper}
    inputs |= {"sum_to": sum_to, "A_eq": A_eq, "b_eq": b_eq, "A_ub": A_ub, "b_ub": b_ub}
    inputs = {name: value for name, value in inputs.items() if value is not None}
    options = {
        "intercept": intercept,
        "standardize": standardize,
        "penalty_weights": as_array(penalty_weights),
        "constraints": constraints,
        "tol": tol,
        "threads": torch.get_num_threads() if threads is None else threads,
    }

    def points(target: Tensor) -> Tensor:
        found: Tensor = _Solve.apply(["X", "y", *inputs], options, X, target, *inputs.values())
        return found

    if y.ndim != X.ndim or X.ndim < 2:
        found, axis = points(y), -1
    elif X.ndim == 2:
        found, axis = points(y.T).T, -2
    else:
        found, axis = torch.stack([points(target) for target in y.unbind(-1)], -1), -2
    coef = found.narrow(axis, 0, X.shape[-1]).contiguous()
    return (coef, found.select(axis, -1)) if intercept else coef


def _refuse_gradients(constant: object) -> None:
    if isinstance(constant, Tensor) and constant.requires_grad:
        raise ValueError(
            "there are no gradients for penalty_weights, or for the tensors in a set; "
            "give limits as lower, upper, sum_to, A_eq, b_eq, A_ub or b_ub"
        )
    if is_dataclass(constant):
        constant = [getattr(constant, field.name) for field in fields(constant)]
    if isinstance(constant, Mapping):
        constant = list(constant.values())
    for part in constant if isinstance(constant, list | tuple | set) else ():
        _refuse_gradients(part)


class LeastSquares(torch.nn.Module):
    """`solve` as a layer, with its options as attributes.

    An option that is a `Parameter` is learnt, and any other tensor is a buffer.
    """

    def __init__(self, **options: object) -> None:
        super().__init__()
        for name, value in options.items():
            if name not in (solve.__kwdefaults__ or ()):
                raise TypeError(f"unexpected keyword argument '{name}'")
            if isinstance(value, Tensor) and not isinstance(value, torch.nn.Parameter):
                self.register_buffer(name, value)
            else:
                setattr(self, name, value)
        self._names = tuple(options)

    def forward(self, X: Tensor, y: Tensor, **options: Any) -> Any:
        """Options given here, such as `weights`, take the place of the layer's own."""
        return solve(X, y, **{name: getattr(self, name) for name in self._names} | options)

    def extra_repr(self) -> str:
        values = ((name, getattr(self, name)) for name in self._names)
        return ", ".join(f"{name}={it!r}" for name, it in values if not isinstance(it, Tensor))
