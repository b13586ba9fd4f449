"""Methods with settings of their own. The others go by name."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

from perpend import _native


@dataclass(frozen=True)
class GradientDescent:
    """Gradient descent, projected onto the constraints. What is left out suits the data.

    learning_rate: used as given, on scaled columns unless `scale` is off.
    batch_size: the rows in one step; by default, all.
    direction: by default "momentum" if `momentum` is given, and otherwise "plain".
    momentum: beta in v = beta v + (1 - beta) g; also that of Nesterov and Adam.
    beta2, epsilon: for RMSProp and Adam.
    step: by default fixed, except that full-batch RMSProp and Adam with no rate backtrack.
    decay: the rate in an epoch is learning_rate / (1 + decay * epoch).
    clip: the greatest length of a gradient.
    average: answer with a mean of the iterates; by default, for batches with no rate.
    variance_reduction: correct each batch by the full gradient of its epoch (SVRG).
    """

    learning_rate: float | None = None
    _: KW_ONLY
    batch_size: int | None = None
    direction: Literal["plain", "momentum", "nesterov", "rmsprop", "adam"] | None = None
    momentum: float | None = None
    beta2: float | None = None
    epsilon: float | None = None
    step: Literal["fixed", "backtracking", "barzilai-borwein"] | None = None
    decay: float = 0.0
    clip: float | None = None
    shuffle: bool = True
    scale: bool = True
    average: bool | None = None
    variance_reduction: bool = False

    def __post_init__(self) -> None:
        _native.check(self)


@dataclass(frozen=True)
class PrincipalComponents:
    """Regression on the leading components of the columns, standardised under `standardize`."""

    components: int
