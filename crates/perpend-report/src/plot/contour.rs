//! Two coefficients: the contours of the loss, the feasible region, and the way to the optimum.

use perpend::statistics::Landscape;

use super::Plot;
use super::chart::{Axis, BLACK, BLUE, Chart, GREEN, GREY, Mark, Point, RED, Shape, Style, padded};

const MOST_STEPS: usize = 400;

pub fn contour(names: &[String; 2], land: &Landscape) -> Plot {
    let is_finite = |point: &&Point| point.iter().all(|it| it.is_finite());
    // The early steps are the long ones.
    let is_shown =
        |k: usize| k < MOST_STEPS / 2 || k.is_multiple_of(land.path.len().div_ceil(MOST_STEPS / 2));
    let path = land.path.iter().enumerate().filter(|it| is_shown(it.0)).map(|it| it.1);
    let path = Vec::from_iter(path.chain(land.path.last()).filter(is_finite).copied());

    let touching = land.distance(land.fitted);
    let inner = land.contour(touching.max(3.0));
    let seen = || inner.iter().chain(&path).chain([&land.fitted]);
    let [[left, right], [low, high]] =
        [0, 1].map(|axis| padded(seen().map(|point| point[axis]), 0.15));
    let frame = vec![[left, low], [right, low], [right, high], [left, high]];

    let mut marks = Vec::new();
    let farthest = frame.iter().map(|&corner| land.distance(corner)).fold(0.0, f64::max);
    let region = land.region(frame);
    let is_constrained = region.is_some();
    if let Some(region) = region {
        marks.push(
            Mark::new(region, Style::Area { opacity: 0.16 }, GREEN).labelled("feasible region"),
        );
    }
    // One contour passes through the fit. The others grow geometrically, so they show at any size.
    let base = if touching > 1e-3 { touching } else { 1.0 };
    let distances = (-40..60).map(|k| base * 1.5f64.powi(k));
    let distances = distances.filter(|it| (0.02 * farthest..farthest).contains(it) || *it == base);
    let rings = distances.flat_map(|it| land.contour(it).into_iter().chain([[f64::NAN; 2]]));
    marks.push(
        Mark::new(rings, Style::Line { width: 1.0, dashes: "" }, GREY).labelled("equal loss"),
    );
    if !path.is_empty() {
        marks.push(Mark::dots(0, path.clone()));
        marks.push(
            Mark::new(path, Style::Line { width: 1.4, dashes: "" }, BLUE).labelled("iterates"),
        );
    }
    let label = if is_constrained { "constrained fit" } else { "fit" };
    marks.push(Mark::spot(land.free, Shape::Square, BLACK).labelled("free optimum"));
    marks.push(Mark::spot(land.fitted, Shape::Diamond, RED).labelled(label));
    let axis = |name: &String, range| Axis { range: Some(range), ..Axis::new(name) };
    Chart::new("Loss contours", axis(&names[0], [left, right]), axis(&names[1], [low, high]), marks).draw(
        "The loss is without any penalty. Other coefficients stay as fitted if a constraint holds \
         them, and otherwise take their best values.",
    )
}
