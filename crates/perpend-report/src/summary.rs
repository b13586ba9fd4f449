//! The table that `perpend fit` prints.

use perpend::statistics::{Errors, Level, Stability};
use perpend::{Binding, Fit, Status};
use perpend_table::{Model, Source};

use crate::Analysis;
use crate::figure::{count, figure, list, p_value, short};
use crate::grids::{Grid, TARGETS_SHOWN, holds_all};

const RELAXED: &str = "Errors, tests and intervals are those of the fit without inequalities, with \
                       intervals cut to what they allow";
const CONDITIONAL: &str =
    "No confidence intervals: a limit is reached, which the errors take as given";
const EARLY: &str =
    "Errors, tests and intervals are those of the optimum, which this run stopped short of";

/// The summary of what a model remembers.
pub fn summary(model: &Model) -> String {
    Analysis::of(model).summary()
}

/// The table of a bootstrap, with the middle `level` of each coefficient's values.
pub fn stability(model: &Model, found: &Stability, level: Level) -> String {
    let (title, grid) = crate::grids::stability(model, found, level);
    format!("{title}\n{}", grid.text())
}

impl Analysis<'_> {
    /// What was fitted, the coefficients, how well the problem was solved, and any findings.
    pub fn summary(&self) -> String {
        let notes = [self.quality_lines(), self.notes(), verdict(&self.model.fit)].concat();
        let mut parts = vec![heading(self.model).join("\n"), self.coefficient_grid().text()];
        parts.extend(self.accuracy_grid().map(Grid::text));
        parts.push(notes.join("\n"));
        parts.extend(self.stability.iter().map(|it| stability(self.model, it, self.request.level)));
        let findings = self.findings();
        parts.extend(
            findings.iter().map(|it| format!("Finding: {}\nRemedy: {}", it.message, it.remedy)),
        );
        parts.extend(self.diagnosis.is_some().then(|| self.other_checks().join("\n")));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n") + "\n"
    }

    pub(crate) fn quality_lines(&self) -> Vec<String> {
        let (model, fit) = (self.model, &self.model.fit);
        let [outcome] = fit.outcomes[..] else { return Vec::new() };
        let [r2, rss, objective] =
            [outcome.r2, outcome.rss, outcome.objective].map(|x| figure(x, 6));
        let kind = if fit.has_intercept || model.curve.is_some() { "R²" } else { "Uncentred R²" };
        let mut lines =
            vec![format!("{kind} {r2}, residual sum of squares {rss}, objective {objective}")];

        let it = self.quality(0);
        let figures =
            [("RMSE", it.rmse), ("adjusted R²", it.adjusted_r2), ("AIC", it.aic), ("BIC", it.bic)];
        // A diagnosis has the first two, and the test rows, in a table.
        let has_table = self.diagnosis.is_some();
        let known = figures.iter().skip(2 * usize::from(has_table)).filter(|it| it.1.is_finite());
        let mut known =
            Vec::from_iter(known.map(|(name, value)| format!("{name} {}", figure(*value, 6))));
        known.extend(
            it.f_value
                .is_finite()
                .then(|| format!("F {} (p {})", figure(it.f_value, 4), p_value(it.f_p_value))),
        );
        lines.extend((!known.is_empty()).then(|| known.join(", ")));
        if let Ok(known) = &self.uncertainty {
            let (deviation, degrees) =
                (figure(known.deviations[0], 6), count(known.degrees_of_freedom, "degree"));
            lines.push(format!("Residual deviation {deviation} on {degrees} of freedom"));
        }
        if let Some(test) =
            model.source.as_ref().and_then(|source| source.test).filter(|_| !has_table)
        {
            let (rows, r2, rmse) =
                (count(test.rows, "row"), figure(test.r2, 6), figure(test.rmse, 6));
            lines.push(format!("Test, on {rows}: {kind} {r2}, root mean squared error {rmse}"));
        }
        lines
    }

    /// What the constraints did, and how to read the errors.
    pub(crate) fn notes(&self) -> Vec<String> {
        let mut lines = constraint_notes(self.model);
        match &self.uncertainty {
            _ if self.model.fit.outcomes.len() > 1 => {}
            Ok(known) => {
                if known.errors != Errors::Classical {
                    lines.push(format!(
                        "Errors and intervals are robust to unequal variance ({})",
                        known.errors.name()
                    ));
                }
                let is_early = self.model.fit.status == Status::Stopped;
                let remarks = [
                    (known.is_relaxed, RELAXED),
                    (known.is_conditional, CONDITIONAL),
                    (is_early, EARLY),
                ];
                lines.extend(remarks.into_iter().filter(|it| it.0).map(|it| it.1.into()));
            }
            Err(reason) => lines.push(format!("No confidence intervals: {reason}")),
        }
        lines
    }
}

pub fn heading(model: &Model) -> Vec<String> {
    let fit = &model.fit;
    let mut lines = match &model.source {
        Some(source) => table_heading(fit, source),
        None if model.curve.is_some() => vec![count(fit.rows, "row")],
        None => array_heading(fit),
    };
    lines.extend(penalty_lines(model));
    lines.extend(
        fit.record.is_reweighted().then(|| "Reweighted by each row's estimated variance".into()),
    );
    lines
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
    vec![source.formula.clone(), rows]
}

fn penalty_lines(model: &Model) -> Vec<String> {
    let (mut lines, [l1, l2]) = (Vec::new(), model.penalties().unwrap_or_default());
    let penalties = [("l1", l1), ("l2", l2)].into_iter().filter(|it| it.1 > 0.0);
    let penalties: Vec<_> =
        penalties.map(|(name, value)| format!("{name} = {}", short(value))).collect();
    if !penalties.is_empty() {
        let scale = match model.standardize {
            Some(true) => "standardized",
            Some(false) => "raw",
            None => "the",
        };
        let penalties = penalties.join(" and ");
        lines.push(format!(
            "Penalty: {penalties} on {scale} coefficients; estimates are in the data's units"
        ));
    }
    if let Some(tuning) = model.tuning {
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

fn constraint_notes(model: &Model) -> Vec<String> {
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

pub fn verdict(fit: &Fit) -> Vec<String> {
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
