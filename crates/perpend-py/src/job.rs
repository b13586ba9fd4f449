//! From arrays or a table, and the options, to a problem that a function can work on.

use std::mem::take;

use numpy::PyArray1;
use perpend::study::{Folds, Grid, Holdout};
use perpend::{Constraint, Data, Problem, Settings, Snapshot, Specification, Threads};
use perpend_table::{Model, Naming, Prepared, Regression, Result, Search};
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::cluster::Whereabouts;
use crate::error::{bad_input, exception};
use crate::fit::Fit;
use crate::interrupt::interruptible;
use crate::labels;
use crate::objects::build;
use crate::options::{Options, Run};
use crate::placed::{Device, Held, Placed};

/// An exact solve of this size keeps the GIL. It is over long before a busy thread would hand it back.
const FEW_ENTRIES: usize = 1 << 14;

/// A problem with its settings. It lives outside the GIL.
pub struct Job<'a> {
    pub problem: Problem<'a>,
    pub settings: Settings<'a>,
    pub test: Option<&'a dyn Data>,
    pub origin: Origin<'a>,
    test_size: f64,
}

pub enum Origin<'a> {
    Arrays {
        specification: &'a Specification,
        columns: usize,
        has_target_axis: bool,
        names: Option<&'a [String]>,
        targets: Option<&'a [String]>,
    },
    Table(&'a Prepared<'a>),
}

/// What a function needs, beyond the options.
#[derive(Default)]
pub struct Needs {
    pub rows: bool,
    pub test_size: f64,
    pub search: Option<Search>,
    /// Whether the work is one solve.
    pub is_single: bool,
}

impl Job<'_> {
    pub fn naming(&self) -> Naming<'_> {
        match self.origin {
            Origin::Arrays { specification, columns, names, .. } => {
                Naming::of_columns(names, columns, specification.intercept)
            }
            Origin::Table(prepared) => prepared.naming(),
        }
    }

    pub fn fit(&self, mut fit: perpend::Fit) -> Result<Fit> {
        fit.record.held_out[0] = self.test_size;
        match self.origin {
            Origin::Arrays { specification, has_target_axis, names, targets, .. } => {
                let model = Model {
                    columns: names.map(Vec::from),
                    targets: targets.map(Vec::from),
                    standardize: Some(specification.standardize),
                    ..Model::new(fit)
                };
                Ok(Fit::unmarked(model, has_target_axis))
            }
            Origin::Table(prepared) => prepared.model(fit, self.settings.threads).map(Fit::from),
        }
    }
}

impl Options<'_> {
    pub fn grid(&self) -> Grid {
        Grid { l1: self.l1.grid.clone(), l2: self.l2.grid.clone() }
    }

    pub fn refuse_grid(&self) -> PyResult<()> {
        if self.grid() == Grid::default() {
            return Ok(());
        }
        Err(bad_input(
            "l1 and l2 must be single numbers here; path and cross_validate take several",
        ))
    }

    /// Cross-validation over `grid`. The groups are named only if they are a table's column.
    pub fn search(&self, grid: Grid) -> PyResult<Search> {
        let (is_grouped, is_ordered) = (self.extra("groups").is_some(), self.extract("ordered")?);
        let folds = Search::folds(self.extract("folds")?, is_grouped, is_ordered == Some(true));
        let folds = folds.map_err(exception)?;
        let groups = self.extra("groups").and_then(|groups| groups.extract().ok());
        Ok(Search { grid, folds, groups, choice: self.choice()? })
    }

    pub fn check_widths(widths: &[(&str, usize)], columns: usize) -> perpend::Result<()> {
        widths.iter().find(|it| it.1 != columns).map_or(Ok(()), |(name, width)| {
            Err(perpend::Error::Shape(format!(
                "{name} has {width} columns, but there are {columns} coefficients"
            )))
        })
    }
}

/// Runs `work` on the arrays X and y, or on a formula and a table.
pub fn run<'py, R: Send>(
    first: &Bound<'py, PyAny>,
    second: &Bound<'py, PyAny>,
    options: &mut Options<'py>,
    needs: Needs,
    work: impl FnOnce(&Job<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    let needs = Needs { rows: needs.rows || options.run.settings.method.needs_rows(), ..needs };
    match first.cast::<PyString>() {
        Ok(formula) => on_table(formula.to_str()?, second, options, needs, work),
        Err(_) => on_arrays(first, second, options, needs, work),
    }
}

fn on_table<R: Send>(
    formula: &str,
    data: &Bound<'_, PyAny>,
    options: &mut Options<'_>,
    needs: Needs,
    work: impl FnOnce(&Job<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    if options.intercept.is_some() {
        return Err(bad_input("the formula decides the intercept: add \"+ 0\" to leave it out"));
    }
    if options.validation.is_some() {
        return Err(bad_input("a table takes validation_size, not validation"));
    }
    if needs
        .search
        .as_ref()
        .is_some_and(|it| matches!(it.folds, Folds::Grouped(_)) && it.groups.is_none())
    {
        return Err(bad_input("for a table, groups must name a column"));
    }
    let column = |weights: Bound<'_, PyAny>| {
        weights.extract().map_err(|_| bad_input("for a table, weights must name a column"))
    };
    let regression = Regression {
        gpu: Device::new(options.extra("device"))?.gpu(data.py())?,
        requirements: take(&mut options.requirements),
        weights: options.weights.take().map(column).transpose()?,
        l1: options.l1.fixed,
        l2: options.l2.fixed,
        standardize: options.standardize.unwrap_or(true),
        penalty_weights: options.penalty_weights.take(),
        test_size: needs.test_size,
        validation_size: options.validation_size,
        search: needs.search,
        ..Regression::new(formula).map_err(exception)?
    };
    let (source, run, widths) =
        (Whereabouts::new(data, options.reading.as_ref())?, &options.run, &options.widths);
    interruptible(data.py(), run.settings.threads, |threads| {
        run.watched(threads, |settings| {
            let prepared = &source.read(&regression, needs.rows, settings)?;
            Options::check_widths(widths, prepared.columns())?;
            let (problem, settings) = (prepared.problem(), prepared.settings(settings));
            work(&Job {
                problem,
                settings,
                test: prepared.test(),
                origin: Origin::Table(prepared),
                test_size: regression.test_size,
            })
        })
    })
}

