//! All the constraints of a problem, sorted by what it takes to meet them.

use super::restriction::{self, Restriction};
use super::{Constraint, Equality, Linear, Member, Region, conflict, contradiction, worse};
use crate::{Result, Threads};

/// Some point meets the region and the hard rows. Unknowns are numbered by column, and the
/// intercept comes last.
#[derive(Clone, Debug)]
pub(crate) struct Feasible {
    /// It has an equality only if there are no other rows.
    pub region: Region,
    pub rows: Vec<Linear>,
    pub members: Vec<Member>,
}

impl Feasible {
    /// Checks the constraints, and that they do not contradict each other.
    pub fn new(
        constraints: &[Constraint],
        columns: usize,
        has_intercept: bool,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let region = Region::whole_space(columns);
        let mut feasible = Self { region, rows: Vec::new(), members: Vec::new() };
        let (mut consistent, mut quotients) = (true, Vec::new());
        restriction::for_each(constraints, columns, has_intercept, |_, restriction| {
            match restriction {
                Restriction::Bounds { unknown, lower, upper, factor } if factor.abs() != 1.0 => {
                    quotients.push((unknown, lower, upper));
                }
                Restriction::Bounds { unknown, lower, upper, .. } => {
                    consistent &= feasible.region.narrow(unknown, lower, upper);
                }
                Restriction::Row(row) => feasible.rows.push(row),
                Restriction::Curved(member) => feasible.members.push(member),
                Restriction::Impossible => consistent = false,
            }
        })?;
        // A bound that came from a division gives way to another that only its rounding crosses.
        for (unknown, lower, upper) in quotients {
            let (least, most) = feasible.region.bounds_of(unknown);
            let lower = if restriction::is_rounding(lower, most) { lower.min(most) } else { lower };
            let upper =
                if restriction::is_rounding(upper, least) { upper.max(least) } else { upper };
            consistent &= feasible.region.narrow(unknown, lower, upper);
        }
        feasible.absorb_lone_equality();
        if consistent
            && feasible.region.reaches_total()
            && contradiction::find(&feasible.region, &feasible.rows, threads)?.is_none()
            && feasible.members.iter().all(|member| member.meets_box(&feasible.region))
        {
            return Ok(feasible);
        }
        Err(conflict::explain(constraints, columns, has_intercept, threads)?)
    }

    pub fn absorb_lone_equality(&mut self) {
        if let [row] = &self.rows[..] {
            self.region.equality = Equality::of(row, self.columns());
            self.rows.retain(|_| self.region.equality.is_none());
        }
    }

    pub fn columns(&self) -> usize {
        self.region.lower.len()
    }

    /// Whether the region is all there is.
    pub fn is_region(&self) -> bool {
        self.rows.is_empty() && self.members.is_empty()
    }

    /// Whether there are only bounds, and none on the intercept.
    pub fn is_box(&self) -> bool {
        let (lower, upper) = self.region.intercept;
        self.is_region()
            && self.region.equality.is_none()
            && lower.is_infinite()
            && upper.is_infinite()
    }

    pub fn is_whole_space(&self) -> bool {
        self.is_region() && self.region.is_whole_space()
    }

    /// The rows, with the region's equality as one of them.
    pub fn all_rows(&self) -> Vec<Linear> {
        self.region.equality.iter().map(Equality::to_row).chain(self.rows.clone()).collect()
    }

    /// The largest breach of a hard constraint, relative to its terms.
    pub fn violation(&self, coef: &[f64], intercept: f64) -> Result<f64> {
        let value = |unknown: usize| coef.get(unknown).copied().unwrap_or(intercept);
        let hard = self.rows.iter().filter(|row| row.price.is_none());
        let linear = hard.map(|row| row.sum(value).breach(row.lower, row.upper));
        let worst = linear.fold(self.region.violation(coef, intercept), worse);
        self.members.iter().try_fold(worst, |worst, member| {
            let values: Vec<f64> = member.columns.iter().map(|&j| coef[j]).collect();
            Ok(worse(worst, member.set.breach(&values)?))
        })
    }

    /// What the soft rows add to the objective.
    pub fn soft_cost(&self, coef: &[f64], intercept: f64) -> f64 {
        let value = |unknown: usize| coef.get(unknown).copied().unwrap_or(intercept);
        self.rows.iter().fold(0.0, |sum, row| sum + row.cost(value))
    }
}

impl Member {
    /// Whether the point of the box that is nearest zero lies in the set, if that is a ball.
    fn meets_box(&self, region: &Region) -> bool {
        let nearest = |&j: &usize| super::clamp(0.0, region.lower[j], region.upper[j]);
        self.set.ball().is_none_or(|(norm, radius)| {
            norm.of(self.columns.iter().map(nearest)) <= radius * (1.0 + super::FEASIBLE)
        })
    }
}
