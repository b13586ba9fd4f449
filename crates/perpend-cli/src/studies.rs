//! `perpend compare`, `lr-find`, `path` and `sweep`

use perpend::{Contestant, Grid, Method, Strengths};
use perpend_table::{Model, Regression, Requirement};

use crate::failure::Failure;
use crate::{flags, print};

const DEFAULT_TEST_SIZE: f64 = 0.2;

pub fn compare(flags: &flags::Compare) -> Result<(), Failure> {
    let (job, settings) = (&flags.job, flags.job.run.settings()?);
    let test_size = job.problem.test_size.unwrap_or(DEFAULT_TEST_SIZE);
    let regression = Regression { test_size, ..one_regression(job)? };
    let named = flags.methods.iter().map(|name| Ok((name.clone(), name.parse()?)));
    let mut methods = named.collect::<perpend::Result<Vec<(String, Method)>>>()?;
    if methods.is_empty() {
        methods = Contestant::usual_methods();
    }
    methods.extend((settings.method != Method::Auto).then(|| ("yours".into(), settings.method)));

    let keep_rows = methods.iter().any(|it| it.1.needs_rows());
    let prepared = regression.read(job.input.open_with_progress()?, keep_rows, &settings)?;
    let contestants =
        prepared.problem().compare(&methods, prepared.test(), &prepared.settings(&settings))?;
    print(&perpend_report::comparison(&contestants), job.json)
}

pub fn find_learning_rate(job: &flags::Job) -> Result<(), Failure> {
    let (regression, settings) = (one_regression(job)?, job.run.settings()?);
    let prepared = regression.read(
        job.input.open_with_progress()?,
        settings.method.needs_rows(),
        &settings,
    )?;
    let sweep = prepared.problem().find_learning_rate(&prepared.settings(&settings))?;
    print(&perpend_report::rate_sweep(&sweep), job.json)
}

pub fn path(job: &flags::Job) -> Result<(), Failure> {
    let ((regression, mut grid), settings) = (job.regression()?, job.run.settings()?);
    job.problem.search(Grid::default())?;
    if grid == Grid::default() && regression.l1 == 0.0 {
        grid.l1 = Strengths::Auto;
    }
    let prepared = regression.read(
        job.input.open_with_progress()?,
        settings.method.needs_rows(),
        &settings,
    )?;
    let path = prepared.problem().path(&grid, &prepared.settings(&settings))?;
    let mut models = Vec::new();
    for (k, fit) in path.fits.into_iter().enumerate() {
        models.push(prepared.model(fit, settings.threads)?);
        models[k].set_penalties(path.l1[k], path.l2[k]);
    }
    let printed = print(&perpend_report::path(&models), job.json);
    Failure::unless_solved(models.iter().map(|model| &model.fit)).and(printed)
}

pub fn sweep(flags: &flags::Sweep) -> Result<(), Failure> {
    let flags::Sweep { vary, limits, job } = flags;
    let (regression, settings) = (one_regression(job)?, job.run.settings()?);
    Requirement::with_limit(vary, 0.0)?;
    let prepared = regression.read(
        job.input.open_with_progress()?,
        settings.method.needs_rows(),
        &settings,
    )?;
    let naming = prepared.naming();
    let at = |limit| naming.constraints([Requirement::with_limit(vary, limit)?]);
    let mut models = Vec::new();
    for refit in prepared.problem().sweep(limits, at, &prepared.settings(&settings))? {
        let model = refit.map(|it| {
            prepared
                .model(it.fit, settings.threads)
                .map(|model| Model { active: it.bindings, ..model })
        });
        models.push(model.transpose()?);
    }
    let printed = print(&perpend_report::limit_sweep(vary, limits, &models), job.json);
    Failure::unless_solved(models.iter().flatten().map(|model| &model.fit)).and(printed)
}

/// For the commands that take one strength of each penalty.
fn one_regression(job: &flags::Job) -> Result<Regression, Failure> {
    let (regression, grid) = job.regression()?;
    match job.problem.search(grid)? {
        Some(_) => Err(Failure::Usage("this command takes a single --l1 and --l2".into())),
        None => Ok(regression),
    }
}
