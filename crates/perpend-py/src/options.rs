//! The keyword arguments that `solve` and `fit` share.

use perpend::{Limits, Settings, Threads};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString};

use crate::array::{Array, optional_vector};
use crate::error::{bad_input, exception};

/// How to solve, as opposed to what.
pub struct Run {
    settings: Settings<'static>,
    start: Option<Vec<f64>>,
}

impl Run {
    pub fn new(
        method: &str,
        tol: Option<f64>,
        max_iter: Option<i64>,
        start: Option<&Bound<'_, PyAny>>,
        threads: Option<i64>,
        device: &str,
    ) -> PyResult<Self> {
        if device != "cpu" {
            return Err(bad_input(format!("device is {device:?}; only \"cpu\" is supported")));
        }
        let settings = Settings {
            method: method.parse().map_err(exception)?,
            tol,
            max_iter: count("max_iter", max_iter)?,
            start: None,
            threads: match count("threads", threads)? {
                Some(count) => Threads::new(count).map_err(exception)?,
                None => Threads::default(),
            },
        };
        Ok(Self { settings, start: optional_vector("start", start)? })
    }

    pub fn threads(&self) -> Threads<'static> {
        self.settings.threads
    }

    /// The settings, on threads that can be interrupted.
    pub fn settings<'a>(&'a self, threads: Threads<'a>) -> Settings<'a> {
        Settings { start: self.start.as_deref(), threads, ..self.settings }
    }
}

/// A Python integer may be negative, which deserves better than an `OverflowError`.
fn count(name: &str, value: Option<i64>) -> PyResult<Option<usize>> {
    let negative = |value| bad_input(format!("{name} is {value}; it must not be negative"));
    value.map(|value| usize::try_from(value).map_err(|_| negative(value))).transpose()
}

/// One bound for every coefficient, or one each.
pub fn limits(name: &'static str, object: &Bound<'_, PyAny>) -> PyResult<Limits> {
    if object.is_exact_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>() {
        return object.extract().map(Limits::All);
    }
    let array = Array::new(name, object)?;
    match array.dimensions() {
        0 => object.extract().map(Limits::All),
        _ => array.vector().map(Limits::Each),
    }
}

/// The texts of `constraints`. A lone string is one constraint, not one for each letter.
pub fn constraint_texts(object: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let text = |item: &Bound<'_, PyAny>| {
        let refusal = |_| bad_input(format!("constraint {item:?} is not text, such as \"* >= 0\""));
        item.extract::<String>().map_err(refusal)
    };
    match object.try_iter() {
        Ok(items) if !object.is_instance_of::<PyString>() => items.map(|i| text(&i?)).collect(),
        _ if object.is_none() => Ok(Vec::new()),
        _ => Ok(vec![text(object)?]),
    }
}

/// Refuses an option that no method takes, which would give a wrong answer if it were ignored.
pub fn refuse_if(given: bool, option: &str) -> PyResult<()> {
    if given {
        return Err(bad_input(format!("{option} is not supported in this version")));
    }
    Ok(())
}
