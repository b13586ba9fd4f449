//! A fit beside its rows: predictions, residuals and coefficients.

use std::f64::consts::TAU;

use perpend::statistics::{Case, Diagnosis, normal_quantile};
use perpend::{Matrix, Unknown};
use perpend_table::{Error, Result};

use super::Plot;
use super::chart::{Axis, BLUE, Chart, Mark, RED, Shape, Style, extent, padded};
use crate::Analysis;
use crate::analysis::needs_rows;
use crate::grids::percent;

/// More dots only hide each other.
const MOST_DOTS: usize = 2000;
const MOST_RINGS: usize = 50;
const MOST_COEFFICIENTS: usize = 30;

/// The training rows, and any test rows.
pub fn parts(found: &Diagnosis) -> Vec<(&str, &[Case])> {
    let test = found.test.iter().map(|test| ("test", &test.sample[..]));
    [("training", &found.training.sample[..])].into_iter().chain(test).collect()
}

fn scatter(series: &[(&str, &[Case])], place: fn(&Case) -> [f64; 2]) -> Vec<Mark> {
    let dots = |(k, &(name, cases)): (usize, &(&str, &[Case]))| {
        let dots = Mark::dots(k, cases.iter().take(MOST_DOTS / series.len()).map(place));
        if series.len() > 1 { dots.labelled(name) } else { dots }
    };
    series.iter().enumerate().map(dots).collect()
}

/// Predicted against actual, for each named part of one fit's rows.
pub fn predicted(series: &[(&str, &[Case])], response: &str) -> Plot {
    against_actual(scatter(series, |case| [case.actual, case.predicted]), response)
}

/// The same for several methods, on the same few rows.
pub fn predicted_by_method(series: &[(&str, &[Case])], response: &str) -> Plot {
    let rings = |(k, &(name, cases)): (usize, &(&str, &[Case]))| {
        let shown = cases.iter().take(MOST_RINGS);
        Mark::rings(k, shown.map(|case| [case.actual, case.predicted])).labelled(name)
    };
    against_actual(series.iter().enumerate().map(rings).collect(), response)
}

fn against_actual(mut marks: Vec<Mark>, response: &str) -> Plot {
    let [low, high] = padded(marks.iter().flat_map(|mark| &mark.points).flatten().copied(), 0.04);
    marks.push(Mark::guide([low; 2], [high; 2]));
    let axis = |kind| Axis { range: Some([low, high]), ..Axis::new(format!("{kind} {response}")) };
    Chart::new("Predicted against actual", axis("actual"), axis("predicted"), marks)
        .draw("Perfect predictions lie on the dashed line. Of many rows, a sample is shown.")
}

pub fn residuals(series: &[(&str, &[Case])], response: &str) -> Plot {
    let mut marks = scatter(series, |case| [case.predicted, case.residual()]);
    marks.push(Mark::level(1, 0.0));
    Chart::new(
        "Residuals against fitted",
        Axis::new(format!("fitted {response}")),
        Axis::new("residual"),
        marks,
    )
    .draw("An even band is good. A bend is a missing term, and a funnel is unequal variance.")
}

/// The residuals in rising order, their mean and their deviation.
fn ordered(cases: &[Case]) -> (Vec<f64>, f64, f64) {
    let mut all = Vec::from_iter(cases.iter().map(Case::residual));
    all.sort_unstable_by(f64::total_cmp);
    let mean = all.iter().sum::<f64>() / all.len() as f64;
    let variance = all.iter().map(|it| (it - mean).powi(2)).sum::<f64>() / all.len() as f64;
    (all, mean, variance.sqrt())
}

pub fn histogram(cases: &[Case]) -> Plot {
    let (all, mean, deviation) = ordered(cases);
    let ([low, high], rows) = (padded(all.iter().copied(), 1e-9), all.len() as f64);
    let bins = (2.0 * rows.cbrt()).ceil().max(1.0);
    let edge = |k: f64| low + k * (high - low) / bins;
    let below = |k: f64| all.partition_point(|&it| it < edge(k)) as f64;
    let bars = (0..bins as u32).map(f64::from).flat_map(|k| {
        let (share, [left, right]) =
            (100.0 * (below(k + 1.0) - below(k)) / rows, [k, k + 1.0].map(edge));
        [[left, 0.0], [left, share], [right, share], [right, 0.0], [f64::NAN; 2]]
    });
    let peak = 100.0 * (high - low) / bins / (deviation * TAU.sqrt());
    let bell = (0..=200).map(|k| edge(f64::from(k) * bins / 200.0));
    let bell = bell.map(|x| [x, peak * (-0.5 * ((x - mean) / deviation).powi(2)).exp()]);
    let marks = vec![
        Mark::new(bars, Style::Area { opacity: 0.35 }, BLUE),
        Mark::line(1, bell).labelled("normal"),
    ];
    let mut chart =
        Chart::new("Residuals", Axis::new("residual"), Axis::new("% of training rows"), marks);
    chart.y.range = Some([0.0, chart.range(1)[1]]);
    chart.draw("The line is the normal distribution with the same mean and deviation.")
}

