//! Findings in plain words, each with its remedy.

use perpend::statistics::{Case, Diagnosis, Finding, Test};

use crate::Analysis;
use crate::figure::{figure, list, p_value, unbounded};

const AGAINST_OVERFITTING: &str =
    "Use fewer columns or more rows, or a penalty that cross-validation chooses.";

/// What was found, and what to do about it.
#[derive(Clone, Debug)]
pub struct Advice {
    /// As [`Finding::name`].
    pub kind: &'static str,
    /// What was found.
    pub message: String,
    /// What to do about it.
    pub remedy: &'static str,
}

impl Analysis<'_> {
    /// Empty if all is well, or no rows were read.
    pub fn findings(&self) -> Vec<Advice> {
        let Some(diagnosis) = &self.diagnosis else { return Vec::new() };
        let advise = |finding: Finding| {
            let (message, remedy) = self.words(&finding, diagnosis);
            Advice { kind: finding.name(), message, remedy }
        };
        diagnosis.findings().into_iter().map(advise).collect()
    }

    /// What was looked for and not found, and what could not be looked for.
    pub(crate) fn other_checks(&self) -> Vec<String> {
        let Some(found) = &self.diagnosis else { return Vec::new() };
        let findings = found.findings();
        let was_run = |test: Test| found.has_residuals() && !test.p_value.is_nan();
        let checks = [
            ("collinear", "collinear columns", !found.inflation.is_empty()),
            ("overfitting", "overfitting", found.test.is_some() || !found.leave_one_out.is_nan()),
            ("unequal_variance", "unequal variance", was_run(found.equal_variance)),
            ("non_normal", "non-normal residuals", was_run(found.normality)),
            (
                "influential",
                "influential rows",
                found.has_residuals() && !found.influential.is_empty(),
            ),
        ];
        let line = |(title, wanted): (&str, bool)| {
            let unfound =
                checks.iter().filter(|check| findings.iter().all(|it| it.name() != check.0));
            let topics = Vec::from_iter(unfound.filter(|it| it.2 == wanted).map(|it| it.1));
            (!topics.is_empty()).then(|| format!("{title}: {}", topics.join(", ")))
        };
        [("No sign of", true), ("Not checked for this fit", false)]
            .into_iter()
            .filter_map(line)
            .collect()
    }

    fn words(&self, finding: &Finding, found: &Diagnosis) -> (String, &'static str) {
        let size = |value: f64| unbounded(value, 3);
        match finding {
            Finding::Collinear(columns) => {
                let names = self.model.names();
                let entry = |&j: &usize| format!("{} ({})", names[j], size(found.inflation[j]));
                let (columns, condition) = (list(columns.iter().map(entry)), size(found.condition));
                (
                    format!(
                        "Some columns are nearly combinations of the others, so their coefficients \
                         are unstable. Variance inflation: {columns}. Condition number: {condition}."
                    ),
                    "Drop or combine some of them, or add an l2 penalty. Predictions suffer little.",
                )
            }
            Finding::Overfitting(unseen) => {
                let rows = if found.test.is_some() { "test rows" } else { "rows left out in turn" };
                let [unseen, seen] = [*unseen, found.training.rmse].map(|it| figure(it, 4));
                (
                    format!(
                        "The model overfits: its RMSE is {unseen} on {rows}, and {seen} on training rows."
                    ),
                    AGAINST_OVERFITTING,
                )
            }
            Finding::Saturated => (
                "The model has a coefficient for every row, so it would fit any data exactly."
                    .into(),
                AGAINST_OVERFITTING,
            ),
            Finding::UnequalVariance => (
                format!(
                    "The residuals have unequal variance (Breusch–Pagan p {}), so classical errors \
                     and prediction intervals mislead.",
                    p_value(found.equal_variance.p_value)
                ),
                "Ask for robust errors (--errors robust), refit with estimated weights (--reweight, \
                 or fit.reweighted), or model the logarithm of the response.",
            ),
            Finding::NonNormal => (
                format!(
                    "The residuals are not normal (skewness {}, excess kurtosis {}, Jarque–Bera p \
                     {}), so prediction intervals mislead, and with few rows so do the others.",
                    size(found.skewness),
                    size(found.excess_kurtosis),
                    p_value(found.normality.p_value)
                ),
                "Look in the Q-Q plot for outliers or a missing term, or transform the response.",
            ),
            Finding::Influential(cases) => {
                let entry = |case: &Case| {
                    let (actual, distance) = (figure(case.actual, 6), size(case.distance));
                    format!(
                        "row {} (actual {actual}, Cook's distance {distance})",
                        self.row_number(case)
                    )
                };
                (
                    format!("Single rows pull the fit: {}.", list(cases.iter().map(entry))),
                    "Check them for mistakes, and see whether the conclusions hold without them.",
                )
            }
        }
    }

    /// Arrays count from 0, and tables count their usable rows from 1.
    pub fn row_number(&self, case: &Case) -> usize {
        case.row + usize::from(self.model.source.is_some())
    }
}
