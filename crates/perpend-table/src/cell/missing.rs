//! The spellings of a missing value.

use super::{Notation, number, tidy};

const USUAL: [&str; 13] =
    ["", "NA", "N/A", "NaN", "-NaN", "NaT", "null", "?", "#N/A", "#NA", "<NA>", "n.a.", "\\N"];

/// The usual spellings, and those that the user has declared.
#[derive(Clone, Debug, Default)]
pub struct Missing {
    declared: Vec<String>,
}

impl Missing {
    pub fn declare(&mut self, spelling: &str) {
        let spelling = tidy(spelling.into()).into_owned();
        if !self.declared.contains(&spelling) {
            self.declared.push(spelling);
        }
    }

    pub fn declared(&self) -> &[String] {
        &self.declared
    }

    /// Whether `text` marks a missing value in any column.
    pub fn has(&self, text: &str) -> bool {
        // `Nat` is a name, and `NaT` a missing time.
        let is =
            |usual: &str| text.eq_ignore_ascii_case(usual) && (usual != "NaT" || text == usual);
        USUAL.into_iter().any(is) || self.declared.iter().any(|declared| declared == text)
    }

    /// Whether `text` marks a missing number. `None` and `.` can be levels of a category.
    pub fn has_for_number(&self, text: &str) -> bool {
        self.has(text) || text == "." || text.eq_ignore_ascii_case("None")
    }

    /// The declared numbers, so that -200 also matches -200.0. Each comes as a float32 holds it too.
    pub fn numbers(&self, notation: Notation) -> Vec<f64> {
        let read = |text: &String| number(text).or_else(|| notation.read(text).ok());
        self.declared.iter().filter_map(read).flat_map(|n| [n, f64::from(n as f32)]).collect()
    }
}
