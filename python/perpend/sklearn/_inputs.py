"""From scikit-learn's conventions to Perpend's."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

RandomState = int | np.random.RandomState | None

# For `validate_data`: what the solver reads in place is not converted.
AS_GIVEN: dict[str, Any] = {"accept_sparse": ["csr", "csc"], "dtype": [np.float64, np.float32]}


def seed_of(random_state: RandomState) -> int:
    """None is 0, so that a fit repeats."""
    if random_state is None or isinstance(random_state, Integral):
        return int(random_state or 0)
    return int(check_random_state(random_state).randint(1 << 31))


def store_parameters(self: object, **parameters: object) -> None:
    """A constructor's arguments become attributes as they are, so that `clone` finds them."""
    for name, value in parameters.items():
        setattr(self, name, value)
