"""Non-negative matrix factorisation."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, check_non_negative, validate_data

import perpend
from perpend import _native
from perpend.sklearn._inputs import AS_GIVEN, RandomState, seed_of, store_parameters


class NMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """`perpend.nmf` as a transformer. `n_components` is the rank: by default, the shorter side.

    After a fit, `components_` is H, and `reconstruction_err_` the length of X - W H.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        l1: float = 0.0,
        l2: float = 0.0,
        start: Literal["anchors", "random"] | ArrayLike = "anchors",
        restarts: int = 0,
        tol: float | None = None,
        max_iter: int | None = None,
        stop_change: float | None = None,
        random_state: RandomState = None,
        threads: int | None = None,
    ) -> None:
        store_parameters(**locals())

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Finds the components."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> NDArray[Any]:
        """Finds the components, and returns W."""
        rows, options = self._rows(X, reset=True), self.get_params()
        rank, seed = options.pop("n_components"), seed_of(options.pop("random_state"))
        found = perpend.nmf(rows, min(rows.shape) if rank is None else rank, seed=seed, **options)
        self.components_ = found.H.astype(rows.dtype, copy=False)
        self.n_components_ = self._n_features_out = len(found.H)
        self.reconstruction_err_ = found.rss**0.5
        self.status_, self.n_iter_ = found.status, max(1, found.iterations)
        return found.W.astype(rows.dtype, copy=False)

    def transform(self, X: ArrayLike) -> NDArray[Any]:
        """The best W for these rows."""
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        found = _native.transform(rows, self.components_, None, self.l1, self.l2, self.threads)
        return found.astype(rows.dtype, copy=False)

    def inverse_transform(self, X: ArrayLike) -> NDArray[Any]:
        """W H, for a W."""
        check_is_fitted(self)
        return np.asarray(check_array(X, **AS_GIVEN) @ self.components_)

    def _rows(self, X: ArrayLike, *, reset: bool) -> Any:
        rows = validate_data(self, X, reset=reset, **AS_GIVEN)
        check_non_negative(rows, "NMF; perpend.nmf takes negative noise")
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
