//! The package's own dataclasses: sets and methods in, results out.

use std::collections::HashMap;

use numpy::PyArray1;
use numpy::prelude::*;
use perpend::set::Projection;
use perpend::{Constraint, GradientDescent, Limits, Method, Price, Set};
use perpend_table::Requirement;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::array::Array;
use crate::error::{bad_input, exception};
use crate::labels::{aligned, labels, row_labels};
use crate::options::{extract, limits};

/// Makes an instance of one of the package's classes: `build!(py, "Path", l1 = a, l2 = b)`.
macro_rules! build {
    ($py:expr, $class:literal $(, $field:ident = $value:expr)* $(,)?) => {{
        let fields = pyo3::types::PyDict::new($py);
        $(fields.set_item(stringify!($field), $value)?;)*
        $crate::objects::instance($class, &fields)
    }};
}
pub(crate) use build;

pub fn instance<'py>(class: &str, fields: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
    fields.py().import("perpend")?.getattr(class)?.call((), Some(fields))
}

fn is_a(object: &Bound<'_, PyAny>, class: &str) -> PyResult<bool> {
    object.is_instance(&object.py().import("perpend")?.getattr(class)?)
}

fn field<'py, T: FromPyObjectOwned<'py>>(object: &Bound<'py, PyAny>, name: &str) -> PyResult<T> {
    extract(name, &object.getattr(name)?)
}

/// A name, a `GradientDescent` or a `PrincipalComponents`.
pub fn method(object: &Bound<'_, PyAny>) -> PyResult<Method> {
    if let Ok(name) = object.extract::<&str>() {
        return name.parse().map_err(exception);
    }
    if is_a(object, "PrincipalComponents")? {
        return field(object, "components").map(Method::Components);
    }
    if !is_a(object, "GradientDescent")? {
        return Err(bad_input(format!(
            "method is {object:?}; it must be a name or a GradientDescent"
        )));
    }
    let (direction, step): (Option<String>, Option<String>) =
        (field(object, "direction")?, field(object, "step")?);
    let descent = GradientDescent {
        learning_rate: field(object, "learning_rate")?,
        batch_size: field(object, "batch_size")?,
        direction: direction.map(|name| name.parse()).transpose().map_err(exception)?,
        momentum: field(object, "momentum")?,
        beta2: field(object, "beta2")?,
        epsilon: field(object, "epsilon")?,
        step: step.map(|name| name.parse()).transpose().map_err(exception)?,
        decay: field(object, "decay")?,
        clip: field(object, "clip")?,
        shuffle: field(object, "shuffle")?,
        scale: field(object, "scale")?,
        average: field(object, "average")?,
        variance_reduction: field(object, "variance_reduction")?,
    };
    descent.check().map(|()| descent.into()).map_err(exception)
}

/// One of the sets, or a function that projects.
pub fn set(object: &Bound<'_, PyAny>) -> PyResult<Set> {
    if !is_a(object, "ConvexSet")? {
        let refusal =
            format!("constraint {object:?} is neither text, such as \"* >= 0\", nor a set");
        return if object.is_callable() { Ok(custom(object)) } else { Err(bad_input(refusal)) };
    }
    let array = |name: &'static str| Array::new(name, &object.getattr(name)?);
    let set = match &*field::<String>(object, "_kind")? {
        "Box" => {
            let (lower, upper) = sides(object)?;
            Set::Box { lower: limits("lower", &lower)?, upper: limits("upper", &upper)? }
        }
        "Simplex" => Set::Simplex { total: field(object, "total")?, cap: field(object, "cap")? },
        "L1Ball" => Set::L1Ball { radius: field(object, "radius")? },
        "L2Ball" => Set::L2Ball { radius: field(object, "radius")? },
        "Affine" => {
            let totals = aligned(&object.getattr("b")?, row_labels(&object.getattr("A")?))?;
            Set::Affine { rows: array("A")?.rows()?, totals: Array::new("b", &totals)?.flat()? }
        }
        "HalfSpace" => Set::HalfSpace { normal: array("a")?.vector()?, limit: field(object, "b")? },
        "Monotone" => Set::Monotone { increasing: field(object, "increasing")? },
        "Psd" => Set::Psd,
        _ => custom(&object.getattr("function")?),
    };
    set.check().map(|()| set).map_err(exception)
}

/// The lower bounds of a box, and the upper ones in their order.
fn sides<'py>(item: &Bound<'py, PyAny>) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    let lower = item.getattr("lower")?;
    aligned(&item.getattr("upper")?, labels(&lower)).map(|upper| (lower, upper))
}

fn custom(function: &Bound<'_, PyAny>) -> Set {
    let function = function.clone().unbind();
    Set::Custom(Projection::new(move |point| {
        let call = |py: Python<'_>| {
            let result = function.bind(py).call1((PyArray1::from_slice(py, point),))?;
            Array::new("the projection's result", &result)?.copy_to(point)
        };
        Python::attach(call).map_err(perpend::Error::caller)
    }))
}

