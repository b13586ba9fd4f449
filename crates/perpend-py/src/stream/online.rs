//! `perpend.Online`

use std::path::PathBuf;

use numpy::PyArray1;
use perpend::stream::{Estimate, Standing};
use perpend::{Memory, Threads};
use perpend_table::{Checkpoint, Stored};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyFloat, PyType};

use super::rows::{is_one_row, matrix, with_rows};
use super::shared::Shared;
use super::{Any, Keywords, read_options, read_rolling, to_python, warn_about};
use crate::error::{self, bad_input, exception};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::labels;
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
#[pyclass(frozen, module = "perpend")]
pub struct Online(Shared<Kept>);

struct Kept {
    /// They wait for the first rows, which show how many columns there are.
    options: Py<PyDict>,
    state: Option<Checkpoint>,
    threads: Threads<'static>,
}

type State<'py> = (Bound<'py, PyDict>, Option<Bound<'py, PyBytes>>);

fn read<'py>(given: Option<&Keywords<'py>>) -> PyResult<(Options<'py>, Memory)> {
    let options = read_options("Online", given, &["method"], &EXTRAS)?;
    let (rate, decay) = (options.extract("learning_rate")?, options.extract("decay")?);
    let method = options.run.settings.method.adjusted(|descent| {
        descent.learning_rate = rate.or(descent.learning_rate);
        descent.decay = decay.unwrap_or(descent.decay);
    });
    let rolling = read_rolling(options.extract("window")?, &options)?;
    let memory = Memory::new(method.map_err(exception)?, options.extract("forgetting")?, rolling);
    Ok((options, memory.map_err(exception)?))
}

impl Kept {
    fn new(
        py: Python<'_>,
        options: Option<&Keywords<'_>>,
        state: Option<Checkpoint>,
    ) -> PyResult<Self> {
        let threads = read(options)?.0.run.settings.threads;
        let options = options.map_or_else(|| Ok(PyDict::new(py)), |given| given.copy())?;
        Ok(Self { options: options.unbind(), state, threads })
    }

