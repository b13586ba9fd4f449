//! The keyword arguments of every function, read in one place.

mod limits;

use limits::penalty_weights;
pub use limits::{entries, limits};
use perpend::study::{Choice, Strengths};
use perpend::{Constraint, Limits, Settings, Specification, Start, Threads};
use perpend_table::{Naming, PenaltyWeights, Requirement};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::array::Array;
use crate::error::{bad_input, exception};
use crate::fit::Fit;
use crate::objects;

pub const READING: [&str; 6] =
    ["missing", "separator", "decimal", "header_row", "no_header", "sheet"];
const DESCENT: [&str; 4] = ["learning_rate", "batch_size", "momentum", "decay"];

/// The options that only some functions take.
pub type Extras = &'static [&'static str];

#[derive(Default)]
pub struct Options<'py> {
    pub weights: Option<Bound<'py, PyAny>>,
    pub intercept: Option<bool>,
    pub l1: Strength,
    pub l2: Strength,
    pub standardize: Option<bool>,
    pub penalty_weights: Option<PenaltyWeights>,
    /// What constraints call the columns of arrays, for adapters that know their names.
    pub column_names: Option<Vec<String>>,
    pub requirements: Vec<Requirement>,
    /// The name and the width of each matrix of constraints.
    pub widths: Vec<(&'static str, usize)>,
    pub validation: Option<Bound<'py, PyAny>>,
    pub validation_size: f64,
    pub reading: Option<Bound<'py, PyDict>>,
    pub run: Run,
    extras: Vec<(&'static str, Bound<'py, PyAny>)>,
}

/// A penalty: one strength, or several.
#[derive(Default)]
pub struct Strength {
    pub fixed: f64,
    pub grid: Strengths,
}

/// How to solve, as opposed to what.
#[derive(Default)]
pub struct Run {
    /// Without what it would borrow from the fields below.
    pub settings: Settings<'static>,
    start: Option<(Vec<f64>, Option<f64>)>,
    pub callback: Option<Py<PyAny>>,
    pub progress: bool,
}

impl<'py> Options<'py> {
    /// A value of `None` is the same as leaving an option out.
    pub fn new(given: Option<&Bound<'py, PyDict>>, extras: Extras) -> PyResult<Self> {
        let (mut options, mut matrices, mut descent) = (Self::default(), [const { None }; 4], None);
        for (name, value) in given.into_iter().flatten() {
            let name = name.cast::<PyString>()?.to_str()?;
            let matrix = ["A_eq", "b_eq", "A_ub", "b_ub"].iter().position(|&it| it == name);
            if let Some(position) = matrix {
                matrices[position] = Some(value).filter(|value| !value.is_none());
            } else if let Some(&extra) = extras.iter().find(|&&extra| extra == name) {
                options.extras.extend((!value.is_none()).then_some((extra, value)));
            } else if DESCENT.contains(&name) {
                if !value.is_none() {
                    descent.get_or_insert_with(|| PyDict::new(value.py())).set_item(name, value)?;
                }
            } else if let Err(error) = options.read(name, &value) {
                return Err(name_the_option(name, &value, error));
            }
        }
        descent.map_or(Ok(()), |given| options.adjust_method(&given))?;
        let [a_eq, b_eq, a_ub, b_ub] = matrices;
        options.add_rows(["A_eq", "b_eq"], a_eq, b_eq)?;
        options.add_rows(["A_ub", "b_ub"], a_ub, b_ub)?;
        Ok(options)
    }