pub fn quantiles(cases: &[Case]) -> Plot {
    let (all, mean, deviation) = ordered(cases);
    // Both tails are kept whole.
    let (count, stride) = (all.len(), all.len().div_ceil(400).max(1));
    let shown = (0..count).filter(|&k| k % stride == 0 || k.min(count - k) <= 100);
    let place =
        |k: usize| [normal_quantile((k as f64 + 0.5) / count as f64), (all[k] - mean) / deviation];
    let marks = vec![Mark::dots(0, shown.map(place)), Mark::guide([-9.0; 2], [9.0; 2])];
    Chart::new(
        "Normal Q-Q plot",
        Axis::new("normal quantile"),
        Axis::new("standardised residual"),
        marks,
    )
    .draw("Normal residuals follow the dashed line. Ends that bend away from it are heavy tails.")
}

/// The largest coefficients in deviations of y for one of their column, with their intervals.
pub fn coefficients(analysis: &Analysis<'_>) -> Result<Plot> {
    let (model, fit) = (analysis.model, &analysis.model.fit);
    if model.curve.is_some() || fit.outcomes.len() > 1 || fit.columns() == 0 {
        return Err(Error::Model(
            "this plot needs a linear fit with columns, and one target".into(),
        ));
    }
    let [_, deviations] = analysis.spreads().ok_or_else(|| needs_rows("this plot needs"))?;
    let scale = |j: usize| deviations[j] / deviations[fit.columns()];
    let size = |j: usize| fit.coef[j] * scale(j);
    let mut order = Vec::from_iter(0..fit.columns());
    order.sort_by(|&a, &b| size(a).abs().total_cmp(&size(b).abs()));
    let shown = &order[order.len().saturating_sub(MOST_COEFFICIENTS)..];

    let rows = || shown.iter().enumerate().map(|(row, &j)| (row as f64, j));
    let whisker = |(row, j): (f64, usize)| {
        let it = analysis.interval(Unknown::Coefficient(j), 0)?;
        Some([[it.lower * scale(j), row], [it.upper * scale(j), row], [f64::NAN; 2]])
    };
    let mut marks = vec![Mark::room([0.0; 2]), Mark::level(0, 0.0)];
    if let Ok(known) = &analysis.uncertainty {
        let label = format!("{} interval", percent(known.level.share()));
        marks.push(Mark::line(0, rows().filter_map(whisker).flatten()).labelled(label));
    }
    let is_held = |j: usize| {
        let mut holding = model.active.iter().filter(|it| !crate::grids::holds_all(it, fit));
        holding.any(|it| it.unknowns.binary_search(&Unknown::Coefficient(j)).is_ok())
    };
    for (held, shape, colour, label) in [
        (false, Shape::Circle, BLUE, "estimate"),
        (true, Shape::Diamond, RED, "held by a constraint"),
    ] {
        let points = Vec::from_iter(
            rows().filter(|it| is_held(it.1) == held).map(|(row, j)| [size(j), row]),
        );
        let style = Style::Dots { shape, radius: 3.5, opacity: 1.0 };
        marks
            .extend((!points.is_empty()).then(|| Mark::new(points, style, colour).labelled(label)));
    }
    let names = model.names();
    let y = Axis {
        names: shown.iter().map(|&j| names[j].clone()).collect(),
        range: Some([-0.6, shown.len() as f64 - 0.4]),
        ..Axis::default()
    };
    let title = match shown.len() < order.len() {
        true => {
            format!("Standardised coefficients: the largest {} of {}", shown.len(), order.len())
        }
        false => "Standardised coefficients".into(),
    };
    Ok(Chart::new(title, Axis::new("deviations of the response"), y, marks).draw(
        "How far the response moves as a column rises by one deviation, with the others fixed.",
    ))
}

pub fn curve(analysis: &Analysis<'_>) -> Result<Plot> {
    let (model, request) = (analysis.model, analysis.request);
    if model.curve.is_none() {
        return Err(Error::Model("this plot needs a fitted curve".into()));
    }
    let mut points = model.curve_points(request.fitted_rows()?, request.threads)?;
    points.truncate(MOST_DOTS);
    let at = |x: &f64| model.predict_curve(Matrix::column(&[*x])).map_or(f64::NAN, |y| y[0]);
    let names = [model.input_names().concat(), model.response_name()];
    curve_over(&points, names, |along| Ok(along.iter().map(at).collect()))
}

/// Points, of which an even sample is shown, under the curve that `predict` gives across them. The
/// line breaks at NaN.
pub fn curve_over<E>(
    points: &[[f64; 2]],
    names: [String; 2],
    predict: impl FnOnce(&[f64]) -> Result<Vec<f64>, E>,
) -> Result<Plot, E> {
    let [low, high] = extent(points.iter().map(|point| point[0])).unwrap_or_default();
    let along = Vec::from_iter((0..=400).map(|k| low + (high - low) * f64::from(k) / 400.0));
    let line = along.iter().zip(predict(&along)?).map(|(&x, y)| [x, y]);
    let shown = points.iter().step_by(points.len().div_ceil(MOST_DOTS).max(1));
    let marks = vec![
        Mark::dots(0, shown.copied()).labelled("data"),
        Mark { colour: RED, ..Mark::line(0, line) }.labelled("fit").unframed(),
    ];
    let [x, y] = names.map(Axis::new);
    Ok(Chart::new("Fitted curve", x, y, marks).draw("Of many rows, a sample is shown."))
}
