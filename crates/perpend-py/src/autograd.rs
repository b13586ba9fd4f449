//! The solutions and gradients that `perpend.torch` needs.

use std::collections::HashMap;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadwriteArray1};
use perpend::backend::RowSlopes;
use perpend::{Input, Threads};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::Array;
use crate::error::{bad_input, exception, warn_about};
use crate::interrupt::interruptible;
use crate::job::{self, Needs};
use crate::options::Options;
use crate::placed::{Device, Held, Placed};
use crate::stack::Arguments;
use crate::tensor::Tensor;

type Any<'py> = Bound<'py, PyAny>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;

fn is_single_on_gpu(arguments: &Bound<'_, PyDict>) -> PyResult<bool> {
    if Tensor::locate(&arguments.as_any().get_item("X")?)?.is_none() {
        return Ok(false);
    }
    let count_axes = arguments.py().import("numpy")?.getattr("ndim")?;
    Input::ALL.into_iter().try_fold(true, |is_single, (_, name, axes)| {
        Ok(is_single && count_axes.call1((arguments.get_item(name)?,))?.le(axes)?)
    })
}

fn solve_on_gpu<'py>(arguments: &Bound<'py, PyDict>) -> PyResult<Any<'py>> {
    let (py, rest) = (arguments.py(), arguments.copy()?);
    let (x, y) = (rest.call_method1("pop", ("X",))?, rest.call_method1("pop", ("y",))?);
    let fit = job::run(&x, &y, &mut Options::new(Some(&rest), &[])?, Needs::default(), |job| {
        job.problem.check_differentiable()?;
        Ok(job.problem.solve_with(&job.settings)?)
    })?;
    warn_about(py, [&fit])?;
    Ok(PyArray1::from_iter(py, fit.coef.iter().copied().chain([fit.intercept()])).into_any())
}

/// The passes of `perpend.torch`. A point holds the coefficients, and then the intercept.
#[pyclass(frozen, module = "perpend._native")]
pub struct Autograd;

#[pymethods]
impl Autograd {
    /// The solution: one point or, if any input has an axis of problems, a row for each.
    #[staticmethod]
    fn solve<'py>(arguments: &Bound<'py, PyDict>) -> PyResult<Any<'py>> {
        if is_single_on_gpu(arguments)? {
            return solve_on_gpu(arguments);
        }
        let (py, mut arguments) = (arguments.py(), Arguments::new(arguments)?);
        let keep = |fit: perpend::Fit| {
            let point = [&fit.coef[..], &[fit.intercept()]].concat();
            (point, fit.status.is_failure().then(|| Box::new(fit)))
        };
        let found = arguments.run(py, |stack, common, run, threads| {
            stack.check_differentiable(common)?;
            stack.solve_keeping(common, &run.settings(threads), keep)
        })?;
        warn_about(py, found.iter().filter_map(|(_, unsolved)| unsolved.as_deref()))?;
        let points = PyArray1::from_iter(py, found.iter().flat_map(|it| &it.0).copied());
        match arguments.is_stacked() {
            true => Ok(points.reshape([found.len(), found[0].0.len()])?.into_any()),
            false => Ok(points.into_any()),
        }
    }

    /// From the slopes in the solution, writes those in the `wanted` arguments, flat.
    #[staticmethod]
    fn pull_back<'py>(
        arguments: &Bound<'py, PyDict>,
        solution: &Any<'py>,
        upstream: &Any<'py>,
        mut wanted: HashMap<String, PyReadwriteArray1<'py, f64>>,
    ) -> PyResult<()> {
        let mut outputs = Vec::new();
        for (name, slopes) in &mut wanted {
            let input = Input::ALL.into_iter().find(|it| it.1 == name).map(|it| it.0);
            let input =
                input.ok_or_else(|| bad_input(format!("there is no gradient for {name}")))?;
            outputs.push((input, slopes.as_slice_mut()?));
        }
        let solution = Array::new("solution", solution)?.vector()?;
        let upstream = Array::new("upstream", upstream)?.vector()?;
        Arguments::new(arguments)?.run(arguments.py(), |stack, common, _, threads| {
            stack.pull_back(common, &solution, &upstream, outputs, threads)
        })
    }

    /// The loss at a point, its slopes there, and those in X, y and the weights that are `wanted`.
    #[staticmethod]
    #[expect(non_snake_case, reason = "this is the Python signature")]
    fn loss<'py>(
        point: &Any<'py>,
        X: &Any<'py>,
        y: &Any<'py>,
        weights: Option<&Any<'py>>,
        wanted: [bool; 3],
        threads: usize,
    ) -> PyResult<(f64, Vector<'py>, [Option<Vector<'py>>; 3])> {
        let (py, point) = (X.py(), Array::new("coef", point)?.vector()?);
        // Slopes in the rows are worked out on the CPU.
        let device = if wanted.contains(&true) { Device::Cpu } else { Device::Unnamed };
        let placed = Placed::new(X, y, weights, &device)?;
        let (rows, threads) = (placed.held(py)?, Threads::new(threads).map_err(exception)?);
        let (height, width) = if let Held::Cpu(rows) = &rows { rows.x().shape() } else { (0, 0) };
        let rows = rows.data();
        let mut sums = [0, 1, 2]
            .map(|k| wanted[k].then(|| vec![0.0; if k == 0 { height * width } else { height }]));
        let loss = interruptible(py, threads, |threads| {
            let (loss, [x, y, weights]) =
                (rows.loss(&point, threads)?, sums.each_mut().map(Option::as_deref_mut));
            if wanted.contains(&true) {
                rows.add_loss_slopes(&point, RowSlopes { x, y, weights }, threads)?;
            }
            Ok::<_, perpend::Error>(loss)
        })?;
        Ok((
            loss.value,
            loss.slopes.into_pyarray(py),
            sums.map(|sum| sum.map(|it| it.into_pyarray(py))),
        ))
    }
}
