"""Every layout and type of array gives the answer of its float64 values."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import perpend
from support import assert_close, regression


def unaligned(a):
    moved = np.zeros(a.nbytes + 1, np.uint8)[1:].view(a.dtype).reshape(a.shape)
    moved[...] = a
    return moved


def field_of_records(a):
    records = np.zeros(a.shape, [("value", a.dtype), ("flag", np.uint8)])
    records["value"] = a
    return records["value"]


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


IN_PLACE = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "reversed-rows": lambda a: np.asfortranarray(a[::-1])[::-1],
    "every-other-row": lambda a: a.repeat(2, axis=0)[::2],
    "every-third-column": lambda a: a.repeat(3, axis=-1)[..., ::3],
    "read-only": read_only,
    "subclass": lambda a: a.view(np.recarray),
}
CONVERTED = {
    "swapped-bytes": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": unaligned,
    "field-of-records": field_of_records,
    "list": np.ndarray.tolist,
    "objects": lambda a: a.astype(object),
    "long-double": lambda a: a.astype(np.longdouble),
    "pandas": lambda a: pd.DataFrame(a) if a.ndim == 2 else pd.Series(a),
}
FORMS = IN_PLACE | CONVERTED
each_float = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.mark.parametrize("shape", [(1003, 7), (5, 19), (61, 6, 11)], ids=str)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@each_float
def test_layout(dtype, form, shape):
    X, y = (a.astype(dtype) for a in regression(0, *shape))
    weights = np.linspace(1, 2, shape[0], dtype=dtype)
    lower = np.linspace(-1, 0, shape[1], dtype=dtype)
    options = {"intercept": True, "l2": 0.01}
    expected = perpend.solve(
        X.astype(float), y.astype(float), weights=weights, lower=lower, **options
    )
    fit = perpend.solve(form(X), form(y), weights=form(weights), lower=form(lower), **options)
    assert fit.coef.dtype == np.float64
    assert_close(fit.coef, expected.coef)
    assert np.array_equal(fit.predict(form(X)), fit.predict(X))


@pytest.mark.parametrize("form", IN_PLACE.values(), ids=IN_PLACE)
@each_float
def test_floats_are_neither_copied_nor_changed(dtype, form):
    X, y = (form(a.astype(dtype)) for a in regression(0, 20_000, 10))
    before = X.copy(), y.copy()
    perpend.solve(X[:20], y[:20])  # Any import happens now.
    tracemalloc.start()
    perpend.solve(X, y, intercept=True, lower=0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < y.nbytes
    assert np.array_equal(X, before[0])
    assert np.array_equal(y, before[1])


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint16, np.int64, np.float16])
def test_other_real_types(dtype):
    X = np.array([[1, 0], [0, 1], [1, 1], [0, 0]], dtype)
    assert_close(perpend.solve(X, np.array([1, 0, 1, 0], dtype)).coef, [1, 0])


def test_python_numbers_of_any_kind():
    fit = perpend.solve([[Fraction(1, 2)], [2**70]], (1, 2**71))
    assert_close(fit.coef, [2])


@pytest.mark.parametrize("bound", [1, 1.0, True, np.float32(1), np.int64(1), np.array(1.0), [1]])
def test_a_bound_may_be_any_real_number(bound):
    assert perpend.solve([[1.0]], [5.0], upper=bound).coef.tolist() == [1]


def test_zero_strides():
    column = np.arange(1.0, 9)[:, None]
    fit = perpend.solve(np.broadcast_to(column, (8, 3)), 6 * column[:, 0])
    assert_close(fit.coef, [2, 2, 2])
    fit = perpend.solve(np.broadcast_to(2.0, (8, 1)), np.broadcast_to(6.0, 8))
    assert_close(fit.coef, [3])


def test_an_intercept_alone():
    fit = perpend.solve(np.empty((4, 0)), [1, 2, 3, 6], intercept=True)
    assert (fit.coef.shape, fit.intercept) == ((0,), 3)
