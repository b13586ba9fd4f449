//! The object that `--json` prints.

use perpend::{Assessment, Binding, Progress, Significance, Unknown};
use perpend_table::Model;
use serde_json::{Map, Value, json};

/// One object, with coefficients in model order and `null` for every undefined number.
/// With several targets, each figure of a target is a list.
pub fn json(model: &Model) -> Value {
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
    let name = |unknown: &Unknown| match *unknown {
        Unknown::Intercept => "Intercept",
        Unknown::Coefficient(column) => &names[column],
    };
    let by_label = |value: &dyn Fn(&Binding) -> Option<Value>| -> Map<_, _> {
        model.active.iter().filter_map(|it| Some((it.label.clone(), value(it)?))).collect()
    };
    let dropped = source.iter().flat_map(|source| source.dropped_by_column.iter().cloned());

    json!({
        "status": fit.status.name(),
        "reason": fit.reason,
        "formula": source.map(|source| &source.formula),
        "coefficients": by_name(&|unknown, target| Some(fit.value(unknown, target))),
        "std_errors": inferred(|figures| figures.std_error),
        "t_values": inferred(|figures| figures.t_value),
        "p_values": inferred(|figures| figures.p_value),
        "covariance": model.curve.as_ref().and_then(|curve| {
            Some(Value::from_iter(curve.covariance.as_ref()?.chunks(curve.names.len().max(1))))
        }),
        "active": by_label(&|it| (!it.unknowns.is_empty()).then(|| it.unknowns.iter().map(name).collect())),
        "multipliers": by_label(&|it| Some(json!(it.multiplier))),
        "slacks": by_label(&|it| it.slack.map(Value::from)),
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
        "test": source.and_then(|source| source.test).map(assessment),
        "l1": source.map(|source| source.l1),
        "l2": source.map(|source| source.l2),
        "standardize": source.map(|source| source.standardize),
        "cross_validation": source.and_then(|source| source.tuning).map(|it| {
            json!({ "folds": it.folds, "error": it.error, "std_error": it.std_error })
        }),
        "method": fit.method,
        "iterations": fit.iterations,
        "optimality": fit.optimality,
        "certificate": fit.certificate.name(),
        "violation": fit.violation,
    })
}

pub fn assessment(it: Assessment) -> Value {
    json!({ "rows": it.rows, "rss": it.rss, "rmse": it.rmse, "r2": it.r2 })
}

/// A list for each figure of the history, and the coefficients if they were kept.
pub fn history(model: &Model) -> Value {
    let fit = &model.fit;
    let series =
        |(name, field): (&str, _)| (name.to_owned(), fit.history.iter().map(field).collect());
    let mut all: Map<_, _> = Progress::FIELDS.into_iter().map(series).collect();
    if !fit.trail.is_empty() {
        let entries = || fit.trail.chunks(fit.columns() + 1);
        all.insert("coef".into(), entries().map(|entry| &entry[..fit.columns()]).collect());
        all.insert("intercept".into(), entries().map(|entry| entry[fit.columns()]).collect());
    }
    all.into()
}
