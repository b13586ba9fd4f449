//! Array-like arguments as matrices: floats are read in place, and other real numbers converted.

use std::borrow::Cow;

use numpy::prelude::*;
use numpy::{PyArrayDyn, PyUntypedArray, dtype};
use perpend::faer::MatRef;
use perpend::study::Holdout;
use perpend::{Arrays, Matrix};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::{bad_input, exception};
use crate::sparse::{Design, is_sparse};
use crate::tensor::Tensor;

/// An argument as a NumPy array whose elements are aligned, and in the machine's byte order.
pub struct Array<'py> {
    name: &'static str,
    values: Floats<'py>,
}

enum Floats<'py> {
    Single(Bound<'py, PyArrayDyn<f32>>),
    Double(Bound<'py, PyArrayDyn<f64>>),
}

impl<'py> Array<'py> {
    /// `name` is the argument's name, for messages.
    pub fn new(name: &'static str, object: &Bound<'py, PyAny>) -> PyResult<Self> {
        let array = match object.cast_exact::<PyUntypedArray>() {
            Ok(array) => array.clone(),
            Err(_) => as_array(name, object)?,
        };
        let values = if let Some(doubles) = in_place(&array) {
            Floats::Double(doubles)
        } else if let Some(singles) = in_place(&array) {
            Floats::Single(singles)
        } else {
            Floats::Double(to_doubles(name, &array)?)
        };
        Ok(Self { name, values })
    }

    pub fn dimensions(&self) -> usize {
        self.untyped().ndim()
    }

    /// A design, which has two dimensions.
    pub fn design(&self) -> PyResult<Matrix<'_>> {
        self.require(self.dimensions() == 2, "two (for a single column, pass X[:, None])")?;
        Ok(self.matrix())
    }

    /// One target or, in columns, several.
    pub fn targets(&self) -> PyResult<Matrix<'_>> {
        self.require(matches!(self.dimensions(), 1 | 2), "one, or two for several targets")?;
        Ok(self.matrix())
    }

    /// A copy of a vector.
    pub fn vector(&self) -> PyResult<Vec<f64>> {
        self.require(self.dimensions() == 1, "one")?;
        Ok(match &self.values {
            Floats::Single(array) => view(array).col(0).iter().map(|&v| v.into()).collect(),
            Floats::Double(array) => view(array).col(0).iter().copied().collect(),
        })
    }

    /// A vector, in place if it is contiguous float64.
    pub fn slice(&self) -> PyResult<Cow<'_, [f64]>> {
        match &self.values {
            Floats::Double(array) if self.dimensions() == 1 && array.is_c_contiguous() => {
                let contiguous = view(array).col(0).try_as_col_major();
                contiguous
                    .map_or_else(|| self.vector().map(Cow::Owned), |it| Ok(it.as_slice().into()))
            }
            _ => self.vector().map(Cow::Owned),
        }
    }

    /// A copy of the rows of a matrix. A vector is one row, and an empty one none.
    pub fn rows(&self) -> PyResult<Vec<Vec<f64>>> {
        if self.dimensions() == 1 {
            return self.vector().map(|row| Vec::from_iter((!row.is_empty()).then_some(row)));
        }
        self.require(self.dimensions() == 2, "two")?;
        Ok(self.by_row())
    }

    /// A copy of a number, a vector or a matrix, row after row.
    pub fn flat(&self) -> PyResult<Vec<f64>> {
        self.require(self.dimensions() <= 2, "at most two")?;
        if self.dimensions() == 1 { self.vector() } else { Ok(self.by_row().concat()) }
    }

    pub fn copy_to(&self, target: &mut [f64]) -> PyResult<()> {
        let (values, name, wanted) = (self.flat()?, self.name, target.len());
        if values.len() != wanted {
            return Err(bad_input(format!(
                "{name} has {} values, but needs {wanted}",
                values.len()
            )));
        }
        target.copy_from_slice(&values);
        Ok(())
    }

    pub fn shape(&self) -> Vec<usize> {
        self.untyped().shape().to_vec()
    }

    fn by_row(&self) -> Vec<Vec<f64>> {
        fn copy<T: Copy + Into<f64>>(view: MatRef<'_, T>) -> Vec<Vec<f64>> {
            view.row_iter().map(|row| row.iter().map(|&value| value.into()).collect()).collect()
        }
        match &self.values {
            Floats::Single(array) => copy(view(array)),
            Floats::Double(array) => copy(view(array)),
        }
    }

    fn untyped(&self) -> &Bound<'py, PyUntypedArray> {
        match &self.values {
            Floats::Single(array) => array.as_untyped(),
            Floats::Double(array) => array.as_untyped(),
        }
    }

    pub fn matrix(&self) -> Matrix<'_> {
        match &self.values {
            Floats::Single(array) => view(array).into(),
            Floats::Double(array) => view(array).into(),
        }
    }

    /// What each index of the first axis holds, for up to three axes.
    pub fn layers(&self) -> Vec<Matrix<'_>> {
        match &self.values {
            Floats::Single(array) => layers(array).map(Into::into).collect(),
            Floats::Double(array) => layers(array).map(Into::into).collect(),
        }
    }

    fn require(&self, holds: bool, wanted: &str) -> PyResult<()> {
        if holds {
            return Ok(());
        }
        let (name, found) = (self.name, self.dimensions());
        Err(bad_input(format!("{name} is {found}-dimensional; its dimensions must be {wanted}")))
    }
}

