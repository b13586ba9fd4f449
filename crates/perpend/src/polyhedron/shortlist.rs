//! Which line to hold next. Any that is far out of place does as well as the farthest, so most steps
//! look only at those that were farthest when all were last measured.

use super::line::LONGEST;
use super::{CLOSE_ENOUGH, Polyhedron, ROUNDINGS};
use crate::linalg::{Real, length};

/// The list takes one line in this many, but no fewer lines than this.
const SHARE: usize = 8;

/// It is drawn up again once its worst line is down to this share of the worst that it began with.
const STALE: f64 = 0.3;

#[derive(Clone, Default)]
pub(super) struct Shortlist {
    /// Each with its urgency when it was listed.
    lines: Vec<(usize, f64)>,
    least_urgency: f64,
}

/// A line that has crossed a kink.
pub(super) struct Displaced<T> {
    pub line: usize,
    pub kink: usize,
    pub excess: T,
    urgency: f64,
}

impl<T: Real> Polyhedron<T> {
    /// `None` if every line is in place. Equalities come first.
    pub(super) fn most_displaced(&mut self, point: &[T]) -> Option<Displaced<T>> {
        let plays = CLOSE_ENOUGH * length(point) + ROUNDINGS * T::EPSILON * length(&self.travel);
        // The last term stands for squares that underflow.
        let most_play = LONGEST * plays + 1e-150;
        let listed = self.shortlist.lines.iter();
        let worst = listed
            .filter_map(|&(line, _)| self.displaced(line, point, most_play))
            .reduce(|worst, next| if next.urgency > worst.urgency { next } else { worst });
        if let Some(worst) = worst.filter(|it| it.urgency > self.shortlist.least_urgency) {
            return Some(worst);
        }

        let mut lines = std::mem::take(&mut self.shortlist.lines);
        let all = (0..self.lines.len()).filter_map(|line| self.displaced(line, point, most_play));
        lines.clear();
        lines.extend(all.map(|it| (it.line, it.urgency)));
        lines.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));
        lines.truncate(SHARE.max(self.lines.len() / SHARE));
        let worst = lines.first().and_then(|it| self.displaced(it.0, point, most_play));
        let least_urgency = worst.as_ref().map_or(0.0, |worst| STALE * worst.urgency);
        self.shortlist = Shortlist { lines, least_urgency };
        worst
    }

    /// Rounding can put no line further out than `most_play`.
    #[inline(always)]
    fn displaced(&self, index: usize, point: &[T], most_play: f64) -> Option<Displaced<T>> {
        let line = Some(&self.lines[index]).filter(|_| !self.is_excused[index])?;
        let (kink, excess) = line.crossing(point)?;
        let urgency = excess.size() * if line.is_equality() { 1e6 } else { 1.0 };
        (excess.size() > most_play || excess.size() > line.weigh(|j| self.play(point, j)))
            .then_some(Displaced { line: index, kink, excess, urgency })
    }

    /// How far a coordinate may be from where it seems.
    fn play(&self, point: &[T], j: usize) -> f64 {
        CLOSE_ENOUGH * point[j].size() + self.rounding(j)
    }
}
