//! The object that `--json` prints.

use perpend::{Significance, Unknown};
use perpend_table::Model;
use serde_json::{Map, Value, json};

/// One object, with coefficients in model order and `null` for every undefined number.
/// With several targets, each figure of a target is a list.
pub fn json(model: &Model) -> String {
    let (fit, source) = (&model.fit, model.source.as_ref());
    let (unknowns, names) = (model.unknowns(), model.names());
    let by_target = |figure: &dyn Fn(usize) -> Option<f64>| match fit.outcomes.len() {
        1 => json!(figure(0)),
        targets => (0..targets).map(figure).collect(),
    };
    let by_name = |figure: &dyn Fn(Unknown, usize) -> Option<f64>| -> Value {
        let figures = |unknown| by_target(&|target| figure(unknown, target));
        unknowns.iter().map(|(name, unknown)| (name, figures(*unknown))).collect()
    };
    let inferred = |part: fn(Significance) -> f64| {
        let figure = |unknown, target| fit.significance(unknown, target).map(part);
        fit.inference.as_ref().map(|_| by_name(&figure))
    };
    let active = model.active.iter().map(|active| {
        let held = unknowns.iter().filter(|(_, unknown)| active.unknowns.contains(unknown));
        (active.label.clone(), held.map(|(name, _)| &**name).collect())
    });
    let dropped = source.iter().flat_map(|source| source.dropped_by_column.iter().cloned());

    let object = json!({
        "status": fit.status.name(),
        "formula": source.map(|source| &source.formula),
        "coefficients": by_name(&|unknown, target| Some(fit.value(unknown, target))),
        "std_errors": inferred(|figures| figures.std_error),
        "t_values": inferred(|figures| figures.t_value),
        "p_values": inferred(|figures| figures.p_value),
        "active": active.collect::<Map<_, _>>(),
        "objective": by_target(&|target| Some(fit.outcomes[target].objective)),
        "rss": by_target(&|target| Some(fit.outcomes[target].rss)),
        "r2": by_target(&|target| Some(fit.outcomes[target].r2)),
        "residual_deviation": by_target(&|target| fit.residual_deviation(target)),
        "rows": fit.rows,
        "rows_dropped": source.map_or(0, |source| source.rows_dropped),
        "dropped_by_column": dropped.collect::<Value>(),
        "rank": fit.rank,
        "dependent": fit.dependent.iter().map(|&column| &*names[column]).collect::<Value>(),
        "weights": source.map(|source| &source.weights),
        "l2": source.map(|source| source.l2),
        "standardize": source.map(|source| source.standardize),
        "method": fit.method.name(),
        "iterations": fit.iterations,
        "optimality": fit.optimality,
        "certificate": fit.certificate.name(),
        "violation": fit.violation,
    });
    format!("{object:#}\n")
}
