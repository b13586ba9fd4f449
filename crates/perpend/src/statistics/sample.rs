//! A few of many rows, kept for plots and for pointing at.

/// One row, and what the fit makes of it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case {
    /// Counted from zero. In a table, among the rows that are complete and of positive weight.
    pub row: usize,
    /// Its target.
    pub actual: f64,
    /// What the fit gives for it.
    pub predicted: f64,
    /// Its weight, or 1.
    pub weight: f64,
    /// NaN, as is the distance, for a test row or where the fit has no intervals.
    pub leverage: f64,
    /// Cook's distance: how far the fit would move without the row.
    pub distance: f64,
}

impl Case {
    /// Actual less predicted.
    pub fn error(&self) -> f64 {
        self.actual - self.predicted
    }

    /// The error times the root of the weight, which should have one variance throughout.
    pub fn residual(&self) -> f64 {
        self.error() * self.weight.sqrt()
    }
}

/// Any rows with the lowest lots are spread evenly over all, whichever thread saw them.
#[inline(always)]
pub(super) fn lot(row: u32) -> u32 {
    row.wrapping_add(1).wrapping_mul(0x9E37_79B9)
}

/// The cases with the lowest keys so far.
#[derive(Clone)]
pub(super) struct Lowest {
    count: usize,
    /// No key above this can make it.
    pub bar: f64,
    kept: Vec<(f64, Case)>,
}

impl Lowest {
    pub fn new(count: usize) -> Self {
        Self { count, bar: f64::INFINITY, kept: Vec::new() }
    }

    pub fn offer(&mut self, key: f64, case: Case) {
        self.kept.push((key, case));
        if self.kept.len() >= 2 * self.count {
            self.bar = self.kept.select_nth_unstable_by(self.count, Self::order).1.0;
            self.kept.truncate(self.count);
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.kept.into_iter().for_each(|(key, case)| self.offer(key, case));
    }

    /// From the lowest key up.
    pub fn into_cases(mut self) -> Vec<Case> {
        self.kept.sort_unstable_by(Self::order);
        self.kept.into_iter().take(self.count).map(|(_, case)| case).collect()
    }

    fn order(a: &(f64, Case), b: &(f64, Case)) -> std::cmp::Ordering {
        a.0.total_cmp(&b.0).then(a.1.row.cmp(&b.1.row))
    }
}
