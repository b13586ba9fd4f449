//! The CSV of an online fit: a line for each row of its table.

use std::fmt::Write;

use perpend::stream::{Estimate, Trace};

use super::Output;
use crate::predict::push_cell;

const OWN_COLUMNS: [&str; 3] = ["row", "prediction", "status"];

pub struct Lines {
    output: Output,
    has_intercept: bool,
    /// What has not been written yet.
    text: String,
}

impl Lines {
    /// It begins with the header.
    pub fn new(output: Output, names: &[String], has_intercept: bool) -> Self {
        let mut text = String::new();
        match output {
            Output::Nothing => {}
            Output::Predictions => text = OWN_COLUMNS[..2].join(",") + "\n",
            Output::Coefficients => {
                text = OWN_COLUMNS.join(",") + if has_intercept { ",Intercept," } else { "," };
                for name in names {
                    let suffix = if OWN_COLUMNS.contains(&&**name) { " (coefficient)" } else { "" };
                    push_cell(&mut text, &format!("{name}{suffix}"));
                }
                text.pop();
                text.push('\n');
            }
        }
        Self { output, has_intercept, text }
    }

    pub fn are_wanted(&self) -> bool {
        self.output != Output::Nothing
    }

    /// For rows that were learned, after `done` others.
    pub fn push_trace(&mut self, done: usize, trace: &Trace) {
        for (k, &prediction) in trace.prediction.iter().enumerate() {
            let status = trace.standing[k].name();
            self.push(done + k, prediction, status, trace.intercept[k], trace.coef_of(k));
        }
    }

    /// For a row that was not learned, after `done` others.
    pub fn push_unlearned(&mut self, done: usize, prediction: f64, status: &str, now: &Estimate) {
        self.push(done, prediction, status, now.intercept, &now.coef);
    }

    pub fn flush<E>(&mut self, write: impl FnOnce(&str) -> Result<(), E>) -> Result<(), E> {
        let written = if self.text.is_empty() { Ok(()) } else { write(&self.text) };
        self.text.clear();
        written
    }

    fn push(&mut self, index: usize, prediction: f64, status: &str, intercept: f64, coef: &[f64]) {
        _ = write!(self.text, "{}", index + 1);
        self.push_number(prediction);
        if self.output == Output::Coefficients {
            self.text.extend([",", status]);
            let intercept = self.has_intercept.then_some(&intercept);
            intercept.into_iter().chain(coef).for_each(|&value| self.push_number(value));
        }
        self.text.push('\n');
    }

    fn push_number(&mut self, value: f64) {
        self.text.push(',');
        if !value.is_nan() {
            self.text += ryu::Buffer::new().format(value);
        }
    }
}
