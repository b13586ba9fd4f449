//! Stacks of problems.

use numpy::PyUntypedArray;
use numpy::prelude::*;
use perpend::{Input, Matrix, Specification, Stack, Threads};
use perpend_table::Model;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyTuple};

use crate::array::Array;
use crate::error::{bad_input, exception, warn_about};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::objects::build;
use crate::options::{Options, Run};

type Any<'py> = Bound<'py, PyAny>;

/// The arguments of a stack. An input with one axis more than usual differs between the problems.
pub struct Arguments<'py> {
    inputs: Vec<(Input, usize, Array<'py>)>,
    options: Options<'py>,
}

impl<'py> Arguments<'py> {
    /// `given` holds X and y too.
    pub fn new(given: &Bound<'py, PyDict>) -> PyResult<Self> {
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

    pub fn is_stacked(&self) -> bool {
        self.inputs.iter().any(|(_, axes, array)| array.dimensions() > *axes)
    }

    /// Runs `work` outside the GIL.
    pub fn run<R: Send>(
        &mut self,
        py: Python<'_>,
        work: impl FnOnce(&Stack<'_>, &Specification, &Run, Threads<'_>) -> perpend::Result<R> + Send,
    ) -> PyResult<R> {
        let layers = self
            .inputs
            .iter()
            .map(|(input, axes, array)| Ok((*input, layers(*input, *axes, array)?)));
        let stack = Stack::new(layers.collect::<PyResult<Vec<_>>>()?).map_err(exception)?;
        let common = self.options.specification(stack.columns(), None).map_err(exception)?;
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
        let model = |fit| Model { standardize: Some(common.standardize), ..Model::new(fit) };
        Ok(Vec::from_iter(fits.map(|fit| Fit::unmarked(model(fit), false))))
    })?;
    warn_about(py, fits.iter().map(|fit| &fit.model.fit))?;
    build!(py, "Fits", fits = fits)
}
