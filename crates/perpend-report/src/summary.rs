//! The table that `perpend fit` prints.

use std::collections::BTreeMap;

use perpend::{Binding, Fit, Unknown};
use perpend_table::{Model, Source};

use crate::figure::{align, count, figure, list, short};

const TARGETS_SHOWN: usize = 6;

/// What was fitted, the coefficients, and how well the problem was solved.
pub fn summary(model: &Model) -> String {
    let fit = &model.fit;
    let heading = match &model.source {
        Some(source) => table_heading(fit, source),
        None if model.curve.is_some() => vec![count(fit.rows, "row")],
        None => array_heading(fit),
    };
    let (table, quality) = match fit.outcomes.len() {
        1 => (one_target(model), quality(model)),
        _ => (many_targets(model), Vec::new()),
    };
    let notes = [quality, notes(model), verdict(fit)].concat();
    format!("{}\n\n{table}\n\n{}\n", heading.join("\n"), notes.join("\n"))
}

fn table_heading(fit: &Fit, source: &Source) -> Vec<String> {
    let mut rows = count(fit.rows, "row");
    if let Some(weights) = &source.weights {
        rows += &format!(", weighted by {weights}");
    }
    if source.rows_dropped > 0 {
        let columns = source.dropped_by_column.iter().map(|(name, rows)| format!("{name}: {rows}"));
        rows +=
            &format!("; {} dropped for missing values ({})", source.rows_dropped, list(columns));
    }
    let mut lines = vec![source.formula.clone(), rows];
    let penalties = [("l1", source.l1), ("l2", source.l2)].into_iter().filter(|it| it.1 > 0.0);
    let penalties: Vec<_> =
        penalties.map(|(name, value)| format!("{name} = {}", short(value))).collect();
    if !penalties.is_empty() {
        let scale = if source.standardize { "standardized" } else { "raw" };
        let penalties = penalties.join(" and ");
        lines.push(format!(
            "Penalty: {penalties} on {scale} coefficients; estimates are in the data's units"
        ));
    }
    if let Some(tuning) = source.tuning {
        let (folds, error, std_error) =
            (tuning.folds, figure(tuning.error, 6), figure(tuning.std_error, 3));
        lines.push(format!(
            "Chosen by {folds}-fold cross-validation: mean squared error {error} ± {std_error}"
        ));
    }
    lines
}

fn array_heading(fit: &Fit) -> Vec<String> {
    let mut shape = format!("{}, {}", count(fit.rows, "row"), count(fit.columns(), "column"));
    match fit.outcomes.len() {
        1 => {}
        targets @ ..=TARGETS_SHOWN => shape += &format!(", {targets} targets"),
        targets => shape += &format!(", {targets} targets (the first {TARGETS_SHOWN} are shown)"),
    }
    vec![shape]
}

fn one_target(model: &Model) -> String {
    let fit = &model.fit;
    let mut header = vec!["", "estimate"];
    if fit.inference.is_some() {
        header.extend(["std error", "t", "p"]);
    }
    let figures = header.len() - 1;
    let mut marks = BTreeMap::<Unknown, Vec<&str>>::new();
    for active in model.active.iter().filter(|active| !holds_all(active, fit)) {
        active.unknowns.iter().for_each(|&held| marks.entry(held).or_default().push(&active.label));
    }
    header.extend((!marks.is_empty()).then_some("active constraint"));

    let row = |(name, unknown): (String, Unknown)| {
        let mut cells = vec![name, figure(fit.value(unknown, 0), 6)];
        if let Some(test) = fit.significance(unknown, 0) {
            let p = if test.p_value < 1e-300 { "<1e-300".into() } else { figure(test.p_value, 3) };
            cells.extend([figure(test.std_error, 4), figure(test.t_value, 4), p]);
        }
        cells.extend(marks.get(&unknown).map(|labels| labels.join("; ")));
        cells
    };
    let header = header.into_iter().map(str::to_owned).collect();
    align(header, model.unknowns().into_iter().map(row), figures)
}