fn on_arrays<'py, R: Send>(
    x: &Bound<'py, PyAny>,
    y: &Bound<'py, PyAny>,
    options: &mut Options<'py>,
    needs: Needs,
    work: impl FnOnce(&Job<'_>) -> Result<R> + Send,
) -> PyResult<R> {
    if options.reading.is_some() || options.validation_size != 0.0 {
        return Err(bad_input(
            "validation_size and the options for reading apply to tables, not to arrays",
        ));
    }
    let (py, device) = (x.py(), &Device::new(options.extra("device"))?);
    let own = options.column_names.take().or_else(|| labels::names(x));
    let names = own.as_deref();
    let rows = Placed::new(x, y, options.weights.as_ref(), device)?;
    let holdout =
        Holdout::new("test_size", needs.test_size, options.run.settings.seed).map_err(exception)?;
    let split = (needs.test_size > 0.0).then(|| rows.split(holdout)).transpose()?;
    let all = rows.held(py)?;
    let (data, test) = match &split {
        Some((kept, held)) if held.iter().any(|&weight| weight > 0.0) => {
            (all.weighted(py, kept)?, Some(all.weighted(py, held)?))
        }
        _ => (all, None),
    };
    let validation =
        options.validation.as_ref().map(|it| validation_rows(it, names, device)).transpose()?;
    let validation = validation.as_ref().map(|rows| rows.held(py)).transpose()?;

    let (shape, has_target_axis) = (data.data().shape(), rows.has_target_axis());
    let (columns, test_size) = (shape.columns, needs.test_size);
    let targets = has_target_axis.then(|| labels::labels(y)).flatten();
    let targets = targets.as_deref().filter(|names| names.len() == shape.targets);
    let specification = &options.specification(columns, names).map_err(exception)?;
    let (constraints, run) = (&specification.constraints, &options.run);
    let solve = |threads: Threads<'_>| {
        run.watched(threads, |settings| {
            work(&Job {
                problem: specification.problem(data.data()),
                settings: Settings { validation: validation.as_ref().map(Held::data), ..*settings },
                test: test.as_ref().map(Held::data),
                origin: Origin::Arrays { specification, columns, has_target_axis, names, targets },
                test_size,
            })
        })
    };
    let is_exact =
        run.settings.method == perpend::Method::Auto && !constraints.iter().any(Constraint::is_set);
    if needs.is_single && is_exact && rows.is_within(FEW_ENTRIES) {
        return solve(run.settings.threads).map_err(exception);
    }
    interruptible(py, run.settings.threads, solve)
}

fn validation_rows<'py>(
    given: &Bound<'py, PyAny>,
    names: Option<&[String]>,
    device: &Device,
) -> PyResult<Placed<'py>> {
    match given.extract::<Vec<Bound<'py, PyAny>>>().as_deref() {
        Ok([x, y]) => Placed::new(&labels::in_order(x, names)?, y, None, device),
        Ok([x, y, weights]) => Placed::new(&labels::in_order(x, names)?, y, Some(weights), device),
        _ => Err(bad_input("validation must be (X, y) or (X, y, weights)")),
    }
}

impl Run {
    /// Hands `work` the settings, with a callback that calls the user's and prints the progress.
    pub fn watched<R>(&self, threads: Threads<'_>, work: impl FnOnce(&Settings<'_>) -> R) -> R {
        let callback = |snapshot: &Snapshot<'_>| {
            let line = self.progress.then(|| perpend_report::progress_line(snapshot)).flatten();
            if line.is_none() && self.callback.is_none() {
                return Ok(false);
            }
            Python::attach(|py| self.report(py, snapshot, line)).map_err(perpend::Error::caller)
        };
        let is_watched = self.progress || self.callback.is_some();
        work(&Settings { callback: is_watched.then_some(&callback), ..self.settings(threads) })
    }

    fn report(
        &self,
        py: Python<'_>,
        snapshot: &Snapshot<'_>,
        line: Option<String>,
    ) -> PyResult<bool> {
        if let Some(line) = line {
            py.import("sys")?.getattr("stderr")?.call_method1("write", (line + "\n",))?;
        }
        let Some(callback) = &self.callback else { return Ok(false) };
        let Snapshot { iteration, progress, coef, intercept } = *snapshot;
        let state = build!(
            py,
            "Iteration",
            iteration = iteration,
            coef = PyArray1::from_slice(py, coef),
            intercept = intercept,
            loss = progress.loss,
            gradient_norm = progress.gradient_norm,
            violation = progress.violation,
            rate = progress.rate,
            validation_loss = progress.validation_loss,
            time = progress.time,
        )?;
        callback.bind(py).call1((state,))?.is_truthy()
    }
}
