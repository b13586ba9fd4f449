"""Every conversion between tensors and the arrays that the library reads."""

from functools import reduce
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor


def as_array(value: object) -> Any:
    """A CPU tensor of float32 or float64 is shared, not copied. Other values pass through."""
    if not isinstance(value, Tensor):
        return value
    if value.layout != torch.strided:
        raise ValueError("sparse tensors are not supported; pass tensor.to_dense()")
    # NumPy has no bfloat16.
    is_narrow = value.is_floating_point() and value.element_size() < 4
    return (value.detach().float() if is_narrow else value).numpy(force=True)


def in_place(value: object) -> Any:
    """As `as_array`, but a CUDA vector or matrix of float32 or float64 stays where it is."""
    if isinstance(value, Tensor) and value.is_cuda and value.layout == torch.strided:
        is_wide = value.dtype in (torch.float32, torch.float64)
        return value.detach() if is_wide and value.ndim in (1, 2) else as_array(value)
    return as_array(value)


def as_tensor(values: NDArray[np.float64], like: Tensor) -> Tensor:
    """With the shape, dtype and device of `like`."""
    return torch.from_numpy(values).reshape(like.shape).to(like.device, like.dtype)


def as_result(values: ArrayLike, *inputs: object) -> Tensor:
    """A copy on the device of the first tensor among `inputs`, in the widest float among them."""
    tensors = [value for value in inputs if isinstance(value, Tensor)]
    floats = [tensor.dtype for tensor in tensors if tensor.is_floating_point()]
    dtype = reduce(torch.promote_types, floats) if floats else torch.get_default_dtype()
    return torch.tensor(values, device=tensors[0].device, dtype=dtype)


def save(ctx: Any, values: tuple[object, ...]) -> None:
    """Keeps the values for the backward pass, so that autograd notices a change in place."""
    ctx.others = [None if isinstance(value, Tensor) else value for value in values]
    ctx.save_for_backward(*(value if isinstance(value, Tensor) else None for value in values))


def saved(ctx: Any) -> list[Any]:
    pairs = zip(ctx.saved_tensors, ctx.others, strict=True)
    return [other if tensor is None else tensor for tensor, other in pairs]