    pub fn extra(&self, name: &str) -> Option<&Bound<'py, PyAny>> {
        self.extras.iter().find(|it| it.0 == name).map(|it| &it.1)
    }

    pub fn extract<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        self.extra(name).map(|value| extract(name, value)).transpose()
    }

    /// The problem that they state about so many columns of arrays. It takes the requirements.
    pub fn specification(
        &mut self,
        columns: usize,
        names: Option<&[String]>,
    ) -> perpend_table::Result<Specification> {
        Self::check_widths(&self.widths, columns)?;
        Naming::of_columns(names, columns, self.intercept.unwrap_or(false)).specification(
            std::mem::take(&mut self.requirements),
            [self.l1.fixed, self.l2.fixed],
            self.standardize.unwrap_or(false),
            self.penalty_weights.as_ref(),
        )
    }

    pub fn choice(&self) -> PyResult<Choice> {
        self.extract::<String>("rule")?
            .map_or(Ok(Choice::Minimum), |rule| rule.parse().map_err(exception))
    }

    fn read(&mut self, name: &str, value: &Bound<'py, PyAny>) -> PyResult<()> {
        let (given, settings) = ((!value.is_none()).then_some(value), &mut self.run.settings);
        match name {
            "intercept" => self.intercept = value.extract()?,
            "lower" | "upper" => given.map_or(Ok(()), |it| self.add_bounds(name == "lower", it))?,
            "sum_to" => self
                .requirements
                .extend(value.extract::<Option<f64>>()?.map(|it| Constraint::sum_to(it).into())),
            "constraints" => self.requirements.extend(objects::requirements(value)?),
            "_column_names" => self.column_names = value.extract()?,
            "weights" => self.weights = given.cloned(),
            "l1" => self.l1 = Strength::new("l1", value)?,
            "l2" => self.l2 = Strength::new("l2", value)?,
            "standardize" => self.standardize = value.extract()?,
            "penalty_weights" => self.penalty_weights = given.map(penalty_weights).transpose()?,
            "method" => {
                settings.method = given.map(objects::method).transpose()?.unwrap_or_default()
            }
            "tol" => settings.tol = value.extract()?,
            "max_iter" => settings.max_iter = value.extract()?,
            "start" => given.map_or(Ok(()), |it| self.run.start_at(it))?,
            "seed" => settings.seed = value.extract::<Option<_>>()?.unwrap_or(0),
            "threads" => {
                let count = value.extract::<Option<usize>>()?;
                settings.threads = count
                    .map_or_else(|| Ok(Threads::default()), Threads::new)
                    .map_err(exception)?;
            }
            "device" if given.is_none() || value.eq("cpu")? => {}
            "device" => {
                return Err(bad_input(format!(
                    "device is {value:?}, but this runs only on \"cpu\""
                )));
            }
            "stop_loss" => settings.stop.loss = value.extract()?,
            "stop_gradient" => settings.stop.gradient = value.extract()?,
            "stop_change" => settings.stop.change = value.extract()?,
            "stop_step" => settings.stop.step = value.extract()?,
            "max_time" => settings.stop.seconds = value.extract()?,
            "patience" => settings.stop.patience = value.extract()?,
            "min_gain" => settings.stop.min_gain = value.extract::<Option<_>>()?.unwrap_or(0.0),
            "validation" => self.validation = given.cloned(),
            "validation_size" => {
                self.validation_size = value.extract::<Option<_>>()?.unwrap_or(0.0)
            }
            "callback" if given.is_some() && !value.is_callable() => {
                return Err(bad_input("callback must be a function"));
            }
            "callback" => self.run.callback = given.map(|it| it.clone().unbind()),
            "progress" => self.run.progress = value.is_truthy()?,
            "keep_coef" => settings.keep_coef = value.is_truthy()?,
            _ if READING.contains(&name) && given.is_none() => {}
            _ if READING.contains(&name) => {
                self.reading
                    .get_or_insert_with(|| PyDict::new(value.py()))
                    .set_item(name, value)?;
            }
            _ => return Err(PyTypeError::new_err("no such keyword argument")),
        }
        Ok(())
    }

    /// Applies the keywords that adjust a gradient method, as the flags of the same names do.
    fn adjust_method(&mut self, given: &Bound<'py, PyDict>) -> PyResult<()> {
        fn get<'py, T: FromPyObjectOwned<'py>>(
            all: &Bound<'py, PyDict>,
            name: &str,
        ) -> PyResult<Option<T>> {
            all.get_item(name)?.map(|value| extract(name, &value)).transpose()
        }
        let (rate, size) = (get(given, "learning_rate")?, get(given, "batch_size")?);
        let (momentum, decay) = (get(given, "momentum")?, get(given, "decay")?);
        let adjusted = self.run.settings.method.adjusted(|it| {
            (it.learning_rate, it.batch_size) = (rate.or(it.learning_rate), size.or(it.batch_size));
            (it.momentum, it.decay) = (momentum.or(it.momentum), decay.unwrap_or(it.decay));
        });
        adjusted.map(|method| self.run.settings.method = method).map_err(exception)
    }
}

impl Strength {
    fn new(name: &'static str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        // A failed extraction would build an exception, for which a small fit has no time.
        let word = value.cast::<PyString>().ok().map(|word| word.to_str()).transpose()?;
        let grid = match word {
            Some("cv" | "auto") => Strengths::Auto,
            Some(other) => {
                return Err(bad_input(format!(
                    "{name} is {other:?}; it must be a number, a list, \"auto\" or \"cv\""
                )));
            }
            None if value.is_none() => Strengths::Fixed,
            None => match limits(name, value)? {
                Limits::All(fixed) => return Ok(Self { fixed, grid: Strengths::Fixed }),
                Limits::Each(each) => Strengths::Given(each),
            },
        };
        Ok(Self { fixed: 0.0, grid })
    }
}

impl Run {
    fn start_at(&mut self, value: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(fit) = value.cast::<Fit>() {
            let fit = &fit.get().model.fit;
            self.start = Some((fit.coef.clone(), fit.has_intercept.then(|| fit.intercept())));
        } else if value.extract::<&str>().is_ok_and(|word| word == "random") {
            self.settings.start = Start::Random;
        } else {
            self.start = Some((Array::new("start", value)?.vector()?, None));
        }
        Ok(())
    }

    /// The settings, on threads that can be interrupted.
    pub fn settings<'a>(&'a self, threads: Threads<'a>) -> Settings<'a> {
        let given =
            self.start.as_ref().map(|(coef, intercept)| Start::At { coef, intercept: *intercept });
        Settings { start: given.unwrap_or(self.settings.start), threads, ..self.settings }
    }
}

/// The keyword arguments that are not `None`.
pub fn stated<'py>(
    given: Option<&Bound<'py, PyDict>>,
) -> impl Iterator<Item = (Bound<'py, PyAny>, Bound<'py, PyAny>)> {
    given.into_iter().flatten().filter(|(_, value)| !value.is_none())
}

/// Raises for the first of the `given` options that `function` does not take.
pub fn refuse(
    function: &str,
    given: Option<&Bound<'_, PyDict>>,
    is_refused: impl Fn(&str) -> bool,
) -> PyResult<()> {
    for (name, _) in stated(given) {
        if is_refused(name.extract()?) {
            return Err(PyTypeError::new_err(format!("{function} takes no {name}")));
        }
    }
    Ok(())
}

/// The value of the option `name`.
pub fn extract<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    value: &Bound<'py, PyAny>,
) -> PyResult<T> {
    value.extract().map_err(|error: T::Error| name_the_option(name, value, error.into()))
}

/// Python's own conversions say what was wrong, but not with which option.
fn name_the_option(name: &str, value: &Bound<'_, PyAny>, error: PyErr) -> PyErr {
    let py = value.py();
    if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(py) {
        bad_input(format!("{name} is {value}; it must not be negative, or that large"))
    } else if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(format!("argument '{name}': {}", error.value(py)))
    } else {
        error
    }
}
