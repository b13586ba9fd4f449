//! The rows and the options that the statistics of a fit take.

use std::path::{Path, PathBuf};

use numpy::{PyArray1, PyArrayMethods};
use perpend::statistics::{Errors, Level, Observations};
use perpend::{Arrays, Threads};
use perpend_report::Request;
use perpend_table::{Input, Model, Result, check_outputs};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::array::{Array, Rows};
use crate::curve;
use crate::error::{bad_input, exception};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::options::{extract, stated};
use crate::source::Source;

type Any<'py> = Bound<'py, PyAny>;

/// Those that only some methods take. Weights, threads and the options for reading go with any rows.
pub const OPTIONS: [&str; 6] = ["test", "errors", "level", "bootstrap", "seed", "pair"];

pub struct Evidence<'py> {
    py: Python<'py>,
    /// The fitted rows, and the test rows.
    rows: [Option<Given<'py>>; 2],
    errors: Errors,
    level: Level,
    resamples: Option<usize>,
    pub seed: u64,
    pair: Option<[String; 2]>,
    threads: Threads<'static>,
}

enum Given<'py> {
    Arrays(Rows<'py>),
    Table(Source),
}

/// Rows that are ready to be read, outside the GIL.
enum Opened<'a> {
    Arrays(Arrays<'a>),
    Table(Box<dyn perpend::Source + Send>),
}

impl<'py> Evidence<'py> {
    /// `allowed` lists those of the [`OPTIONS`] that the method takes.
    pub fn new(
        py: Python<'py>,
        fit: &Fit,
        [x, y]: [Option<&Any<'py>>; 2],
        options: Option<&Bound<'py, PyDict>>,
        allowed: &[&str],
    ) -> PyResult<Self> {
        let rest = options.map_or_else(|| Ok(PyDict::new(py)), |options| options.copy())?;
        let take = |name: &str| -> PyResult<Option<Any<'py>>> {
            let value = rest.call_method1("pop", (name, py.None()))?;
            if OPTIONS.contains(&name) && !allowed.contains(&name) && !value.is_none() {
                return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'")));
            }
            Ok(Some(value).filter(|value| !value.is_none()))
        };
        let errors = read::<String>("errors", &take)?.map(|name| name.parse()).transpose();
        let level = read("level", &take)?.map(Level::new).transpose();
        let threads = read("threads", &take)?.map(Threads::new).transpose();
        let (resamples, seed, pair) =
            (read("bootstrap", &take)?, read("seed", &take)?, read("pair", &take)?);
        if seed.is_some() && resamples.is_none() && allowed.contains(&"bootstrap") {
            return Err(bad_input("seed needs bootstrap"));
        }
        let (weights, test) = (take("weights")?, take("test")?);

        let given = |x: &Any<'py>, y: Option<&Any<'py>>, weights: Option<&Any<'py>>| {
            Given::new(fit, x, y, weights, &rest)
        };
        let test = test.map(|test| match test.extract::<Vec<Any<'py>>>().as_deref() {
            Ok([x, y, more @ ..]) if more.len() < 2 && x.extract::<PathBuf>().is_err() => {
                given(x, Some(y), more.first())
            }
            _ => given(&test, None, None),
        });
        if x.is_none() {
            if let Some((name, _)) = stated(Some(&rest)).next() {
                let problem = format!("unexpected keyword argument '{name}', without rows");
                return Err(PyTypeError::new_err(problem));
            }
            if y.is_some() || weights.is_some() {
                return Err(bad_input("y and weights need X"));
            }
        }
        Ok(Self {
            py,
            rows: [x.map(|x| given(x, y, weights.as_ref())).transpose()?, test.transpose()?],
            errors: errors.map_err(|error: perpend::Error| exception(error))?.unwrap_or_default(),
            level: level.map_err(exception)?.unwrap_or_default(),
            resamples,
            seed: seed.unwrap_or(0),
            pair,
            threads: threads.map_err(exception)?.unwrap_or_default(),
        })
    }

    /// Refuses to write over the data.
    pub fn check_output(&self, output: &Path) -> PyResult<()> {
        let tables = self.rows.iter().flatten().flat_map(|given| match given {
            Given::Table(source) => &source.inputs[..],
            Given::Arrays(_) => &[],
        });
        let files = Vec::from_iter(tables.filter_map(Input::file));
        check_outputs(&files, &[("report", output)]).map_err(exception)
    }

    /// Opens the rows as the columns of `model`, and runs `work` without the GIL.
    pub fn run<R: Send>(
        self,
        model: &Model,
        work: impl FnOnce(Request<'_>) -> Result<R> + Send,
    ) -> PyResult<R> {
        let Self { py, rows, errors, level, resamples, seed, pair, threads, .. } = self;
        let [(arrays, table), (test_arrays, test_table)] = rows.map(|given| match given {
            Some(Given::Arrays(rows)) => (Some(rows), None),
            Some(Given::Table(source)) => (None, Some(source)),
            None => (None, None),
        });
        let [arrays, test_arrays] =
            [&arrays, &test_arrays].map(|rows| rows.as_ref().map(Rows::arrays).transpose());
        let parts = [(arrays?, table), (test_arrays?, test_table)];
        interruptible(py, threads, |threads| {
            let [rows, test] = parts.map(|(arrays, table)| match table {
                Some(source) => {
                    model.rows_of(source.open()?, threads).map(|it| Some(Opened::Table(it)))
                }
                None => Ok(arrays.map(Opened::Arrays)),
            });
            let (rows, test) = (rows?, test?);
            work(Request {
                rows: rows.as_ref().map(Opened::observations),
                test: test.as_ref().map(Opened::observations),
                errors,
                level,
                bootstrap: resamples.map(|resamples| (resamples, seed)),
                pair: pair.as_ref().map(|[a, b]| [&**a, &**b]),
                threads,
            })
        })
    }
}