/// The arguments `X`, `y` and `weights`.
pub struct Rows<'py> {
    x: Design<'py>,
    y: Array<'py>,
    weights: Option<Vec<f64>>,
}

impl<'py> Rows<'py> {
    pub fn new(
        x: &Bound<'py, PyAny>,
        y: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Self> {
        let (x, y) = (Design::new("X", x)?, Array::new("y", y)?);
        Ok(Self { x, y, weights: optional_vector("weights", weights)? })
    }

    pub fn arrays(&self) -> PyResult<Arrays<'_>> {
        let rows = Arrays::new(self.x.matrix()?, self.y.targets()?).map_err(exception)?;
        self.weights.as_ref().map_or(Ok(rows), |w| rows.weighted(w).map_err(exception))
    }

    /// The weights of the rows that stay, and of those held out.
    pub fn split(&self, holdout: Holdout) -> PyResult<(Vec<f64>, Vec<f64>)> {
        Ok(holdout.split(self.x.matrix()?.shape().0, self.weights.as_deref()))
    }

    /// How many numbers `X` and `y` hold together, zeros included.
    pub fn entries(&self) -> usize {
        let (rows, columns) = self.x.matrix().map_or((0, 0), |x| x.shape());
        rows.saturating_mul(columns).saturating_add(self.y.untyped().len())
    }

    /// Whether `y` has an axis of targets, even one of length 1.
    pub fn has_target_axis(&self) -> bool {
        self.y.dimensions() == 2
    }
}

pub fn optional_vector(
    name: &'static str,
    object: Option<&Bound<'_, PyAny>>,
) -> PyResult<Option<Vec<f64>>> {
    object.map(|object| Array::new(name, object)?.vector()).transpose()
}

/// `numpy.asarray`, except on the kinds whose meaning it would lose.
fn as_array<'py>(name: &str, object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyUntypedArray>> {
    let py = object.py();
    if is_sparse(object)? {
        return Err(bad_input(format!("{name} is sparse; pass a dense array: {name}.toarray()")));
    }
    if let Some(tensor) = Tensor::of(name, object)? {
        return tensor.download();
    }
    if object.is_instance(&py.import("numpy.ma")?.getattr("MaskedArray")?)? {
        return Err(bad_input(format!("{name} is a masked array; drop or fill its masked rows")));
    }
    match py.import("numpy")?.call_method1("asarray", (object,)) {
        Err(error) if error.is_instance_of::<PyValueError>(py) => {
            Err(bad_input(format!("{name} is not an array of numbers: {}", error.value(py))))
        }
        array => Ok(array?.cast_into()?),
    }
}

/// The same array, if it holds `T` at addresses that Rust can read.
fn in_place<'py, T: numpy::Element>(
    array: &Bound<'py, PyUntypedArray>,
) -> Option<Bound<'py, PyArrayDyn<T>>> {
    let typed = array.cast::<PyArrayDyn<T>>().ok()?;
    let whole_steps = typed.strides().iter().all(|bytes| bytes % size_of::<T>() as isize == 0);
    (whole_steps && typed.data().is_aligned()).then(|| typed.clone())
}

/// A float64 copy. NumPy alone would also parse text, and drop imaginary parts.
fn to_doubles<'py>(
    name: &str,
    array: &Bound<'py, PyUntypedArray>,
) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    let refusal = |found| bad_input(format!("{name} must hold real numbers, but holds {found}"));
    match array.dtype().kind() {
        b'b' | b'i' | b'u' | b'f' => {}
        b'O' => {
            for element in array.getattr("flat")?.try_iter()? {
                let element = element?;
                if element.extract::<f64>().is_err() {
                    return Err(refusal(element.repr()?.to_string()));
                }
            }
        }
        b'S' | b'T' | b'U' => return Err(refusal("text".into())),
        _ => return Err(refusal(array.dtype().to_string())),
    }
    Ok(array.call_method1("astype", (dtype::<f64>(array.py()),))?.cast_into()?)
}

/// The first two axes. A missing axis has length 1, so a vector is a column.
fn view<'a, T: numpy::Element>(array: &'a Bound<'_, PyArrayDyn<T>>) -> MatRef<'a, T> {
    let length = |axis| array.shape().get(axis).copied().unwrap_or(1);
    let step = |axis| array.strides().get(axis).map_or(1, |bytes| bytes / size_of::<T>() as isize);
    // SAFETY: callers have checked that there is no third axis, so NumPy's shape and strides reach
    // only the array's elements. `Floats` holds aligned arrays of whole steps, and the borrow keeps
    // this one alive. As in NumPy's own routines, the user must not write to it during the call.
    unsafe { MatRef::from_raw_parts(array.data(), length(0), length(1), step(0), step(1)) }
}

/// As [`view`], of the axes after the first.
fn layers<'a, T: numpy::Element>(
    array: &'a Bound<'_, PyArrayDyn<T>>,
) -> impl Iterator<Item = MatRef<'a, T>> {
    let length = |axis| array.shape().get(axis).copied().unwrap_or(1);
    let step = |axis| array.strides().get(axis).map_or(1, |bytes| bytes / size_of::<T>() as isize);
    (0..length(0)).map(move |k| {
        let start = array.data().wrapping_offset(k as isize * step(0));
        // SAFETY: as in `view`, for an index within the first axis.
        unsafe { MatRef::from_raw_parts(start, length(1), length(2), step(1), step(2)) }
    })
}
