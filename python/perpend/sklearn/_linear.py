"""Linear regression under constraints and penalties."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import check_cv
from sklearn.utils import Tags
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

import perpend
from perpend import Digest, Fit, GradientDescent, PrincipalComponents
from perpend.sklearn._inputs import AS_GIVEN, RandomState, seed_of, store_parameters

Method = str | GradientDescent | PrincipalComponents

# A digest of this many products takes under a millisecond.
_CHEAP_DIGEST = 1 << 21

# The parameters that are options of `perpend.solve` under the same name.
_OPTIONS = (
    *("l1", "l2", "standardize", "penalty_weights"),
    *("lower", "upper", "sum_to", "A_eq", "b_eq", "A_ub", "b_ub", "constraints"),
    *("method", "tol", "max_iter", "threads"),
)


class _Linear(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool
    random_state: RandomState

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        """X b + b0."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, **AS_GIVEN)
        if isinstance(self.fit_, list):
            return np.column_stack([fit.predict(rows) for fit in self.fit_])
        return self.fit_.predict(rows)

    def _rows(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, *, reset: bool = True
    ) -> tuple[Any, Any, Any]:
        # The solver finds what is not finite as it reads X and y, which spares a pass over them.
        of_rows = AS_GIVEN | {"ensure_all_finite": False}
        of_targets = of_rows | {"accept_sparse": False, "ensure_2d": False}
        X, y = validate_data(self, X, y, reset=reset, validate_separately=(of_rows, of_targets))
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, X, dtype=np.float64)
        return X, y, sample_weight

    def _options(self) -> dict[str, Any]:
        options = {name: getattr(self, name) for name in _OPTIONS}
        if isinstance(options["constraints"], Iterator):
            raise ValueError("constraints must be a list: an iterator would be empty at a refit")
        options["_column_names"] = self._column_names()
        return options | {"intercept": self.fit_intercept, "seed": seed_of(self.random_state)}

    def _column_names(self) -> list[str] | None:
        if not hasattr(self, "feature_names_in_"):
            return None
        names: list[str] = self.feature_names_in_.tolist()
        unknowns = ["Intercept", *names] if self.fit_intercept else names
        if len(set(unknowns)) == len(unknowns):
            return names
        if any(_may_hold_names(name, getattr(self, name)) for name in _OPTIONS):
            [(name, _)] = Counter(unknowns).most_common(1)
            raise ValueError(f"two coefficients would be named `{name}`; rename the column")
        return None

    def _adopt(self, fit: Fit | list[Fit]) -> Self:
        self.fit_: Fit | list[Fit] = fit
        if isinstance(fit, list):
            self.coef_ = np.array([one.coef for one in fit])
            self.intercept_: Any = np.array([one.intercept for one in fit])
        else:
            self.coef_, self.intercept_ = np.array(fit.coef.T), fit.intercept
        # A direct solve counts as one.
        self.n_iter_ = max(
            1, *(one.iterations for one in (fit if isinstance(fit, list) else [fit]))
        )
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _may_hold_names(option: str, value: object) -> bool:
    return hasattr(value, "items") or (option == "constraints" and value is not None)