impl<'py> Given<'py> {
    fn new(
        fit: &Fit,
        x: &Any<'py>,
        y: Option<&Any<'py>>,
        weights: Option<&Any<'py>>,
        reading: &Bound<'py, PyDict>,
    ) -> PyResult<Self> {
        let may_be_table = fit.model.source.is_some() && y.is_none();
        let x = &if y.is_some() { fit.as_design(x)? } else { x.clone() };
        match (Source::of_table(x, may_be_table, Some(reading))?, y, weights) {
            (Some(source), None, None) => Ok(Self::Table(source)),
            (None, Some(y), _) => Rows::new(x, y, weights).map(Self::Arrays),
            _ => Err(bad_input(
                "rows are the arrays X and y or, for a fit of a formula, a table alone",
            )),
        }
    }
}

impl Fit {
    /// The inputs of a curve may be a plain vector. Those of a function give way to its values.
    fn as_design<'py>(&self, x: &Any<'py>) -> PyResult<Any<'py>> {
        let py = x.py();
        let column = match (&self.function, &self.model.curve) {
            (Some(function), _) => curve::predict(function.bind(py), x, &self.model.fit.coef)?,
            (None, Some(_)) if Array::new("X", x)?.dimensions() == 1 => {
                Array::new("X", x)?.vector()?
            }
            _ => return self.in_order(x),
        };
        let rows = column.len();
        Ok(PyArray1::from_vec(py, column).reshape([rows, 1])?.into_any())
    }
}

impl Opened<'_> {
    fn observations(&self) -> Observations<'_> {
        match self {
            Self::Arrays(rows) => Observations::Memory(*rows),
            Self::Table(source) => Observations::Passes(&**source),
        }
    }
}

fn read<'py, T: FromPyObjectOwned<'py>>(
    name: &str,
    take: &dyn Fn(&str) -> PyResult<Option<Any<'py>>>,
) -> PyResult<Option<T>> {
    take(name)?.map(|value| extract(name, &value)).transpose()
}
