//! `perpend.Digest`

use std::io::Cursor;
use std::path::PathBuf;

use perpend::{Arrays, Data, Threads};
use perpend_table::{Input, Model, Regression, SavedDigest, Stored};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyString, PyType};

use super::rows::with_rows;
use super::shared::Shared;
use super::{Any, Keywords};
use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::labels;
use crate::options::{Options, stated};
use crate::source::Source;

/// A summary of any number of rows, whose size depends only on the columns. It gives the same fit
/// as the rows would, and `a + b` is the digest of the rows of both.
///
/// `Digest()` takes arrays. `Digest("y ~ .", weights="w")` takes tables, which may differ in the
/// levels of their categories.
#[pyclass(frozen, module = "perpend")]
pub struct Digest(Shared<Kept>);

#[derive(Clone)]
struct Kept {
    /// With the column of weights.
    formula: Option<(String, Option<String>)>,
    /// `None` until it has met rows.
    contents: Option<SavedDigest>,
    has_target_axis: bool,
}

type State<'py> = (Option<(String, Option<String>)>, Option<Bound<'py, PyBytes>>, bool);

impl Digest {
    /// As the input of a fit.
    pub fn input(&self, py: Python<'_>) -> PyResult<Input> {
        let bytes = self.0.turn(py)?.contents()?.to_bytes().map_err(exception)?;
        Ok(Input::bytes("the digest", Cursor::new(bytes)))
    }

    fn copy(&self, py: Python<'_>) -> PyResult<Kept> {
        Ok(self.0.turn(py)?.clone())
    }
}

impl From<Kept> for Digest {
    fn from(kept: Kept) -> Self {
        Self(Shared::new(kept))
    }
}

impl Kept {
    fn names(&self) -> Option<&[String]> {
        self.contents.as_ref()?.names.as_deref()
    }

    /// A failure changes nothing.
    fn merge(&mut self, py: Python<'_>, mut other: Self) -> PyResult<()> {
        let is_blank = |it: &Self| it.contents.is_none() && it.formula.is_none();
        let are_filled = self.contents.is_some() && other.contents.is_some();
        if !are_filled && !is_blank(self) && !is_blank(&other) && self.formula != other.formula {
            return Err(bad_input("the digests cannot merge: their formulas differ"));
        }
        if let Some(contents) = &other.contents {
            interruptible(py, Threads::default(), |threads| self.absorb(contents, threads))?;
        }
        self.formula = self.formula.take().or(other.formula.take());
        self.has_target_axis |= other.has_target_axis;
        Ok(())
    }

    fn contents(&self) -> PyResult<&SavedDigest> {
        self.contents.as_ref().ok_or_else(|| bad_input("the digest has no rows yet"))
    }

    fn absorb(&mut self, other: &SavedDigest, threads: Threads<'_>) -> perpend_table::Result<()> {
        match &mut self.contents {
            Some(contents) => contents.merge(other, threads)?,
            None => self.contents = Some(other.clone()),
        }
        Ok(())
    }

    fn update_with_arrays(&mut self, py: Python<'_>, rows: &Arrays<'_>) -> PyResult<()> {
        let contents = &mut self.contents;
        interruptible(py, Threads::default(), |threads| {
            if let Some(digest) = contents.as_mut().and_then(SavedDigest::array_digest_mut) {
                return digest.update_arrays(rows, threads);
            }
            let mut digest = perpend::Digest::new(rows.shape().columns, rows.shape().targets);
            digest.update_arrays(rows, threads).map(|()| *contents = Some(digest.into()))
        })
    }

    fn solve_arrays(&self, py: Python<'_>, options: Option<&Keywords<'_>>) -> PyResult<Fit> {
        let mut options = Options::new(options, &[])?;
        options.refuse_grid()?;
        let needs_rows = options.weights.is_some()
            || options.validation.is_some()
            || options.validation_size != 0.0
            || options.reading.is_some()
            || options.run.settings.method.needs_rows();
        if needs_rows {
            return Err(bad_input(
                "a digest holds no rows, so its solve takes no weights, validation rows, batches \
                 or options for reading",
            ));
        }
        let digest = self.contents()?.data();
        let columns = options.column_names.take().or_else(|| self.names().map(Vec::from));
        let specification = options.specification(digest.columns(), columns.as_deref());
        let (specification, run) = (specification.map_err(exception)?, &options.run);
        let fit = interruptible(py, run.settings.threads, |threads| {
            run.watched(threads, |settings| specification.problem(digest).solve_with(settings))
        })?;
        warn_about(py, [&fit])?;
        let model =
            Model { columns, standardize: Some(specification.standardize), ..Model::new(fit) };
        Ok(Fit::unmarked(model, self.has_target_axis))
    }
}

#[pymethods]
impl Digest {
    #[new]
    #[pyo3(signature = (formula=None, *, weights=None))]
    fn new(formula: Option<String>, weights: Option<String>) -> PyResult<Self> {
        formula.as_deref().map(Regression::new).transpose().map_err(exception)?;
        if formula.is_none() && weights.is_some() {
            return Err(bad_input(
                "weights names a column, and needs a formula; give those of arrays to update",
            ));
        }
        let formula = formula.map(|text| (text, weights));
        Ok(Kept { formula, contents: None, has_target_axis: false }.into())
    }

