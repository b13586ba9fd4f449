//! What the constraints did to a fit: which of them hold it, and how hard.

use std::collections::HashMap;

use super::restriction::{self, Restriction};
use super::{Constraint, FEASIBLE, Unknown};
use crate::Fit;

/// A constraint that is met with equality or, if it is soft, broken.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    /// The user's text, or a label such as `lower[3]`. Rows that share one count together.
    pub label: String,
    /// The unknowns that it holds.
    pub unknowns: Vec<Unknown>,
    /// How fast the objective falls as an inequality is loosened, or as the right side of an
    /// equality rises. NaN where the method gives none.
    pub multiplier: f64,
    /// How far a soft constraint is broken, in its own units. `None` for a hard one.
    pub slack: Option<f64>,
}

impl Fit {
    /// The active and the soft ones among the constraints that this was fitted under, in their
    /// order. Empty with several targets.
    pub fn bindings<'c>(&self, constraints: &'c [Constraint]) -> Vec<Binding> {
        let columns = self.columns();
        let value = |unknown: usize| self.coef.get(unknown).copied().unwrap_or(self.intercept());
        let force = |index: usize| self.multipliers.get(index).copied().unwrap_or(f64::NAN);
        let name = |j| if j < columns { Unknown::Coefficient(j) } else { Unknown::Intercept };
        let mut is_claimed = vec![false; columns + 1];
        let (mut rows, mut members) = (columns + 1.., (0..self.multipliers.len()).rev());
        let (mut bindings, mut positions) = (Vec::<Binding>::new(), HashMap::new());

        let take = |label: restriction::Label<'c>, restriction| {
            let (unknowns, multiplier, slack): (Vec<usize>, f64, _) = match restriction {
                Restriction::Bounds { unknown, lower, upper, factor } => {
                    let (at, force) = (value(unknown), force(unknown));
                    if at != lower && at != upper {
                        return;
                    }
                    // Of several bounds at one place, the first that is pressed takes the force.
                    let is_pressed = !(force > 0.0 && at != upper || force < 0.0 && at != lower);
                    let takes = is_pressed && !std::mem::replace(&mut is_claimed[unknown], true);
                    let share = if takes || force.is_nan() { force / factor } else { 0.0 };
                    (vec![unknown], if lower == upper { share } else { share.abs() }, None)
                }
                Restriction::Row(row) => {
                    let (sum, force) = (row.sum(value), rows.next().map_or(f64::NAN, force));
                    let is_at = |limit| sum.excess_over(limit).abs() <= FEASIBLE;
                    let is_broken = sum.breach(row.lower, row.upper) > FEASIBLE;
                    let holds = is_at(row.lower) || is_at(row.upper) || is_broken;
                    if !holds && row.price.is_none() {
                        return;
                    }
                    let held = row.terms.iter().map(|term| term.0).filter(|_| holds).collect();
                    let slack = row.price.map(|_| if is_broken { row.slack(value) } else { 0.0 });
                    (held, if row.lower == row.upper { force } else { force.abs() }, slack)
                }
                Restriction::Curved(member) => {
                    let force = members.next().map_or(f64::NAN, force);
                    let length =
                        |norm: crate::set::Norm| norm.of(member.columns.iter().map(|&j| value(j)));
                    match member.set.ball() {
                        Some((norm, radius)) if length(norm) >= radius * (1.0 - 1e-9) => {}
                        _ => return,
                    }
                    (member.columns, force, None)
                }
                Restriction::Impossible => return,
            };
            let position = *positions.entry(label).or_insert(bindings.len());
            if position == bindings.len() {
                let label = label.to_string();
                bindings.push(Binding { label, unknowns: Vec::new(), multiplier: 0.0, slack });
            }
            let binding = &mut bindings[position];
            binding.unknowns.extend(unknowns.into_iter().map(name));
            binding.multiplier += multiplier;
            binding.slack = binding.slack.map(|known| known.max(slack.unwrap_or(0.0)));
        };
        let is_single = self.outcomes.len() == 1;
        if !is_single
            || restriction::for_each(constraints, columns, self.has_intercept, take).is_err()
        {
            return Vec::new();
        }
        for binding in &mut bindings {
            binding.unknowns.sort_unstable();
            binding.unknowns.dedup();
        }
        bindings
    }
}
