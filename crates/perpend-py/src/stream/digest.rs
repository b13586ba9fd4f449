//! `perpend.Digest`

use std::io::Cursor;
use std::path::PathBuf;

use perpend::{Arrays, Data, Threads};
use perpend_table::{Input, Model, Regression, SavedDigest, Stored};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyInt, PyString, PyType};

use super::rows::with_rows;
use super::{Any, Keywords, specification};
use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::options::Options;
use crate::source::Source;

/// A summary of any number of rows, whose size depends only on the columns. It gives the same fit
/// as the rows would, and `a + b` is the digest of the rows of both.
///
/// `Digest()` takes arrays. `Digest("y ~ .", weights="w")` takes tables, which may differ in the
/// levels of their categories.
#[pyclass(module = "perpend")]
#[derive(Clone)]
pub struct Digest {
    /// With the column of weights.
    formula: Option<(String, Option<String>)>,
    /// `None` until it has met rows.
    contents: Option<SavedDigest>,
    has_target_axis: bool,
}

type State<'py> = (Option<(String, Option<String>)>, Option<Bound<'py, PyBytes>>, bool);

impl Digest {
    /// As the input of a fit.
    pub fn input(&self) -> PyResult<Input> {
        Ok(Input::bytes("the digest", Cursor::new(self.contents()?.to_bytes().map_err(exception)?)))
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
            if let Some(digest) = contents.as_mut().and_then(SavedDigest::of_arrays) {
                return digest.update_arrays(rows, threads);
            }
            let mut digest = perpend::Digest::new(rows.shape().columns, rows.shape().targets);
            digest.update_arrays(rows, threads).map(|()| *contents = Some(digest.into()))
        })
    }

    fn solve_arrays(&self, py: Python<'_>, options: Option<&Keywords<'_>>) -> PyResult<Fit> {
        let options = Options::new(options, &[])?;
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
        let (specification, run) =
            (specification(&options, digest.columns()).map_err(exception)?, &options.run);
        let fit = interruptible(py, run.settings.threads, |threads| {
            run.watched(threads, |settings| specification.problem(digest).solve_with(settings))
        })?;
        warn_about(py, [&fit])?;
        Ok(Fit::new(Model::new(fit), specification.constraints, self.has_target_axis))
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
        Ok(Self {
            formula: formula.map(|text| (text, weights)),
            contents: None,
            has_target_axis: false,
        })
    }

    /// Takes in the arrays X and y or, with a formula, a table as `fit` reads it. A bad batch
    /// leaves the digest as it was.
    #[pyo3(signature = (X, y=None, weights=None, **reading))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn update<'py>(
        &mut self,
        X: &Any<'py>,
        y: Option<&Any<'py>>,
        weights: Option<&Any<'py>>,
        reading: Option<&Keywords<'py>>,
    ) -> PyResult<()> {
        match (self.formula.clone(), y, weights, reading) {
            (None, Some(y), _, None) => {
                with_rows(X, y, weights, |rows| self.update_with_arrays(X.py(), &rows))?;
                self.has_target_axis |=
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
                    self.absorb(&new, threads)
                })
            }
            (None, ..) => Err(bad_input("a digest without a formula takes X, y and weights")),
            (Some(_), ..) => Err(bad_input("a digest with a formula takes a table alone")),
        }
    }

    /// Takes in the rows behind another digest.
    fn merge(this: &Bound<'_, Self>, other: &Bound<'_, Self>) -> PyResult<()> {
        let merged = this.try_borrow()?.__add__(this.py(), &*other.try_borrow()?)?;
        *this.try_borrow_mut()? = merged;
        Ok(())
    }

    fn __add__(&self, py: Python<'_>, other: &Self) -> PyResult<Self> {
        let (mut sum, other) =
            if self.contents.is_some() { (self.clone(), other) } else { (other.clone(), self) };
        match &other.contents {
            Some(contents) => {
                interruptible(py, Threads::default(), |threads| sum.absorb(contents, threads))?
            }
            None if other.formula.is_none() || other.formula == sum.formula => {}
            None if sum.contents.is_none() && sum.formula.is_none() => sum = other.clone(),
            None => return Err(bad_input("the digests cannot merge: their formulas differ")),
        }
        sum.has_target_axis |= other.has_target_axis;
        Ok(sum)
    }

    /// Lets `sum` start from 0.
    fn __radd__<'py>(&self, zero: &Bound<'py, PyInt>) -> PyResult<Any<'py>> {
        let py = zero.py();
        if zero.is_truthy()? {
            return Ok(py.NotImplemented().into_bound(py));
        }
        Ok(Bound::new(py, self.clone())?.into_any())
    }

    /// Fits the rows, with the options of `perpend.solve` or, with a formula, of `perpend.fit`.
    #[pyo3(signature = (**options))]
    fn solve<'py>(this: &Bound<'py, Self>, options: Option<&Keywords<'py>>) -> PyResult<Fit> {
        let (py, digest) = (this.py(), this.try_borrow()?);
        match &digest.formula {
            Some((formula, _)) => crate::functions::fit(&PyString::new(py, formula), this, options),
            None => digest.solve_arrays(py, options),
        }
    }

    /// The number of rows behind it: those that are complete and of positive weight.
    #[getter]
    fn rows(&self) -> usize {
        self.contents.as_ref().map_or(0, Stored::rows)
    }

    /// None for a digest of arrays.
    #[getter]
    fn formula(&self) -> Option<&str> {
        self.formula.as_ref().map(|(text, _)| &**text)
    }

    /// Writes the digest atomically. With a formula, `perpend fit` takes the file as a table.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let contents = self.contents()?;
        py.detach(|| contents.save(path)).map_err(exception)
    }

    /// Reads a file that `save` or `perpend digest` wrote.
    #[classmethod]
    fn load(class: &Bound<'_, PyType>, path: PathBuf) -> PyResult<Self> {
        let contents = class.py().detach(|| SavedDigest::load(path)).map_err(exception)?;
        let formula =
            contents.formula().map(|(text, weights)| (text.into(), weights.map(Into::into)));
        Ok(Self { formula, contents: Some(contents), has_target_axis: false })
    }

    fn __getstate__<'py>(&self, py: Python<'py>) -> PyResult<State<'py>> {
        let bytes = self.contents.as_ref().map(Stored::to_bytes).transpose().map_err(exception)?;
        Ok((
            self.formula.clone(),
            bytes.map(|bytes| PyBytes::new(py, &bytes)),
            self.has_target_axis,
        ))
    }

    fn __setstate__(&mut self, state: State<'_>) -> PyResult<()> {
        let (formula, bytes, has_target_axis) = state;
        let contents = bytes.map(|bytes| SavedDigest::from_bytes(bytes.as_bytes()));
        *self =
            Self { formula, contents: contents.transpose().map_err(exception)?, has_target_axis };
        Ok(())
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (), State<'py>)> {
        Ok((this.get_type(), (), this.try_borrow()?.__getstate__(this.py())?))
    }

    fn __repr__(&self) -> String {
        let formula = self.formula().map(|text| format!("{text}, ")).unwrap_or_default();
        let columns = self.contents.as_ref().map_or(0, |it| it.data().columns());
        format!("<Digest: {formula}{} × {columns}>", self.rows())
    }
}
