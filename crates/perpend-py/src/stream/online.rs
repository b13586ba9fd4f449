//! `perpend.Online`

use std::path::PathBuf;

use numpy::PyArray1;
use perpend::{Estimate, Memory, Standing, Threads};
use perpend_table::{Checkpoint, Stored};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyType};

use super::rows::{is_one_row, matrix, with_rows};
use super::{Any, Keywords, read_options, read_rolling, specification, to_python, warn_about};
use crate::error::{self, bad_input, exception};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::options::Options;
use crate::sparse::Design;

const EXTRAS: [&str; 6] =
    ["forgetting", "window", "min_rows", "solve_dependent", "learning_rate", "decay"];

/// Work of so few multiplications keeps the GIL. It is over before another thread could take it.
const BRIEF: usize = 1 << 17;

/// Least squares on a stream of rows.
///
/// By default it is exact, at p² a row: `coef` is what `solve` gives when each row has multiplied
/// the weights of all earlier ones by `forgetting` (1). With `window`, it fits only the last rows.
///
/// method="sgd" takes one gradient step a row, at p a row, and needs no tuning. With a
/// `learning_rate`, and perhaps a `decay`, the step is the textbook one on the raw columns.
///
/// It also takes intercept=False, threads, and the penalties and constraints of `solve`.
#[pyclass(module = "perpend")]
pub struct Online {
    /// They wait for the first rows, which show how many columns there are.
    options: Py<PyDict>,
    state: Option<Checkpoint>,
    threads: Threads<'static>,
}

type State<'py> = (Bound<'py, PyDict>, Option<Bound<'py, PyBytes>>);

fn read<'py>(given: Option<&Keywords<'py>>) -> PyResult<(Options<'py>, Memory)> {
    let options = read_options(given, &["method"], &EXTRAS)?;
    let (rate, decay) = (options.extract("learning_rate")?, options.extract("decay")?);
    let method = options.run.settings.method.adjusted(|descent| {
        descent.learning_rate = rate.or(descent.learning_rate);
        descent.decay = decay.unwrap_or(descent.decay);
    });
    let rolling = read_rolling(options.extract("window")?, &options)?;
    let memory = Memory::new(method.map_err(exception)?, options.extract("forgetting")?, rolling);
    Ok((options, memory.map_err(exception)?))
}

impl Online {
    fn state(&self) -> PyResult<&Checkpoint> {
        self.state.as_ref().ok_or_else(|| bad_input("the online fit has no rows yet"))
    }

    fn fresh(&self, py: Python<'_>, columns: usize) -> PyResult<perpend::Online> {
        let (options, memory) = read(Some(self.options.bind(py)))?;
        let specification = specification(&options, columns).map_err(exception)?;
        perpend::Online::new(columns, specification, memory).map_err(exception)
    }

    /// Runs `work` on the state. Only if that succeeds do the first rows fix the columns.
    fn change<R>(
        &mut self,
        py: Python<'_>,
        columns: usize,
        work: impl FnOnce(&mut perpend::Online) -> PyResult<R>,
    ) -> PyResult<R> {
        if let Some(state) = &mut self.state {
            return work(&mut state.online);
        }
        let mut online = self.fresh(py, columns)?;
        work(&mut online).inspect(|_| self.state = Some(online.into()))
    }

    fn estimate(&self, py: Python<'_>) -> PyResult<&Estimate> {
        let online = &self.state()?.online;
        let estimate =
            run(py, online.cost_of_estimate(), self.threads, |threads| online.estimate(threads))?;
        warn_about(py, estimate.standing).map(|()| estimate)
    }
}

