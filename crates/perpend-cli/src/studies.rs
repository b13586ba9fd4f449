//! `perpend compare`, `lr-find`, `path` and `sweep`

use perpend::Method;
use perpend::statistics::Observations;
use perpend::study::{Contestant, Grid};
use perpend_report::{Request, plot};
use perpend_table::{COMPARISON_TEST_SIZE, Regression, Requirement, grid_or_default};

use crate::failure::Failure;
use crate::review::reread;
use crate::{flags, print};

pub fn compare(flags: &flags::Compare) -> Result<(), Failure> {
    let flags::Study { job, plots } = &flags.study;
    let (settings, rereads) = (job.run.settings()?, plots.wants(&["predicted"]));
    plots.check(&plot::OF_COMPARISON, &job.input)?;
    let test_size = job.problem.test_size.unwrap_or(COMPARISON_TEST_SIZE);
    let regression = Regression { test_size, ..one_regression(job)? };
    let named = flags.methods.iter().map(|name| Ok((name.clone(), name.parse()?)));
    let mut methods = named.collect::<perpend::Result<Vec<(String, Method)>>>()?;
    if methods.is_empty() {
        methods = Contestant::usual_methods();
    }
    methods.extend((settings.method != Method::Auto).then(|| ("yours".into(), settings.method)));

    let keep_rows = methods.iter().any(|it| it.1.needs_rows());
    let mut table = job.input.open_with_progress()?;
    rereads.then(|| table.check_keeps_rows()).transpose()?;
    let prepared = regression.read(table, keep_rows, &settings)?;
    let contestants =
        prepared.problem().compare(&methods, prepared.test(), &prepared.settings(&settings))?;
    let printed = print(&perpend_report::comparison(&contestants), job.json);

    let (threads, fits) =
        (settings.threads, Vec::from_iter(contestants.iter().map(|it| (&*it.name, &it.fit))));
    let model = prepared.model(contestants[0].fit.clone(), threads)?;
    let source = reread(rereads, &model, &job.input, &settings)?;
    let rows = source.as_deref().map(|source| Observations::Passes(source));
    let request = Request { rows, threads, ..Request::default() };
    plots.save(|name| plot::comparison(name, &fits, &model.response_name(), request)).and(printed)
}

pub fn find_learning_rate(flags::Study { job, plots }: &flags::Study) -> Result<(), Failure> {
    plots.check(&["rates"], &job.input)?;
    let (regression, settings) = (one_regression(job)?, job.run.settings()?);
    let prepared = regression.read(
        job.input.open_with_progress()?,
        settings.method.needs_rows(),
        &settings,
    )?;
    let sweep = prepared.problem().find_learning_rate(&prepared.settings(&settings))?;
    plots
        .save(|_| Ok(plot::rate_sweep(&sweep)))
        .and(print(&perpend_report::rate_sweep(&sweep), job.json))
}

pub fn path(flags::Study { job, plots }: &flags::Study) -> Result<(), Failure> {
    plots.check(&["coefficients"], &job.input)?;
    let ((regression, grid), settings) = (job.regression()?, job.run.settings()?);
    job.problem.search(Grid::default())?;
    let grid = grid_or_default(grid, regression.l1);
    let prepared = regression.read(
        job.input.open_with_progress()?,
        settings.method.needs_rows(),
        &settings,
    )?;
    let path = prepared.problem().path(&grid, &prepared.settings(&settings))?;
    let models = path.fits.into_iter().map(|fit| prepared.model(fit, settings.threads));
    let models = models.collect::<Result<Vec<_>, _>>()?;
    let printed = print(&perpend_report::path(&models), job.json);
    plots.save(|_| plot::path(&path.l1, &path.l2, &Vec::from_iter(&models)))?;
    Failure::unless_solved(models.iter().map(|model| &model.fit)).and(printed)
}

pub fn sweep(flags: &flags::Sweep) -> Result<(), Failure> {
    let flags::Sweep { vary, limits, study: flags::Study { job, plots } } = flags;
    plots.check(&plot::OF_SWEEP, &job.input)?;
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
        models.push(refit.map(|it| prepared.model(it.fit, settings.threads)).transpose()?);
    }
    let printed = print(&perpend_report::limit_sweep(vary, limits, &models), job.json);
    let fits = Vec::from_iter(models.iter().map(Option::as_ref));
    plots.save(|name| plot::limit_sweep(name, vary, limits, &fits))?;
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