class LeastSquares(_Linear):
    """Certified least squares, with the options of `perpend.solve`.

    Constraints and `penalty_weights` may use the names of a data frame's columns. `random_state` is
    the seed, and None is 0. `keep_digest` says whether `partial_fit` can go on from `fit`; by
    default it can where that costs under a millisecond.

    After a fit, `coef_` has a row for each target, and `fit_` is the `perpend.Fit`.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        l1: float = 0.0,
        l2: float = 0.0,
        standardize: bool = False,
        penalty_weights: ArrayLike | Mapping[str, float] | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        sum_to: float | None = None,
        A_eq: ArrayLike | None = None,
        b_eq: ArrayLike | None = None,
        A_ub: ArrayLike | None = None,
        b_ub: ArrayLike | None = None,
        constraints: object = None,
        method: Method = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: RandomState = None,
        threads: int | None = None,
        keep_digest: bool | Literal["auto"] = "auto",
    ) -> None:
        store_parameters(**locals())

    keep_digest: bool | Literal["auto"]

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fits these rows, and forgets any before."""
        if self.keep_digest not in (True, False, "auto"):
            raise ValueError(f'keep_digest is {self.keep_digest!r}; it must be a bool or "auto"')
        rows, targets, weights = self._rows(X, y, sample_weight)
        fit = perpend.solve(rows, targets, weights=weights, **self._options())
        width = rows.shape[1] + targets.size // len(targets) + 10
        is_cheap = max(len(targets), 100) * width**2 <= _CHEAP_DIGEST
        is_kept = is_cheap if self.keep_digest == "auto" else self.keep_digest
        self.digest_ = _digest(rows, targets, weights) if is_kept else None
        return self._adopt(fit)

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Gives exactly the fit of all the rows so far. A bad batch changes nothing."""
        is_first = not self.__sklearn_is_fitted__()
        if not is_first and self.digest_ is None:
            raise ValueError(
                "fit kept no digest of its rows, so partial_fit cannot go on from it; "
                "set keep_digest=True, or give every batch to partial_fit"
            )
        digest = _digest(*self._rows(X, y, sample_weight, reset=is_first))
        if not is_first and self.digest_ is not None:
            digest = self.digest_ + digest
        self._adopt(digest.solve(**self._options()))
        self.digest_ = digest
        return self


def _digest(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Digest:
    digest = Digest()
    digest.update(X, y, weights)
    return digest


class LeastSquaresCV(_Linear):
    """`LeastSquares`, with `l1` or `l2` chosen by cross-validation from a list or "auto".

    `cv` is a number of shuffled folds, a splitter, or a list of splits. `rule` is "min" or "1se".
    After a fit, `l1_` and `l2_` are the choice, and `cv_results_` holds the errors along the grid.
    With several targets each makes its own choice, and each of these has an entry for it.
    """

    def __init__(
        self,
        *,
        l1: ArrayLike = "auto",
        l2: ArrayLike = 0.0,
        cv: object = 5,
        rule: Literal["min", "1se"] = "min",
        fit_intercept: bool = True,
        standardize: bool = False,
        penalty_weights: ArrayLike | Mapping[str, float] | None = None,
        lower: ArrayLike | None = None,
        upper: ArrayLike | None = None,
        sum_to: float | None = None,
        A_eq: ArrayLike | None = None,
        b_eq: ArrayLike | None = None,
        A_ub: ArrayLike | None = None,
        b_ub: ArrayLike | None = None,
        constraints: object = None,
        method: Method = "auto",
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: RandomState = None,
        threads: int | None = None,
    ) -> None:
        store_parameters(**locals())

    cv: object
    rule: Literal["min", "1se"]

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: Iterable[Any] | None = None,
    ) -> Self:
        """Chooses the penalties, and refits on all rows. Rows of one group stay in one fold."""
        rows, targets, weights = self._rows(X, y, sample_weight)
        options = self._options()
        options |= {"weights": weights, "rule": self.rule}
        if self.cv is None or isinstance(self.cv, Integral):
            if len(targets) == 1:
                raise ValueError("1 sample cannot be split into folds")
            options |= {"folds": self.cv, "groups": groups}
        else:
            numbers, splits = np.arange(len(targets)), check_cv(self.cv).split(rows, y, groups)
            options["_splits"] = [[numbers[side].tolist() for side in split] for split in splits]
        columns = targets.reshape(len(targets), -1).T
        found = [perpend.cross_validate(rows, column, **options) for column in columns]

        def each(field: str) -> Any:
            values = [getattr(one, field) for one in found]
            return values[0] if targets.ndim == 1 else np.array(values)

        self.l1_, self.l2_ = each("l1"), each("l2")
        self.cv_results_ = {
            "l1": each("l1_grid"),
            "l2": each("l2_grid"),
            "mean_squared_error": each("errors"),
            "std_error": each("std_errors"),
        }
        return self._adopt(found[0].fit if targets.ndim == 1 else [one.fit for one in found])