fn run<R: Send>(
    py: Python<'_>,
    cost: usize,
    threads: Threads<'static>,
    work: impl FnOnce(Threads<'_>) -> perpend::Result<R> + Send,
) -> PyResult<R> {
    if cost <= BRIEF { work(threads).map_err(exception) } else { interruptible(py, threads, work) }
}

#[pymethods]
impl Online {
    #[new]
    #[pyo3(signature = (**options))]
    fn new(py: Python<'_>, options: Option<&Keywords<'_>>) -> PyResult<Self> {
        let threads = read(options)?.0.run.settings.threads;
        let options = options.map_or_else(|| Ok(PyDict::new(py)), |given| given.copy())?;
        Ok(Self { options: options.unbind(), state: None, threads })
    }

    /// Takes in one row, as a vector and a number, or a batch, dense or sparse. A bad row or batch is
    /// refused whole, and leaves the state as it was.
    #[pyo3(signature = (X, y, weights=None))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn update<'py>(
        &mut self,
        X: &Any<'py>,
        y: &Any<'py>,
        weights: Option<&Any<'py>>,
    ) -> PyResult<()> {
        let (py, threads) = (X.py(), self.threads);
        with_rows(X, y, weights, |rows| {
            self.change(py, rows.x().shape().1, |online| {
                run(py, online.cost(rows.x()), threads, |threads| online.update(rows, threads))
            })
        })
    }

    /// As `update`, and returns the coefficients after each row, with its prediction from the
    /// rows before it.
    #[pyo3(signature = (X, y, weights=None))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn track<'py>(
        &mut self,
        X: &Any<'py>,
        y: &Any<'py>,
        weights: Option<&Any<'py>>,
    ) -> PyResult<Any<'py>> {
        let (py, threads) = (X.py(), self.threads);
        let trace = with_rows(X, y, weights, |rows| {
            self.change(py, rows.x().shape().1, |online| {
                interruptible(py, threads, |threads| online.track(rows, threads))
            })
        })?;
        to_python(py, trace)
    }

    /// X b + b0 with the coefficients now: a number for one row, and an array for a batch.
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn predict<'py>(&self, X: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, design) = (X.py(), Design::new("X", X)?);
        let x = matrix(&design)?;
        let fresh = self.state.is_none().then(|| self.fresh(py, x.shape().1)).transpose()?;
        let online = fresh.as_ref().map_or_else(|| self.state().map(|it| &it.online), Ok)?;
        let cost =
            online.cost_of_estimate().saturating_add(x.shape().0.saturating_mul(x.shape().1));
        let predictions = run(py, cost, self.threads, |threads| online.predict(x, threads))?;
        Ok(match is_one_row(&design) {
            true => PyFloat::new(py, predictions[0]).into_any(),
            false => PyArray1::from_vec(py, predictions).into_any(),
        })
    }

    /// The fit now, with its certificate. Gradient steps have none, and give the status "stopped".
    fn solve(&self, py: Python<'_>) -> PyResult<Fit> {
        let state = self.state()?;
        let fit = Fit::from(interruptible(py, self.threads, |threads| state.model(threads))?);
        error::warn_about(py, [&fit.model.fit]).map(|()| fit)
    }

    /// One coefficient for each column, without the intercept.
    #[getter]
    fn coef<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_slice(py, &self.estimate(py)?.coef))
    }

    /// The intercept; 0 in a model without one.
    #[getter]
    fn intercept(&self, py: Python<'_>) -> PyResult<f64> {
        Ok(self.estimate(py)?.intercept)
    }

    /// "solved", "too_few_rows", "dependent" or "unsolved"; for gradient steps, "approximate" or
    /// "diverged".
    #[getter]
    fn status(&self, py: Python<'_>) -> PyResult<&'static str> {
        let Some(Checkpoint { online, .. }) = &self.state else {
            return Ok(Standing::TooFewRows.name());
        };
        let estimate =
            run(py, online.cost_of_estimate(), self.threads, |threads| online.estimate(threads));
        Ok(estimate?.standing.name())
    }

    /// The number of rows that it has been given.
    #[getter]
    fn rows(&self) -> usize {
        self.state.as_ref().map_or(0, Stored::rows)
    }

    /// Writes a checkpoint atomically.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let state = self.state()?;
        py.detach(|| state.save(path)).map_err(exception)
    }

    /// Resumes from a file that `save` or `perpend online --checkpoint` wrote.
    #[classmethod]
    fn load(class: &Bound<'_, PyType>, path: PathBuf) -> PyResult<Self> {
        let state = class.py().detach(|| Checkpoint::load(path)).map_err(exception)?;
        Ok(Self { state: Some(state), ..Self::new(class.py(), None)? })
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (), State<'py>)> {
        let (py, online) = (this.py(), this.try_borrow()?);
        let bytes = online.state.as_ref().map(Stored::to_bytes).transpose().map_err(exception)?;
        Ok((
            this.get_type(),
            (),
            (online.options.bind(py).clone(), bytes.map(|it| PyBytes::new(py, &it))),
        ))
    }

    fn __setstate__(&mut self, state: State<'_>) -> PyResult<()> {
        let (options, bytes) = state;
        let state = bytes.map(|bytes| Checkpoint::from_bytes(bytes.as_bytes()));
        *self = Self {
            state: state.transpose().map_err(exception)?,
            ..Self::new(options.py(), Some(&options))?
        };
        Ok(())
    }

    fn __repr__(&self) -> String {
        let columns = self.state.as_ref().map_or(0, |state| state.online.columns());
        format!("<Online: {} × {columns}>", self.rows())
    }
}