    /// A data frame with the columns of the first, in their order.
    fn in_order<'py>(&self, x: &Any<'py>) -> PyResult<Any<'py>> {
        labels::in_order(x, self.state.as_ref().and_then(Checkpoint::column_names).as_deref())
    }

    fn state(&self) -> PyResult<&Checkpoint> {
        self.state.as_ref().ok_or_else(|| bad_input("the online fit has no rows yet"))
    }

    fn fresh(&self, x: &Any<'_>, columns: usize) -> PyResult<perpend::Online> {
        let (mut options, memory) = read(Some(self.options.bind(x.py())))?;
        let specification =
            options.specification(columns, labels::names(x).as_deref()).map_err(exception)?;
        perpend::Online::new(columns, specification, memory).map_err(exception)
    }

    /// Runs `work` on the state. Only if that succeeds do the first rows fix the columns.
    fn change<R>(
        &mut self,
        x: &Any<'_>,
        columns: usize,
        work: impl FnOnce(&mut perpend::Online) -> PyResult<R>,
    ) -> PyResult<R> {
        if let Some(state) = &mut self.state {
            return work(&mut state.online);
        }
        let mut state = Checkpoint::from(self.fresh(x, columns)?);
        state.names = labels::names(x);
        work(&mut state.online).inspect(|_| self.state = Some(state))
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
        Kept::new(py, options, None).map(Shared::new).map(Self)
    }

    /// Takes in one row, as a vector and a number, or a batch, dense or sparse. A bad row or batch is
    /// refused whole, and leaves the state as it was.
    #[pyo3(signature = (X, y, weights=None))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn update<'py>(&self, X: &Any<'py>, y: &Any<'py>, weights: Option<&Any<'py>>) -> PyResult<()> {
        let (py, kept) = (X.py(), &mut *self.0.turn(X.py())?);
        let (x, threads) = (&kept.in_order(X)?, kept.threads);
        with_rows(x, y, weights, |rows| {
            kept.change(x, rows.x().shape().1, |online| {
                run(py, online.cost(rows.x()), threads, |threads| online.update(rows, threads))
            })
        })
    }

    /// As `update`, and returns the coefficients after each row, with its prediction from the
    /// rows before it.
    #[pyo3(signature = (X, y, weights=None))]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn track<'py>(
        &self,
        X: &Any<'py>,
        y: &Any<'py>,
        weights: Option<&Any<'py>>,
    ) -> PyResult<Any<'py>> {
        let (py, kept) = (X.py(), &mut *self.0.turn(X.py())?);
        let (x, threads) = (&kept.in_order(X)?, kept.threads);
        let trace = with_rows(x, y, weights, |rows| {
            kept.change(x, rows.x().shape().1, |online| {
                interruptible(py, threads, |threads| online.track(rows, threads))
            })
        })?;
        to_python(py, trace)
    }

    /// X b + b0 with the coefficients now: a number for one row, and an array for a batch.
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn predict<'py>(&self, X: &Any<'py>) -> PyResult<Any<'py>> {
        let (py, kept) = (X.py(), self.0.turn(X.py())?);
        let design = Design::new("X", &kept.in_order(X)?)?;
        let x = matrix(&design)?;
        let fresh = kept.state.is_none().then(|| kept.fresh(X, x.shape().1)).transpose()?;
        let online = fresh.as_ref().map_or_else(|| kept.state().map(|it| &it.online), Ok)?;
        let cost =
            online.cost_of_estimate().saturating_add(x.shape().0.saturating_mul(x.shape().1));
        let predictions = run(py, cost, kept.threads, |threads| online.predict(x, threads))?;
        Ok(match is_one_row(&design) {
            true => PyFloat::new(py, predictions[0]).into_any(),
            false => PyArray1::from_vec(py, predictions).into_any(),
        })
    }

    /// The fit now, with its certificate. Gradient steps have none, and give the status "stopped".
    fn solve(&self, py: Python<'_>) -> PyResult<Fit> {
        let kept = self.0.turn(py)?;
        let state = kept.state()?;
        let fit = Fit::from(interruptible(py, kept.threads, |threads| state.model(threads))?);
        error::warn_about(py, [&fit.model.fit]).map(|()| fit)
    }

    /// One coefficient for each column, without the intercept.
    #[getter]
    fn coef<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray1<f64>>> {
        Ok(PyArray1::from_slice(py, &self.0.turn(py)?.estimate(py)?.coef))
    }

    /// The intercept; 0 in a model without one.
    #[getter]
    fn intercept(&self, py: Python<'_>) -> PyResult<f64> {
        Ok(self.0.turn(py)?.estimate(py)?.intercept)
    }

    /// "solved", "too_few_rows", "dependent" or "unsolved"; for gradient steps, "approximate" or
    /// "diverged".
    #[getter]
    fn status(&self, py: Python<'_>) -> PyResult<&'static str> {
        let Kept { state: Some(Checkpoint { online, .. }), threads, .. } = &*self.0.turn(py)?
        else {
            return Ok(Standing::TooFewRows.name());
        };
        let estimate = run(py, online.cost_of_estimate(), *threads, |it| online.estimate(it));
        Ok(estimate?.standing.name())
    }

    /// The number of rows that it has been given.
    #[getter]
    fn rows(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.0.turn(py)?.state.as_ref().map_or(0, Stored::rows))
    }

    /// Writes a checkpoint atomically.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let kept = self.0.turn(py)?;
        let state = kept.state()?;
        py.detach(|| state.save(path)).map_err(exception)
    }

    /// Resumes from a file that `save` or `perpend online --checkpoint` wrote.
    #[classmethod]
    fn load(class: &Bound<'_, PyType>, path: PathBuf) -> PyResult<Self> {
        let state = class.py().detach(|| Checkpoint::load(path)).map_err(exception)?;
        Kept::new(class.py(), None, Some(state)).map(Shared::new).map(Self)
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<(Bound<'py, PyType>, (), State<'py>)> {
        let (py, kept) = (this.py(), this.get().0.turn(this.py())?);
        let bytes = kept.state.as_ref().map(Stored::to_bytes).transpose().map_err(exception)?;
        let state = (kept.options.bind(py).clone(), bytes.map(|it| PyBytes::new(py, &it)));
        Ok((this.get_type(), (), state))
    }

    fn __setstate__(&self, py: Python<'_>, state: State<'_>) -> PyResult<()> {
        let (options, bytes) = state;
        let state = bytes.map(|bytes| Checkpoint::from_bytes(bytes.as_bytes()));
        *self.0.turn(py)? = Kept::new(py, Some(&options), state.transpose().map_err(exception)?)?;
        Ok(())
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let columns = self.0.turn(py)?.state.as_ref().map_or(0, |state| state.online.columns());
        Ok(format!("<Online: {} × {columns}>", self.rows(py)?))
    }
}
