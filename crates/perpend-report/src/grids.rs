//! The tables of an analysis, as cells that the summary and the page both lay out.

use std::collections::BTreeMap;

use perpend::statistics::{Accuracy, Level, Stability};
use perpend::{Binding, Fit, Unknown};
use perpend_table::Model;

use crate::Analysis;
use crate::figure::{align, count, figure, p_value, unbounded};

pub const TARGETS_SHOWN: usize = 6;
const CASES_SHOWN: usize = 10;

/// Names, then `figures` columns of numbers, then any remarks.
pub struct Grid {
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
    pub figures: usize,
}

impl Grid {
    /// Every column but the first holds figures.
    fn new(header: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Self {
        let (figures, header) = (header.len() - 1, header.iter().map(|&title| title.into()));
        Self { header: header.collect(), rows: rows.collect(), figures }
    }

    pub fn text(self) -> String {
        align(self.header, self.rows.into_iter(), self.figures)
    }
}

fn named(name: impl Into<String>, cells: impl IntoIterator<Item = String>) -> Vec<String> {
    std::iter::once(name.into()).chain(cells).collect()
}

/// The quantiles at which an interval ends, such as `2.5%` and `97.5%`.
fn ends(level: Level) -> [String; 2] {
    [-0.5, 0.5].map(|side| percent(0.5 + side * level.share()))
}

pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e10).round() / 1e8)
}

/// A constraint on every coefficient, such as a fixed sum, is named once and not on each row.
pub fn holds_all(active: &Binding, fit: &Fit) -> bool {
    let held = active.unknowns.iter().filter(|unknown| **unknown != Unknown::Intercept);
    fit.columns() > 1 && held.count() == fit.columns()
}

impl Analysis<'_> {
    pub(crate) fn coefficient_grid(&self) -> Grid {
        let (model, fit) = (self.model, &self.model.fit);
        if fit.outcomes.len() > 1 {
            return self.many_targets();
        }
        let mut marks = BTreeMap::<Unknown, Vec<&str>>::new();
        for active in model.active.iter().filter(|active| !holds_all(active, fit)) {
            active
                .unknowns
                .iter()
                .for_each(|&held| marks.entry(held).or_default().push(&active.label));
        }
        let row = |(name, unknown): (String, Unknown)| {
            let mut cells = vec![name, figure(fit.value(unknown, 0), 6)];
            if let Some(it) = self.interval(unknown, 0) {
                cells.extend([figure(it.std_error, 4), figure(it.t_value, 4), p_value(it.p_value)]);
                cells.extend([it.lower, it.upper].map(|end| figure(end, 5)));
            }
            cells.extend(marks.get(&unknown).map(|labels| labels.join("; ")));
            cells
        };
        let [lower, upper] = ends(self.request.level);
        let header = ["", "estimate", "std error", "t", "p", &lower, &upper];
        let header = &header[..if self.uncertainty.is_ok() { 7 } else { 2 }];
        let mut grid = Grid::new(header, model.unknowns().into_iter().map(row));
        grid.header.extend((!marks.is_empty()).then(|| "active constraint".into()));
        grid
    }

    fn many_targets(&self) -> Grid {
        let (fit, shown) = (&self.model.fit, 0..self.model.fit.outcomes.len().min(TARGETS_SHOWN));
        let estimates = |(name, unknown): (String, Unknown)| {
            named(name, shown.clone().map(|target| figure(fit.value(unknown, target), 6)))
        };
        let r2 = named("R²", shown.clone().map(|target| figure(fit.outcomes[target].r2, 6)));
        let rows = self.model.unknowns().into_iter().map(estimates).chain([r2]).collect();
        let names = self.model.targets.as_ref();
        let name =
            |target: usize| names.map_or_else(|| format!("y{target}"), |all| all[target].clone());
        Grid { header: named("", shown.clone().map(name)), rows, figures: shown.len() }
    }

    pub(crate) fn accuracy_grid(&self) -> Option<Grid> {
        let found = self.diagnosis.as_ref()?;
        let row = |(name, it): (&str, &Accuracy)| {
            let figures = [it.r2, it.adjusted_r2, it.rmse, it.mae].map(|value| figure(value, 6));
            named(name, [it.rows.to_string()].into_iter().chain(figures))
        };
        let parts = [("training", &found.training)]
            .into_iter()
            .chain(found.test.iter().map(|it| ("test", it)));
        Some(Grid::new(&["", "rows", "R²", "adjusted R²", "RMSE", "MAE"], parts.map(row)))
    }

    pub(crate) fn column_grid(&self) -> Option<Grid> {
        let [means, deviations] = self.spreads()?;
        let inflation = self.diagnosis.as_ref().map_or(&[][..], |found| &found.inflation);
        let names = self.model.names().into_iter().chain([self.model.response_name()]);
        let row = |(j, name): (usize, String)| {
            let spread = [means[j], deviations[j]].map(|value| figure(value, 6));
            named(name, spread.into_iter().chain(inflation.get(j).map(|&it| unbounded(it, 3))))
        };
        let header = ["", "mean", "deviation", "variance inflation"];
        let header = &header[..if inflation.is_empty() { 3 } else { 4 }];
        Some(Grid::new(header, names.enumerate().map(row)))
    }

    /// Some test rows or, for want of any, training rows.
    pub(crate) fn case_grid(&self) -> Option<Grid> {
        let found = self.diagnosis.as_ref()?;
        let sample = &found.test.as_ref().unwrap_or(&found.training).sample;
        let mut cases = Vec::from_iter(sample.iter().take(CASES_SHOWN));
        cases.sort_by_key(|case| case.row);
        let rows = cases.into_iter().map(|case| {
            let figures = [case.actual, case.predicted, case.error()].map(|value| figure(value, 6));
            named(self.row_number(case).to_string(), figures)
        });
        Some(Grid::new(&["row", "actual", "predicted", "error"], rows))
    }
}

/// What a bootstrap found, and its table.
pub fn stability(model: &Model, stability: &Stability, level: Level) -> (String, Grid) {
    let row = |(name, unknown): (String, Unknown)| {
        let it = stability.of(unknown, level);
        let figures = [it.mean, it.deviation, it.low, it.high].map(|value| figure(value, 5));
        named(name, figures.into_iter().chain([format!("{:.1}%", 100.0 * it.nonzero)]))
    };
    let ([low, high], resamples) = (ends(level), count(stability.resamples(), "resample"));
    let header = ["", "mean", "deviation", &low, &high, "non-zero"];
    let unsolved = Some(stability.unsolved).filter(|&it| it > 0);
    let unsolved = unsolved.map_or_else(String::new, |it| format!(", {it} of them not solved"));
    let title =
        format!("Stability over {resamples}{unsolved}. These ranges are not confidence intervals.");
    (title, Grid::new(&header, model.unknowns().into_iter().map(row)))
}
