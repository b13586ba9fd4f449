//! Stacks of problems, and the gradients that `perpend.torch` needs.

use std::collections::HashMap;

use numpy::prelude::*;
use numpy::{PyArray1, PyReadwriteArray1, PyUntypedArray};
use perpend::{Input, Matrix, RowSlopes, Specification, Stack, Threads};
use perpend_table::Model;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::array::Array;
use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::job::{self, Needs};
use crate::objects::build;
use crate::options::{Options, Run};
use crate::placed::{Device, Held, Placed};
use crate::stream::specification;
use crate::tensor::Tensor;

type Any<'py> = Bound<'py, PyAny>;
type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// The arguments of a stack. An input with one axis more than usual differs between the problems.
struct Arguments<'py> {
    inputs: Vec<(Input, usize, Array<'py>)>,
    options: Options<'py>,
}

impl<'py> Arguments<'py> {
    /// `given` holds X and y too.
    fn new(given: &Bound<'py, PyDict>) -> PyResult<Self> {
        let (rest, mut inputs) = (given.copy()?, Vec::new());
        for (input, name, axes) in Input::ALL {
            let value = rest.call_method1("pop", (name, given.py().None()))?;
            if !value.is_none() {
                inputs.push((input, axes, Array::new(name, &value)?));
            }
        }
        let options = Options::new(Some(&rest), &[])?;
        if options.validation.is_some()
            || options.validation_size != 0.0
            || options.reading.is_some()
        {
            return Err(bad_input("a stack takes no validation rows, and no options for reading"));
        }
        Ok(Self { inputs, options })
    }

    fn is_stacked(&self) -> bool {
        self.inputs.iter().any(|(_, axes, array)| array.dimensions() > *axes)
    }

    /// Runs `work` outside the GIL.
    fn run<R: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Stack<'_>, &Specification, &Run, Threads<'_>) -> perpend::Result<R> + Send,
    ) -> PyResult<R> {
        let layers = self
            .inputs
            .iter()
            .map(|(input, axes, array)| Ok((*input, layers(*input, *axes, array)?)));
        let stack = Stack::new(layers.collect::<PyResult<Vec<_>>>()?).map_err(exception)?;
        let common = specification(&self.options, stack.columns(), None).map_err(exception)?;
        let run = &self.options.run;
        interruptible(py, run.settings.threads, |threads| work(&stack, &common, run, threads))
    }
}

fn layers<'a>(input: Input, axes: usize, array: &'a Array<'_>) -> PyResult<Vec<Matrix<'a>>> {
    match array.dimensions() {
        found if found == axes + 1 => Ok(array.layers()),
        found if found > axes => Err(bad_input(format!(
            "{} is {found}-dimensional, but has {axes} for one problem, or {} for one of each",
            Input::ALL[input as usize].1,
            axes + 1
        ))),
        _ if input == Input::X => Ok(vec![array.design()?]),
        // A vector is a single row of constraints.
        1 if axes == 2 => Ok(vec![array.matrix().transpose()]),
        _ => Ok(vec![array.matrix()]),
    }
}

/// Whether X has three axes. It costs an array nothing.
pub fn is_stack(x: &Any<'_>) -> bool {
    match x.cast::<PyUntypedArray>() {
        Ok(array) => array.ndim() == 3,
        Err(_) if x.is_instance_of::<PyList>() || x.is_instance_of::<PyTuple>() => x
            .get_item(0)
            .and_then(|problem| problem.get_item(0)?.get_item(0)?.extract::<f64>())
            .is_ok(),
        Err(_) => x.getattr("ndim").and_then(|axes| axes.eq(3)).unwrap_or(false),
    }
}

/// `perpend.solve` on a stack.
pub fn solve<'py>(
    x: &Any<'py>,
    y: &Any<'py>,
    options: Option<&Bound<'py, PyDict>>,
) -> PyResult<Any<'py>> {
    let py = x.py();
    let given = options.map_or_else(|| Ok(PyDict::new(py)), |options| options.copy())?;
    given.set_item("X", x).and_then(|()| given.set_item("y", y))?;
    let fits = Arguments::new(&given)?.run(py, |stack, common, run, threads| {
        let fits = run.watched(threads, |settings| stack.solve(common, settings))?.into_iter();
        let named = |(k, fit)| Fit::new(Model::new(fit), stack.constraints(k, common), false);
        Ok(Vec::from_iter(fits.enumerate().map(named)))
    })?;
    warn_about(py, fits.iter().map(|fit| &fit.model.fit))?;
    build!(py, "Fits", fits = fits)
}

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
    let fit = job::run(&x, &y, Options::new(Some(&rest), &[])?, Needs::default(), |job| {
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
        let (py, arguments) = (arguments.py(), Arguments::new(arguments)?);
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
