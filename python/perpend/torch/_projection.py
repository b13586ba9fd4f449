"""Keeps an optimiser's parameters in a set."""

from collections.abc import Iterable
from typing import TypeVar

import torch
from torch import Tensor, optim

from perpend import Box, ConvexSet
from perpend.torch._tensors import as_array, as_tensor

OptimizerT = TypeVar("OptimizerT", bound=optim.Optimizer)

# One rate for all values. The plain projection is then right for any convex set.
_UNIFORM = (optim.SGD, optim.ASGD)

# A rate for each value. Only a box has the same projection in every such metric.
_ADAPTIVE = (
    *(optim.Adadelta, optim.Adafactor, optim.Adagrad, optim.Adam, optim.Adamax, optim.AdamW),
    *(optim.NAdam, optim.RAdam, optim.RMSprop, optim.Rprop, optim.SparseAdam),
)


def projected(
    optimizer: OptimizerT, onto: ConvexSet, params: Tensor | Iterable[Tensor] | None = None
) -> OptimizerT:
    """Projects each of `params`, by default all of the optimiser's, now and after every step.

    It returns the optimiser itself, so schedulers and `state_dict` work as before. An adaptive
    optimiser such as Adam takes only a `Box`: on another set it would settle at the wrong point.
    """
    if not isinstance(onto, ConvexSet):
        raise TypeError(f"onto is {onto!r}; it must be a set, such as perpend.Simplex()")
    name = type(optimizer).__name__
    if not isinstance(optimizer, _UNIFORM + _ADAPTIVE):
        raise ValueError(f"projecting the steps of {name} may miss the optimum; use SGD")
    if not isinstance(optimizer, _UNIFORM) and not isinstance(onto, Box):
        raise ValueError(
            f"{name} scales each value's step, so projecting onto {type(onto).__name__} would "
            "settle at the wrong point; use SGD, or a Box"
        )
    chosen = None if params is None else [params] if isinstance(params, Tensor) else list(params)

    def project(*_: object) -> None:
        every = (param for group in optimizer.param_groups for param in group["params"])
        with torch.no_grad():
            for param in every if chosen is None else chosen:
                param.copy_(as_tensor(onto.project(as_array(param)), param))

    earlier = vars(optimizer).setdefault("_perpend_sets", [])
    if any(it is None or chosen is None or set(it) & set(chosen) for it in earlier):
        raise ValueError("projecting onto two sets in turn is not a projection onto both")
    project()
    earlier.append(chosen)
    optimizer.register_step_post_hook(project)
    return optimizer