    /// Takes in the arrays X and y or, with a formula, a table as `fit` reads it. A bad batch
    /// leaves the digest as it was.
    #[pyo3(signature = (X, y=None, weights=None, **reading))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn update<'py>(
        &self,
        X: &Any<'py>,
        y: Option<&Any<'py>>,
        weights: Option<&Any<'py>>,
        reading: Option<&Keywords<'py>>,
    ) -> PyResult<()> {
        let kept = &mut *self.0.turn(X.py())?;
        match (kept.formula.clone(), y, weights, stated(reading).next()) {
            (None, Some(y), _, None) => {
                let x = &labels::in_order(X, kept.names())?;
                with_rows(x, y, weights, |rows| kept.update_with_arrays(X.py(), &rows))?;
                for contents in kept.contents.iter_mut().filter(|it| it.names.is_none()) {
                    contents.names = labels::names(x);
                }
                kept.has_target_axis |=
                    y.getattr("ndim").is_ok_and(|count| count.eq(2).unwrap_or(false));
                Ok(())
            }
            (Some((formula, weights)), None, None, _) => {
                let source = Source::new(X, reading)?;
                interruptible(X.py(), Threads::default(), |threads| {
                    let new = SavedDigest::of_table(
                        &formula,
                        weights.as_deref(),
                        source.open()?,
                        threads,
                    )?;
                    kept.absorb(&new, threads)
                })
            }
            (None, ..) => Err(bad_input("a digest without a formula takes X, y and weights")),
            (Some(_), ..) => Err(bad_input("a digest with a formula takes a table alone")),
        }
    }

    /// Takes in the rows behind another digest.
    fn merge(&self, py: Python<'_>, other: &Self) -> PyResult<()> {
        let other = other.copy(py)?;
        self.0.turn(py)?.merge(py, other)
    }

    fn __add__(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        let mut sum = self.copy(py)?;
        sum.merge(py, other.copy(py)?).map(|()| sum.into())
    }

    /// Lets `sum` start from 0.
    fn __radd__<'py>(&self, zero: &Bound<'py, PyInt>) -> PyResult<Any<'py>> {
        let py = zero.py();
        if zero.is_truthy()? {
            return Ok(py.NotImplemented().into_bound(py));
        }
        Ok(Bound::new(py, Self::from(self.copy(py)?))?.into_any())
    }

    /// Fits the rows, with the options of `perpend.solve` or, with a formula, of `perpend.fit`.
    #[pyo3(signature = (**options))]
    fn solve<'py>(this: &Bound<'py, Self>, options: Option<&Keywords<'py>>) -> PyResult<Fit> {
        let (py, digest) = (this.py(), this.get().copy(this.py())?);
        match &digest.formula {
            Some((formula, _)) => crate::functions::fit(&PyString::new(py, formula), this, options),
            None => digest.solve_arrays(py, options),
        }
    }

    /// The number of rows behind it: those that are complete and of positive weight.
    #[getter]
    fn rows(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.0.turn(py)?.contents.as_ref().map_or(0, Stored::rows))
    }

    /// None for a digest of arrays.
    #[getter]
    fn formula(&self, py: Python<'_>) -> PyResult<Option<String>> {
        Ok(self.0.turn(py)?.formula.as_ref().map(|(text, _)| text.clone()))
    }

    /// Writes the digest atomically. With a formula, `perpend fit` takes the file as a table.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let kept = self.0.turn(py)?;
        let contents = kept.contents()?;
        py.detach(|| contents.save(path)).map_err(exception)
    }

    /// Reads a file that `save` or `perpend digest` wrote.
    #[classmethod]
    fn load(class: &Bound<'_, PyType>, path: PathBuf) -> PyResult<Self> {
        let contents = class.py().detach(|| SavedDigest::load(path)).map_err(exception)?;
        let formula =
            contents.formula().map(|(text, weights)| (text.into(), weights.map(Into::into)));
        Ok(Kept { formula, contents: Some(contents), has_target_axis: false }.into())
    }

    fn __getstate__<'py>(&self, py: Python<'py>) -> PyResult<State<'py>> {
        let Kept { formula, contents, has_target_axis } = &*self.0.turn(py)?;
        let bytes = contents.as_ref().map(Stored::to_bytes).transpose().map_err(exception)?;
        Ok((formula.clone(), bytes.map(|bytes| PyBytes::new(py, &bytes)), *has_target_axis))
    }

    fn __setstate__(&self, py: Python<'_>, state: State<'_>) -> PyResult<()> {
        let (formula, bytes, has_target_axis) = state;
        let contents = bytes.map(|bytes| SavedDigest::from_bytes(bytes.as_bytes()));
        let contents = contents.transpose().map_err(exception)?;
        *self.0.turn(py)? = Kept { formula, contents, has_target_axis };
        Ok(())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (), State<'py>)> {
        Ok((this.get_type(), (), this.get().__getstate__(this.py())?))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let formula = self.formula(py)?.map(|text| format!("{text}, ")).unwrap_or_default();
        let columns = self.0.turn(py)?.contents.as_ref().map_or(0, |it| it.data().columns());
        Ok(format!("<Digest: {formula}{} × {columns}>", self.rows(py)?))
    }
}
