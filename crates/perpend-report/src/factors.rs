//! What `perpend nmf` prints.

use perpend::Progress;
use perpend::faer::MatRef;
use perpend::nmf::Factorization;
use serde_json::{Map, Value, json};

use crate::Report;
use crate::figure::{align, count, figure, list};

const LEADERS_SHOWN: usize = 5;

/// Each component with its size and its largest columns, and how well the problem was solved.
pub fn factor_summary(found: &Factorization, names: Option<&[String]>) -> String {
    let Factorization { w, h, status, .. } = found;
    let row = |k: usize| {
        let mut columns = Vec::from_iter((0..h.ncols()).filter(|&j| h[(k, j)] > 0.0));
        columns.sort_by(|&a, &b| h[(k, b)].total_cmp(&h[(k, a)]));
        let name = |&j: &usize| names.map_or_else(|| j.to_string(), |names| names[j].clone());
        let size = w.col(k).norm_l2() * h.row(k).norm_l2();
        vec![
            format!("component{}", k + 1),
            figure(size, 6),
            list(columns.iter().take(LEADERS_SHOWN).map(name)),
        ]
    };
    let header = ["", "norm", "largest columns"].map(String::from).to_vec();
    let [r2, rss, objective] = [found.r2, found.rss, found.objective].map(|it| figure(it, 6));
    let (iterations, optimality) =
        (count(found.iterations, "iteration"), figure(found.optimality, 2));
    let runs = Some(found.values.len()).filter(|&runs| runs > 1);
    let runs = runs.map_or_else(String::new, |runs| format!("best of {runs} runs, "));
    let title = if status.is_failure() { "Not solved" } else { "Stopped" };
    format!(
        "{}, {}, rank {}\n\n{}\n\nUncentred R² {r2}, residual sum of squares {rss}, objective \
         {objective}\nStatus: {} ({runs}{iterations}; optimality {optimality})\n{}",
        count(w.nrows(), "row"),
        count(h.ncols(), "column"),
        h.nrows(),
        align(header, (0..h.nrows()).map(row), 1),
        status.name(),
        found.reason.as_ref().map_or_else(String::new, |reason| format!("{title}: {reason}\n")),
    )
}

/// The summary, and an object with both factors as lists of rows.
pub fn factorization(found: &Factorization, names: Option<&[String]>) -> Report {
    let series =
        |(name, field): (&str, _)| (name.into(), found.history.iter().map(field).collect());
    let json = json!({
        "status": found.status.name(),
        "reason": found.reason,
        "objective": found.objective,
        "rss": found.rss,
        "r2": found.r2,
        "rows": found.w.nrows(),
        "rank": found.h.nrows(),
        "iterations": found.iterations,
        "optimality": found.optimality,
        "violation": 0.0,
        "values": found.values,
        "history": Map::from_iter(Progress::FIELDS.into_iter().map(series)),
        "columns": names,
        "W": factor_rows(found.w.as_ref()),
        "H": factor_rows(found.h.as_ref()),
    });
    Report { text: factor_summary(found, names), json }
}

/// A list of rows.
pub fn factor_rows(factor: MatRef<'_, f64>) -> Value {
    factor.row_iter().map(|row| Value::from_iter(row.iter().copied())).collect()
}