/// A constraint on every coefficient, such as a fixed sum, is named once and not on each row.
fn holds_all(active: &Binding, fit: &Fit) -> bool {
    let held = active.unknowns.iter().filter(|unknown| **unknown != Unknown::Intercept);
    fit.columns() > 1 && held.count() == fit.columns()
}

fn many_targets(model: &Model) -> String {
    let (fit, shown) = (&model.fit, model.fit.outcomes.len().min(TARGETS_SHOWN));
    let row = |name: String, cell: &dyn Fn(usize) -> String| {
        std::iter::once(name).chain((0..shown).map(cell)).collect()
    };
    let estimates = |(name, unknown)| row(name, &|target| figure(fit.value(unknown, target), 6));
    let r2 = row("R²".into(), &|target| figure(fit.outcomes[target].r2, 6));
    let header = row(String::new(), &|target| format!("y{target}"));
    align(header, model.unknowns().into_iter().map(estimates).chain([r2]), shown)
}

fn quality(model: &Model) -> Vec<String> {
    let fit = &model.fit;
    let outcome = fit.outcomes[0];
    let [r2, rss, objective] = [outcome.r2, outcome.rss, outcome.objective].map(|x| figure(x, 6));
    let kind = if fit.has_intercept || model.curve.is_some() { "R²" } else { "Uncentred R²" };
    let mut lines =
        vec![format!("{kind} {r2}, residual sum of squares {rss}, objective {objective}")];
    if let Some((deviation, inference)) = fit.residual_deviation(0).zip(fit.inference.as_ref()) {
        let degrees = count(inference.degrees_of_freedom, "degree");
        lines.push(format!("Residual deviation {} on {degrees} of freedom", figure(deviation, 6)));
    }
    if let Some(test) = model.source.as_ref().and_then(|source| source.test) {
        let (rows, r2, rmse) = (count(test.rows, "row"), figure(test.r2, 6), figure(test.rmse, 6));
        lines.push(format!("Test, on {rows}: {kind} {r2}, root mean squared error {rmse}"));
    }
    lines
}

fn notes(model: &Model) -> Vec<String> {
    let fit = &model.fit;
    let everywhere = model.active.iter().filter(|active| holds_all(active, fit));
    let mut lines: Vec<_> =
        everywhere.map(|active| format!("Active on all coefficients: {}", active.label)).collect();
    let listed = |title: &str, value: fn(&Binding) -> Option<f64>| {
        let entry = |it: &Binding| Some(format!("{} ({})", figure(value(it)?, 4), it.label));
        let entries: Vec<_> = model.active.iter().filter_map(entry).collect();
        (!entries.is_empty()).then(|| format!("{title}: {}", list(entries.into_iter())))
    };
    lines.extend(listed("Multipliers", |it| Some(it.multiplier).filter(|it| !it.is_nan())));
    lines.extend(listed("Slacks", |it| it.slack));
    lines.extend(undetermined(model));
    if let Some(rank) = fit.rank.filter(|_| !fit.dependent.is_empty() && model.curve.is_none()) {
        let (names, full) = (model.names(), fit.columns() + usize::from(fit.has_intercept));
        let dependent = list(fit.dependent.iter().map(|&column| names[column].clone()));
        lines.push(format!("Rank {rank} of {full}; linearly dependent columns: {dependent}"));
    }
    lines
}

/// A line about the parameters of a curve that the data leaves open, if there are any.
pub fn undetermined(model: &Model) -> Option<String> {
    let (curve, open) = (model.curve.as_ref()?, &model.fit.dependent);
    let names = list(open.iter().map(|&j| curve.names[j].clone()));
    (!open.is_empty())
        .then(|| format!("The data cannot determine {names}: other values fit as well"))
}

fn verdict(fit: &Fit) -> Vec<String> {
    let status = format!(
        "Status: {} ({}, {}; optimality {}, violation {})",
        fit.status.name(),
        fit.method,
        count(fit.iterations, "iteration"),
        figure(fit.optimality, 2),
        figure(fit.violation, 2),
    );
    let title = if fit.status.is_failure() { "Not solved" } else { "Stopped" };
    let advice = fit.reason.as_ref().map(|reason| format!("{title}: {reason}"));
    std::iter::once(status).chain(advice).collect()
}
