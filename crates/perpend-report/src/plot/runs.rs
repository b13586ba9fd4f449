//! How runs converged, and how the learning rate matters.

use perpend::Progress;
use perpend::iterative::RateSweep;
use perpend_table::{Error, Result};

use super::Plot;
use super::chart::{Axis, Chart, Mark, RED, Shape, extent, padded};
use crate::figure::figure;

/// What a loss is plotted against.
#[derive(Clone, Copy, PartialEq)]
pub enum Against {
    Iteration,
    Time,
}

/// The loss of each named run, and its validation loss if it has any.
pub fn loss(runs: &[(&str, &[Progress])], against: Against) -> Result<Plot> {
    if runs.iter().all(|run| run.1.is_empty()) {
        return Err(Error::Model(
            "this fit has no history; only one of a single target does".into(),
        ));
    }
    let losses = || runs.iter().flat_map(|run| run.1).map(|entry| entry.loss);
    let is_log = losses().all(|loss| loss >= 0.0) && losses().any(|loss| loss > 0.0);
    let floor = extent(losses().filter(|&loss| loss > 0.0)).map_or(0.0, |[least, _]| least);
    // On even steps, a long run would hide the short ones.
    let is_long = runs.len() > 1 && runs.iter().any(|run| run.1.len() > 100);
    let is_quick = runs.iter().flat_map(|run| run.1).all(|entry| entry.time < 1.0);
    let (clock, per_second) = if is_quick { ("milliseconds", 1e3) } else { ("seconds", 1.0) };
    let place = |(k, entry): (usize, &Progress), loss: f64| {
        let x = match against {
            Against::Time => entry.time * per_second,
            Against::Iteration => (k + usize::from(is_long)) as f64,
        };
        let y = if is_log && !loss.is_nan() { loss.max(floor).log10() } else { loss };
        [if is_long { x.log10() } else { x }, y]
    };
    let mut marks = Vec::new();
    for &(name, history) in runs {
        let entries = || history.iter().enumerate();
        marks
            .push(Mark::line(marks.len(), entries().map(|it| place(it, it.1.loss))).labelled(name));
        if history.iter().any(|entry| !entry.validation_loss.is_nan()) {
            let points = entries().map(|it| place(it, it.1.validation_loss));
            marks.push(Mark::line(marks.len(), points).labelled(format!("{name}, validation")));
        }
    }
    let (title, x) = match (against, is_long) {
        (Against::Iteration, false) => ("Loss by iteration", Axis::count("iteration")),
        (Against::Iteration, true) => ("Loss by iteration", Axis::log("iteration + 1")),
        (Against::Time, is_log) => ("Loss by time", Axis { is_log, ..Axis::new(clock) }),
    };
    let caption = match marks.len() > runs.len() {
        true => "A validation loss that turns upward marks the start of overfitting.",
        false => "The loss is the objective on the training rows.",
    };
    Ok(Chart::new(title, x, Axis { is_log, ..Axis::new("loss") }, marks).draw(caption))
}

/// The loss that each rate reached, with the rate to use.
pub fn rate_sweep(sweep: &RateSweep) -> Plot {
    let RateSweep { rates, losses, learning_rate, stable_rate } = sweep;
    let points =
        Vec::from_iter(rates.iter().zip(losses).map(|(rate, loss)| [rate.log10(), loss.log10()]));
    // A diverged run would flatten all the rest.
    let ceiling = points.first().map_or(0.0, |first| first[1] + 0.3);
    let shown = points.iter().map(|point| point[1].min(ceiling));
    let y = Axis { range: Some(padded(shown, 0.05)), ..Axis::log("loss") };

    let chosen = learning_rate.log10();
    let around = points.windows(2).find(|pair| pair[1][0] >= chosen).map(|pair| (pair[0], pair[1]));
    let height = around
        .map_or(ceiling - 0.3, |(a, b)| a[1] + (b[1] - a[1]) * (chosen - a[0]) / (b[0] - a[0]));
    let label = format!("recommended: {}", figure(*learning_rate, 3));
    let mut marks = vec![
        Mark::line(0, points),
        Mark::spot([chosen, height], Shape::Diamond, RED).labelled(label),
    ];
    if stable_rate.is_finite() {
        let label = format!("stable below {}", figure(*stable_rate, 3));
        marks.push(Mark::level(0, stable_rate.log10()).labelled(label));
    }
    Chart::new("Learning-rate sweep", Axis::log("learning rate"), y, marks).draw(
        "The lowest loss lies at the edge of divergence, so the recommendation stays back from it.",
    )
}
