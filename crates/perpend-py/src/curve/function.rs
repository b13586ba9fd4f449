//! A curve whose model is a Python function: `function(x, *parameters)`.

use perpend::{Curve, Settings};
use perpend_table::{Model, Parameters};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::{Any, parameters};
use crate::array::{Array, optional_vector};
use crate::error::{bad_input, exception};
use crate::options::Options;

/// It keeps the GIL, since nearly all of its time is the function's.
pub fn fit<'py>(
    function: &Any<'py>,
    x: &Any<'py>,
    y: &Any<'py>,
    options: &Options<'py>,
) -> PyResult<Model> {
    if options.reading.is_some() {
        return Err(bad_input("the options for reading apply to tables, not to a function"));
    }
    let arguments = Arguments::of(function)?;
    let mut parameters = parameters(options, |count| Ok(arguments.names_for(count)))?;
    let jacobian = options.extra("jacobian");
    if jacobian.is_some_and(|jacobian| !jacobian.is_callable()) {
        return Err(bad_input("jacobian must be a function"));
    }
    let (x, y) = (&inputs(x)?, Array::new("y", y)?.vector()?);
    let weights = optional_vector("weights", options.weights.as_ref())?;
    arguments.order(&mut parameters)?;

    let values = |point: &[f64], out: &mut [f64]| {
        let copy = |result| Array::new("the function's result", &result)?.copy_to(out);
        call(function, x, point).and_then(copy).map_err(perpend::Error::caller)
    };
    let slopes = |point: &[f64], out: &mut [f64]| {
        let copy = |result| copy_jacobian(&Array::new("the Jacobian", &result)?, point.len(), out);
        let called = jacobian.map(|jacobian| call(jacobian, x, point).and_then(copy));
        called.transpose().map(drop).map_err(perpend::Error::caller)
    };
    let curve = Curve::of_function(&values, jacobian.map(|_| &slopes as _), &y);
    let fit =
        |settings: &Settings<'_>| parameters.fit(curve.weighted(weights.as_deref()), settings);
    options.run.watched(options.run.settings.threads, fit).map_err(exception)
}

/// The values of a fitted function at `x`.
pub fn predict<'py>(function: &Any<'py>, x: &Any<'py>, point: &[f64]) -> PyResult<Vec<f64>> {
    Array::new("the function's result", &call(function, &inputs(x)?, point)?)?.flat()
}

/// The centred R² of some predictions.
pub fn score(predictions: &Any<'_>, y: &Any<'_>, weights: Option<&Any<'_>>) -> PyResult<f64> {
    let (predictions, y) = (Array::new("X", predictions)?.vector()?, Array::new("y", y)?.vector()?);
    perpend::curve::curve_r2(&predictions, &y, optional_vector("weights", weights)?.as_deref())
        .map_err(exception)
}

/// A list, a tuple or an array of numbers as float64, and anything else as it is.
fn inputs<'py>(x: &Any<'py>) -> PyResult<Any<'py>> {
    let is_listed = x.is_instance_of::<PyList>() || x.is_instance_of::<PyTuple>();
    if !is_listed && !x.is_exact_instance_of::<numpy::PyUntypedArray>() {
        return Ok(x.clone());
    }
    let numpy = x.py().import("numpy")?;
    let converted = Array::new("x", x).and_then(|_| numpy.call_method1("asarray", (x, "float64")));
    Ok(converted.unwrap_or_else(|_| x.clone()))
}

/// The parameters are NumPy's floats, which give infinity or NaN where Python's would raise.
fn call<'py>(function: &Any<'py>, x: &Any<'py>, point: &[f64]) -> PyResult<Any<'py>> {
    let point = numpy::PyArray1::from_slice(x.py(), point);
    let arguments = std::iter::once(Ok(x.clone())).chain(point.try_iter()?);
    function.call1(PyTuple::new(x.py(), arguments.collect::<PyResult<Vec<_>>>()?)?)
}

fn copy_jacobian(given: &Array<'_>, parameters: usize, out: &mut [f64]) -> PyResult<()> {
    let (matrix, rows) = (given.targets()?, out.len() / parameters);
    if (matrix.rows(), matrix.columns()) != (rows, parameters) {
        let shape = given.shape();
        let wanted = "a row for each value, and a column for each parameter";
        return Err(bad_input(format!(
            "the Jacobian has the shape {shape:?}; it needs [{rows}, {parameters}]: {wanted}"
        )));
    }
    matrix.copy_to(perpend::faer::MatMut::from_column_major_slice_mut(out, rows, parameters));
    Ok(())
}

/// A function's positional arguments after x.
#[derive(Default)]
struct Arguments {
    names: Vec<String>,
    /// How many have no default.
    required: usize,
}

impl Arguments {
    fn of(function: &Any<'_>) -> PyResult<Self> {
        let (inspect, mut found) = (function.py().import("inspect")?, Self::default());
        let Ok(signature) = inspect.call_method1("signature", (function,)) else {
            return Ok(found);
        };
        for argument in signature.getattr("parameters")?.call_method0("values")?.try_iter()?.skip(1)
        {
            let argument = argument?;
            if argument.getattr("kind")?.le(argument.getattr("POSITIONAL_OR_KEYWORD")?)? {
                found.names.push(argument.getattr("name")?.extract()?);
                found.required +=
                    usize::from(argument.getattr("default")?.is(argument.getattr("empty")?));
            }
        }
        Ok(found)
    }

    /// Names for a start that is a list. Those that `*args` takes are b1, b2 and so on.
    fn names_for(&self, count: usize) -> Vec<String> {
        let name = |j: usize| self.names.get(j).cloned().unwrap_or_else(|| format!("b{}", j + 1));
        (0..count).map(name).collect()
    }

    /// Puts the parameters in the order in which the function takes them, and names one that is absent.
    fn order(&self, parameters: &mut Parameters) -> PyResult<()> {
        for (name, value) in &parameters.fixed {
            let is_new = parameters.start.iter().all(|start| start.0 != *name);
            parameters.start.extend(value.filter(|_| is_new).map(|value| (name.clone(), value)));
        }
        let place =
            |name: &String| self.names.iter().position(|it| it == name).unwrap_or(usize::MAX);
        parameters.start.sort_by_key(|start| place(&start.0));
        let given = parameters.names();
        let mut wanted = self.names.iter().take(self.required.max(given.len()));
        wanted.find(|name| !given.contains(name.as_str())).map_or(Ok(()), |name| {
            Err(bad_input(format!("there is no start for the function's parameter `{name}`")))
        })
    }
}
