//! Many fits at once: along a penalty, a limit or the rows, and the components of a factorisation.

use perpend::faer::MatRef;
use perpend_table::{Error, Model, Result};

use super::Plot;
use super::chart::{Axis, BLUE, COLOURS, Chart, GREY, Mark, RED, Shape, Style, extent};
use crate::figure::short;

/// After the named lines, this many more are drawn in grey.
const MOST_UNNAMED: usize = 40;

/// One line for each column of `values`, with the widest in colour. Lines of zeros are left out.
fn lines(names: &[String], along: &dyn Fn(usize) -> f64, values: MatRef<'_, f64>) -> Vec<Mark> {
    let size =
        |j: usize| extent(values.col(j).iter().map(|it| it.abs())).map_or(0.0, |[_, most]| most);
    let mut order =
        Vec::from_iter((0..values.ncols()).map(|j| (size(j), j)).filter(|it| it.0 > 0.0));
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    order.truncate(COLOURS.len() + MOST_UNNAMED);
    let named = order.len().min(COLOURS.len());
    order[..named].sort_by_key(|it| it.1);
    let line =
        |series, j| Mark::line(series, (0..values.nrows()).map(|k| [along(k), values[(k, j)]]));
    let faint = Style::Line { width: 0.8, dashes: "" };
    let mut marks = Vec::from_iter(order[named..].iter().map(|it| Mark {
        style: faint,
        colour: GREY,
        ..line(0, it.1)
    }));
    marks.first_mut().into_iter().for_each(|first| first.label = Some("others".into()));
    marks.extend(
        order[..named].iter().enumerate().map(|(k, it)| line(k, it.1).labelled(&names[it.1])),
    );
    marks
}

/// The coefficients of each model, NaN where there is none, in rising order of its place.
fn of_models(mut fits: Vec<(f64, Option<&Model>)>) -> Vec<Mark> {
    fits.sort_by(|a, b| a.0.total_cmp(&b.0));
    let names = fits.iter().find_map(|it| it.1).map(Model::names).unwrap_or_default();
    let value = |k: usize, j: usize| fits[k].1.map_or(f64::NAN, |model| model.fit.coef[j]);
    let values = perpend::faer::Mat::from_fn(fits.len(), names.len(), value);
    lines(&names, &|k| fits[k].0, values.as_ref())
}

/// The name of the penalty that moves, and its strengths, with those of the other.
fn moving<'a>(l1: &'a [f64], l2: &'a [f64]) -> (&'static str, &'a [f64], &'a [f64]) {
    let is_fixed = |all: &[f64]| all.iter().all(|it| *it == all[0]);
    if is_fixed(l1) && !is_fixed(l2) {
        ("ridge strength", l2, l1)
    } else {
        ("lasso strength", l1, l2)
    }
}

/// The coefficients at each strength. One of zero has no place on the axis.
pub fn path(l1: &[f64], l2: &[f64], models: &[&Model]) -> Result<Plot> {
    let (name, strengths, other) = moving(l1, l2);
    if other.iter().any(|it| *it != other[0]) {
        return Err(Error::Model("a path is plotted along one penalty, but both move here".into()));
    }
    let marks = of_models(
        strengths.iter().zip(models).map(|(it, &model)| (it.log10(), Some(model))).collect(),
    );
    Ok(Chart::new("Penalty path", Axis::log(name), Axis::new("coefficient"), marks)
        .draw("Coefficients are in the data's units. The largest are named."))
}

/// The error and its standard error along the grid, at the `chosen` strength of the other penalty.
pub fn cross_validation(
    l1: &[f64],
    l2: &[f64],
    [errors, std_errors]: [&[f64]; 2],
    chosen: usize,
) -> Plot {
    let (name, strengths, other) = moving(l1, l2);
    let mut shown = Vec::from_iter(
        (0..errors.len()).filter(|&k| other[k] == other[chosen] && strengths[k] > 0.0),
    );
    shown.sort_by(|&a, &b| strengths[a].total_cmp(&strengths[b]));
    let at = |k: usize, side: f64| [strengths[k].log10(), errors[k] + side * std_errors[k]];
    let band = shown.iter().map(|&k| at(k, 1.0)).chain(shown.iter().rev().map(|&k| at(k, -1.0)));
    let label = format!("chosen: {}", short(strengths[chosen]));
    let marks = vec![
        Mark::new(band, Style::Area { opacity: 0.18 }, BLUE).labelled("± one standard error"),
        Mark::line(0, shown.iter().map(|&k| at(k, 0.0))),
        Mark::spot(at(chosen, 0.0), Shape::Diamond, RED).labelled(label),
    ];
    Chart::new("Cross-validation", Axis::log(name), Axis::new("mean squared error"), marks)
        .draw("The error on rows that each fold has not seen.")
}

/// The plots of a constraint sweep.
pub const OF_SWEEP: [&str; 2] = ["coefficients", "objective"];

/// One of [`OF_SWEEP`], as the limit of the constraint `label` moves.
pub fn limit_sweep(
    name: &str,
    label: &str,
    limits: &[f64],
    models: &[Option<&Model>],
) -> Result<Plot> {
    super::check_name(name, &OF_SWEEP)?;
    let mut fits = Vec::from_iter(limits.iter().copied().zip(models.iter().copied()));
    fits.sort_by(|a, b| a.0.total_cmp(&b.0));
    let points =
        fits.iter().map(|(limit, it)| [*limit, it.map_or(f64::NAN, |it| it.fit.objective())]);
    let (y, marks) = match name == "objective" {
        true => ("objective", vec![Mark::line(0, points.clone()), Mark::dots(0, points)]),
        false => ("coefficient", of_models(fits)),
    };
    Ok(Chart::new("Constraint sweep", Axis::new(format!("limit of {label}")), Axis::new(y), marks)
        .draw("A gap is a limit that cannot be met."))
}

/// `coef` has a row for each of the `rows` of the data, and a column for each name.
pub fn rolling(names: &[String], rows: &dyn Fn(usize) -> f64, coef: MatRef<'_, f64>) -> Plot {
    Chart::new(
        "Rolling coefficients",
        Axis::count("row"),
        Axis::new("coefficient"),
        lines(names, rows, coef),
    )
    .draw("Each is that of the fit which ends at the row.")
}

/// The rows of H, for a factorisation W H.
pub fn components(h: MatRef<'_, f64>) -> Plot {
    let names = Vec::from_iter((1..=h.nrows()).map(|k| format!("component{k}")));
    let marks = lines(&names, &|column| column as f64, h.transpose());
    Chart::new("Components", Axis::count("column"), Axis::new("value"), marks)
        .draw("Each row of the data is a non-negative mix of these.")
}
