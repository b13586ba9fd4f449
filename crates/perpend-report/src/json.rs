//! The object that `--json` prints.

use perpend::statistics::{Accuracy, Case, Interval, Quality, Test};
use perpend::study::Assessment;
use perpend::{Binding, Progress, Unknown};
use perpend_table::Model;
use serde_json::{Map, Value, json};

use crate::Analysis;

/// The object for what a model remembers.
pub fn json(model: &Model) -> Value {
    Analysis::of(model).json()
}

impl Analysis<'_> {
    /// One object, with coefficients in model order and `null` for every undefined number.
    /// With several targets, each figure of a target is a list.
    pub fn json(&self) -> Value {
        let model = self.model;
        let (fit, source) = (&model.fit, model.source.as_ref());
        let known = self.uncertainty.as_ref().ok();
        let (unknowns, names) = (model.unknowns(), model.names());
        let by_target = |figure: &dyn Fn(usize) -> Option<f64>| match fit.outcomes.len() {
            1 => json!(figure(0)),
            targets => (0..targets).map(figure).collect(),
        };
        let by_name = |figure: &dyn Fn(Unknown, usize) -> Option<f64>| -> Value {
            let figures = |unknown| by_target(&|target| figure(unknown, target));
            unknowns.iter().map(|(name, unknown)| (name, figures(*unknown))).collect()
        };
        let inferred = |part: fn(Interval) -> f64| {
            let figure = |unknown, target| self.interval(unknown, target).map(part);
            known.map(|_| by_name(&figure))
        };
        let qualities = Vec::from_iter((0..fit.outcomes.len()).map(|target| self.quality(target)));
        let quality = |part: fn(Quality) -> f64| by_target(&|target| Some(part(qualities[target])));
        let name = |unknown: &Unknown| match *unknown {
            Unknown::Intercept => "Intercept",
            Unknown::Coefficient(column) => &names[column],
        };
        let by_label = |value: &dyn Fn(&Binding) -> Option<Value>| -> Map<_, _> {
            model.active.iter().filter_map(|it| Some((it.label.clone(), value(it)?))).collect()
        };
        let dropped = source.iter().flat_map(|source| source.dropped_by_column.iter().cloned());

        let mut object = json!({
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
            "residual_deviation": by_target(&|target| known.map(|it| it.deviations[target])),
            "rows": fit.rows,
            "rows_dropped": source.map_or(0, |source| source.rows_dropped),
            "dropped_by_column": dropped.collect::<Value>(),
            "rank": fit.rank,
            "dependent": fit.dependent.iter().map(|&column| &*names[column]).collect::<Value>(),
            "weights": source.map(|source| &source.weights),
            "test": source.and_then(|source| source.test).map(assessment),
            "l1": model.penalties().map(|[l1, _]| l1),
            "l2": model.penalties().map(|[_, l2]| l2),
            "standardize": model.standardize,
            "cross_validation": model.tuning.map(|it| {
                json!({ "folds": it.folds, "error": it.error, "std_error": it.std_error })
            }),
            "method": fit.method,
            "iterations": fit.iterations,
            "optimality": fit.optimality,
            "certificate": fit.certificate.name(),
            "violation": fit.violation,
        });
        let statistics = [
            ("lower", json!(inferred(|figures| figures.lower))),
            ("upper", json!(inferred(|figures| figures.upper))),
            ("level", json!(self.request.level.share())),
            ("errors", json!(known.map(|it| it.errors.name()))),
            ("no_intervals", json!(self.uncertainty.as_ref().err().map(ToString::to_string))),
            ("degrees_of_freedom", json!(known.map(|it| it.degrees_of_freedom))),
            ("rmse", quality(|it| it.rmse)),
            ("mae", json!(self.diagnosis.as_ref().map(|it| it.training.mae))),
            ("adjusted_r2", quality(|it| it.adjusted_r2)),
            ("f_value", quality(|it| it.f_value)),
            ("f_p_value", quality(|it| it.f_p_value)),
            ("aic", quality(|it| it.aic)),
            ("bic", quality(|it| it.bic)),
            ("diagnosis", json!(self.diagnosis_json())),
            ("stability", json!(self.stability_json())),
        ];
        model.targets.iter().for_each(|names| object["targets"] = json!(names));
        statistics.into_iter().for_each(|(name, value)| object[name] = value);
        if let Some(test) = self.diagnosis.as_ref().and_then(|found| found.test.as_ref()) {
            (object["test"]["mae"], object["test"]["adjusted_r2"]) =
                (test.mae.into(), test.adjusted_r2.into());
        }
        object
    }

    fn diagnosis_json(&self) -> Option<Value> {
        let found = self.diagnosis.as_ref()?;
        let names = self
            .model
            .curve
            .is_none()
            .then(|| [self.model.names(), vec![self.model.response_name()]].concat());
        let by_column =
            |values: &[f64]| Value::from_iter(names.iter().flatten().zip(values.iter().copied()));
        let accuracy = |it: &Accuracy| {
            json!({
                "rows": it.rows,
                "r2": it.r2,
                "adjusted_r2": it.adjusted_r2,
                "rmse": it.rmse,
                "mae": it.mae,
            })
        };
        let test = |it: Test| json!({ "statistic": it.statistic, "p_value": it.p_value });
        let case = |it: &Case| json!({ "row": self.row_number(it), "distance": it.distance, "leverage": it.leverage });
        let findings = self.findings().into_iter();
        let findings = findings
            .map(|it| json!({ "kind": it.kind, "message": it.message, "remedy": it.remedy }));
        Some(json!({
            "findings": Value::from_iter(findings),
            "training": accuracy(&found.training),
            "test": found.test.as_ref().map(accuracy),
            "leave_one_out_rmse": found.leave_one_out,
            "means": by_column(&found.means),
            "deviations": by_column(&found.deviations),
            "variance_inflation": by_column(&found.inflation),
            "condition_number": found.condition,
            "breusch_pagan": test(found.equal_variance),
            "jarque_bera": test(found.normality),
            "skewness": found.skewness,
            "excess_kurtosis": found.excess_kurtosis,
            "influential": Value::from_iter(found.influential.iter().map(case)),
        }))
    }

    fn stability_json(&self) -> Option<Value> {
        let stability = self.stability.as_ref()?;
        let spread = |(name, unknown)| {
            let it = stability.of(unknown, self.request.level);
            let figures = json!({
                "mean": it.mean,
                "deviation": it.deviation,
                "low": it.low,
                "high": it.high,
                "nonzero": it.nonzero,
            });
            (name, figures)
        };
        Some(json!({
            "resamples": stability.resamples(),
            "unsolved": stability.unsolved,
            "coefficients": Value::from_iter(self.model.unknowns().into_iter().map(spread)),
        }))
    }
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
