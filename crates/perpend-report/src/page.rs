//! The HTML report: one page that loads nothing, and runs nothing. Maud escapes every text.

use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use perpend_table::{Result, write_atomically};

use crate::figure::count;
use crate::grids::{self, Grid};
use crate::summary::{heading, verdict};
use crate::{Analysis, Plot};

/// Longer tables are cut, which keeps the page small however wide the model.
const MOST_ROWS: usize = 1000;
const MOST_ROWS_IN_A_NOTEBOOK: usize = 60;

const WITHOUT_ROWS: &str = "This report was made without the rows, so it has no findings and no \
                            plots of residuals. For those, use fit.report(path, X, y) or \
                            fit.report(path, table), or give the command a file. They need a \
                            single target.";
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

impl Analysis<'_> {
    /// The whole report, with `extra` plots after its own.
    pub fn page(&self, extra: &[Plot]) -> Result<String> {
        let (heading, plots) = (heading(self.model), self.plots()?);
        let has_test = self.diagnosis.as_ref().is_some_and(|found| found.test.is_some());
        let stability =
            self.stability.as_ref().map(|it| grids::stability(self.model, it, self.request.level));
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (heading[0]) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body {
                    h1 { (heading[0]) }
                    (paragraphs(&heading[1..]))
                    (paragraphs(&verdict(&self.model.fit)))
                    h2 { "Findings" }
                    (self.finding_boxes())
                    h2 { "Coefficients" }
                    (table(&self.coefficient_grid(), MOST_ROWS))
                    (paragraphs(&self.notes()))
                    h2 { "Quality" }
                    @if let Some(grid) = self.accuracy_grid() { (table(&grid, MOST_ROWS)) }
                    (paragraphs(&self.quality_lines()))
                    @if let Some((title, grid)) = stability {
                        h2 { "Stability" } p { (title) } (table(&grid, MOST_ROWS))
                    }
                    h2 { "Plots" }
                    div.plots {
                        @for plot in plots.iter().chain(extra) {
                            figure { (PreEscaped(plot.svg())) figcaption { (plot.caption()) } }
                        }
                    }
                    @if let Some(grid) = self.column_grid() {
                        h2 { "Columns" } (table(&grid, MOST_ROWS))
                    }
                    @if let Some(grid) = self.case_grid() {
                        h2 { @if has_test { "Some test rows" } @else { "Some training rows" } }
                        (table(&grid, MOST_ROWS))
                    }
                }
            }
        };
        Ok(page.into_string())
    }

    /// Writes the page, all of it or nothing.
    pub fn save_page(&self, path: &Path, extra: &[Plot]) -> Result<()> {
        write_atomically(path, &self.page(extra)?)
    }

    /// The summary as a piece of HTML, for a notebook.
    pub fn fragment(&self) -> String {
        let notes = [self.quality_lines(), self.notes(), verdict(&self.model.fit)].concat();
        let fragment = html! {
            // Notebooks would otherwise typeset whatever stands between two dollar signs.
            div.tex2jax_ignore.mathjax_ignore {
                (paragraphs(&heading(self.model)))
                (table(&self.coefficient_grid(), MOST_ROWS_IN_A_NOTEBOOK))
                (paragraphs(&notes))
            }
        };
        fragment.into_string()
    }

    fn finding_boxes(&self) -> Markup {
        let findings = self.findings();
        html! {
            @for advice in &findings {
                div.finding { p { (advice.message) } p { b { "Remedy: " } (advice.remedy) } }
            }
            @if self.diagnosis.is_none() {
                p { (WITHOUT_ROWS) }
            }
            (paragraphs(&self.other_checks()))
        }
    }
}

fn paragraphs(lines: &[String]) -> Markup {
    html! { @for line in lines { p { (line) } } }
}

fn table(grid: &Grid, most_rows: usize) -> Markup {
    let side = |k: usize| {
        if (1..=grid.figures).contains(&k) { "text-align:right" } else { "text-align:left" }
    };
    html! {
        div.table { table {
            thead { tr {
                @for (k, title) in grid.header.iter().enumerate() { th style=(side(k)) { (title) } }
            } }
            tbody {
                @for row in grid.rows.iter().take(most_rows) {
                    tr { @for k in 0..grid.header.len() {
                        td style=(side(k)) dir="auto" { (row.get(k).map_or("", String::as_str)) }
                    } }
                }
            }
        } }
        @if grid.rows.len() > most_rows {
            p { (count(grid.rows.len() - most_rows, "more row")) " not shown" }
        }
    }
}