/// The entries of `constraints`. A lone text or set is one of them.
pub fn requirements(object: &Bound<'_, PyAny>) -> PyResult<Vec<Requirement>> {
    let items = match object.try_iter() {
        Ok(items) if !object.is_instance_of::<PyString>() => items.collect::<PyResult<_>>()?,
        _ => Vec::from_iter((!object.is_none()).then(|| object.clone())),
    };
    let mut seen = HashMap::new();
    items.iter().map(|item| requirement(item, &mut seen)).collect()
}

/// A set is labelled by its class, and a second of that class by a number too.
fn requirement(item: &Bound<'_, PyAny>, seen: &mut HashMap<&str, usize>) -> PyResult<Requirement> {
    if let Ok(text) = item.extract::<&str>() {
        return Requirement::parse(text).map_err(exception);
    }
    if is_a(item, "Soft")? {
        let price = if field(item, "squared")? { Price::Squared } else { Price::Linear };
        return Ok(
            requirement(&item.getattr("constraint")?, seen)?.soft(price(field(item, "price")?))
        );
    }
    let (set, on) = (set(item)?, item.getattr_opt("on")?.filter(|on| !on.is_none()));
    let count = *seen.entry(set.name()).and_modify(|count| *count += 1).or_insert(1);
    let label = if count == 1 { set.name().to_owned() } else { format!("{} {count}", set.name()) };
    let labels = set_labels(item, &set)?;
    let Some(on) = on else {
        return Ok(match labels {
            Some(labels) => Requirement::labelled_set(&label, set, labels),
            None => Constraint::within(label, set, None).into(),
        });
    };
    if let Ok(names) =
        on.extract().map(|name| vec![name]).or_else(|_: PyErr| on.extract::<Vec<String>>())
    {
        if labels.is_some_and(|labels| labels != names) {
            let advice = format!("the labels in {label} pick its coefficients; leave out on");
            return Err(bad_input(advice));
        }
        return Ok(Requirement::within(&label, set, &names));
    }
    let column = |index: PyResult<Bound<'_, PyAny>>| {
        let index = index?;
        let refusal =
            |_| bad_input(format!("on holds {index:?}; it takes names, or columns from 0"));
        let is_flag = index.is_instance_of::<pyo3::types::PyBool>();
        index.extract::<usize>().ok().filter(|_| !is_flag).ok_or(()).map_err(refusal)
    };
    Ok(Constraint::within(label, set, Some(on.try_iter()?.map(column).collect::<PyResult<_>>()?))
        .into())
}

/// The labels of a set's numbers, if they come as a series or a data frame.
fn set_labels(item: &Bound<'_, PyAny>, set: &Set) -> PyResult<Option<Vec<String>>> {
    let of = |name| item.getattr(name).map(|numbers| labels(&numbers));
    match set {
        Set::Affine { .. } => of("A"),
        Set::HalfSpace { .. } => of("a"),
        Set::Box { lower: Limits::All(_), .. } => of("upper"),
        Set::Box { upper: Limits::Each(_), .. } if of("lower")? != labels(&sides(item)?.1) => {
            Err(bad_input("lower and upper of a Box must have the same labels"))
        }
        Set::Box { .. } => of("lower"),
        _ => Ok(None),
    }
}

/// Raises what is wrong with a set or a method.
#[pyfunction]
pub fn check(object: &Bound<'_, PyAny>) -> PyResult<()> {
    if is_a(object, "ConvexSet")? { set(object).map(drop) } else { method(object).map(drop) }
}

/// Writes the projection of a vector into `nearest`, a new float64 vector of its length.
#[pyfunction]
pub fn project(
    object: &Bound<'_, PyAny>,
    point: &Bound<'_, PyAny>,
    weights: Option<&Bound<'_, PyAny>>,
    nearest: &Bound<'_, PyArray1<f64>>,
) -> PyResult<()> {
    let (set, point, mut nearest) =
        (set(object)?, Array::new("point", point)?, nearest.try_readwrite()?);
    let (point, nearest) = (point.slice()?, nearest.as_slice_mut()?);
    let weights = crate::array::optional_vector("weights", weights)?;
    let project = || match &weights {
        Some(weights) => set.project_weighted(&point, weights, nearest),
        None => set.project(&point, nearest),
    };
    object.py().detach(project).map_err(exception)
}

/// Tests whether a function, or a set, projects onto a convex set.
///
/// It projects seeded points of `size` values, from a hundredth to a hundred times `scale`.
#[pyfunction]
#[pyo3(signature = (projection, size, *, scale=1.0, seed=0))]
pub fn check_projection<'py>(
    projection: &Bound<'py, PyAny>,
    size: usize,
    scale: f64,
    seed: u64,
) -> PyResult<Bound<'py, PyAny>> {
    let found =
        perpend::set::check_projection(&set(projection)?, size, scale, seed).map_err(exception)?;
    build!(
        projection.py(),
        "ProjectionCheck",
        ok = found.is_ok(),
        idempotence = found.idempotence,
        nearness = found.nearness
    )
}
