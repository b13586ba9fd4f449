//! The plot of an online fit.

use perpend::faer::Mat;
use perpend_report::{Plot, plot};

/// Evenly spaced lines of the CSV that `online` prints, in bounded memory.
#[derive(Default)]
pub struct Course {
    lines: Vec<(usize, String)>,
    /// One row in two to this power is kept.
    halvings: u32,
}

impl Course {
    const MOST_LINES: usize = 2000;

    pub fn add(&mut self, text: &str) {
        for line in text.lines() {
            let row = line.split_once(',').and_then(|(row, _)| row.parse::<usize>().ok());
            let is_kept = |row: &usize| row.trailing_zeros() >= self.halvings;
            self.lines.extend(row.filter(is_kept).map(|row| (row, line.into())));
            if self.lines.len() > Self::MOST_LINES {
                self.halvings += 1;
                self.lines.retain(|it| it.0.trailing_zeros() >= self.halvings);
            }
        }
    }

    /// The coefficients with these `names` end each line.
    pub fn plot(&self, names: &[String]) -> Plot {
        let mut coef = Mat::full(self.lines.len(), names.len(), f64::NAN);
        for (k, (_, line)) in self.lines.iter().enumerate() {
            let cells = (0..names.len()).rev().zip(line.rsplit(','));
            cells.for_each(|(j, cell)| coef[(k, j)] = cell.parse().unwrap_or(f64::NAN));
        }
        plot::rolling(names, &|k| self.lines[k].0 as f64, coef.as_ref())
    }
}
