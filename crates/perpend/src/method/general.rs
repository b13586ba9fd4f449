//! The exact method for any linear rows, hard or soft, with bounds and a lasso.
//!
//! A step is one call of the dual active-set method on a working set of coefficients. Further steps
//! refine it, and then the set gains the coefficients outside it that pull.

use super::Position;
use crate::Result;
use crate::driver::{Iterate, Run, State};
use crate::linalg::{Real, length};
use crate::model::{Quadratic, Subspace};
use crate::polyhedron::{Cost, Line, Polyhedron};

/// Up to this many columns, the working set is all of them.
const FEW_COLUMNS: usize = 400;
const FEWEST_TO_ENTER: usize = 48;
const MOST_REFINEMENTS: usize = 40;

/// The estimated relative error at which a first step needs no refinement.
const SETTLED: f64 = 1e-12;

pub struct General<'a, T> {
    /// The scaled coefficients, and then the intercept over the unit of y.
    pub point: Vec<T>,
    /// The gradient there, without the lasso.
    pub gradient: Vec<T>,
    /// What an intercept off its best value adds to the objective, and what the soft rows add.
    pub surplus: (f64, f64),
    pub subspace: Subspace<'a, T>,
    /// Its lines are the rows, then the intercept, then the working set.
    pub polyhedron: Polyhedron<T>,
    /// What each coefficient costs on its own, in scaled units.
    costs: Vec<Cost>,
    /// The combination of rows that the working set cannot meet.
    ray: Option<Vec<T>>,
    /// The lengths of the steps on this working set.
    moves: Vec<f64>,
    /// The objective when the working set last lost members.
    lowest: T,
}

impl<'a, T: Real> General<'a, T> {
    /// The model must be anchored at zero, and `at` within the bounds.
    pub fn new(model: &Quadratic<'a, T>, at: &Position<T>) -> Result<Self> {
        let (design, size) = (model.design, at.offset.len());
        let lasso = |j: usize| model.lasso.get(j).copied().unwrap_or(0.0);
        let cost = |(j, (lower, upper))| Cost::of_coefficient(lower, upper, lasso(j));
        let is_sparse = design.wide().is_some();
        let starts_free = |&j: &usize| match is_sparse {
            true => model.is_loose(j, &at.offset) && at.offset[j] != T::ZERO,
            false => size <= FEW_COLUMNS || model.is_loose(j, &at.offset),
        };
        let columns = Vec::from_iter((0..size).filter(starts_free));
        let intercept =
            if design.centred { model.intercept(&at.offset) / model.unit() } else { 0.0 };
        let mut general = Self {
            point: [&at.offset[..], &[T::from(intercept)]].concat(),
            gradient: Vec::new(),
            surplus: (0.0, 0.0),
            subspace: Subspace::new(design, &columns, model.task.threads)?,
            polyhedron: Polyhedron::new(Vec::new(), 0),
            costs: model.region.bounds().enumerate().map(cost).collect(),
            ray: None,
            moves: Vec::new(),
            lowest: T::from(f64::INFINITY),
        };
        general.draw_lines(model);
        Ok(general)
    }

    /// Runs to the end, and returns the sensitivity of the answer.
    pub fn descend(
        &mut self,
        model: &Quadratic<'a, T>,
        at: &mut Position<T>,
        run: &mut Run,
    ) -> Result<f64> {
        self.moves.clear();
        self.evaluate(model, at);
        run.drive(&mut Steps { general: self, model, at }, model.task.threads)?;
        let is_regular = self.subspace.independent == self.subspace.columns().len();
        let is_usable = self.ray.is_none() && (is_regular || T::IS_EXTENDED);
        Ok(if is_usable { self.subspace.sensitivity } else { f64::INFINITY })
    }

    pub fn is_infeasible(&self) -> bool {
        self.ray.is_some()
    }

    /// The intercept in the user's units.
    pub fn intercept(&self, model: &Quadratic<'a, T>) -> f64 {
        self.point[self.costs.len()].to_f64() * model.unit()
    }

    /// How hard each coefficient outside the working set pulls, once the rows' forces are added to
    /// the gradient.
    pub fn pulls(&self, balanced: &[T]) -> impl Iterator<Item = (usize, f64)> {
        let mut is_outside = vec![true; self.costs.len()];
        self.subspace.columns().iter().for_each(|&j| is_outside[j] = false);
        (0..self.costs.len()).filter(move |&j| is_outside[j]).map(move |j| {
            let (before, after) = self.costs[j].slopes_at(self.point[j].to_f64());
            // No finite cost counts against a ray.
            let felt =
                |slope: f64| if self.ray.is_some() && slope.is_finite() { 0.0 } else { slope };
            let slope = balanced[j].to_f64();
            (j, (slope + felt(before)).max(-slope - felt(after)))
        })
    }

    /// The gradient with the forces added, and the typical error of its entries.
    pub fn balanced(&self, model: &Quadratic<'a, T>, offset: &[T]) -> (Vec<T>, f64) {
        let mut balanced = self.gradient.clone();
        let forces = self.polyhedron.add_forces(&mut balanced);
        (balanced, model.gradient_noise(offset) + T::EPSILON * forces)
    }

    /// The forces of the bounds, the intercept's and the rows', in the user's units.
    pub fn multipliers(&self, model: &Quadratic<'a, T>) -> Vec<f64> {
        let (unit, rows) = (model.unit(), model.task.feasible.rows.len());
        let mut slopes = self.gradient.clone();
        (0..rows)
            .for_each(|row| self.polyhedron.add_line(row, self.polyhedron.force(row), &mut slopes));
        let of_bounds = self.costs.iter().enumerate().map(|(j, cost)| {
            let (z, force) = (self.point[j].to_f64(), -slopes[j].to_f64());
            let lasso = model.lasso.get(j).copied().unwrap_or(0.0);
            let of_lasso = if z == 0.0 { force.clamp(-lasso, lasso) } else { lasso.copysign(z) };
            let (before, after) = cost.slopes_at(z);
            let is_bounded = before.is_infinite() || after.is_infinite();
            if is_bounded { (force - of_lasso) * unit * (unit / model.to_user(j)) } else { 0.0 }
        });
        let of_line = |line: usize| self.polyhedron.force(line) * unit * unit;
        of_bounds.chain([of_line(rows)]).chain((0..rows).map(of_line)).collect()
    }

    fn draw_lines(&mut self, model: &Quadratic<'a, T>) {
        let (feasible, size, unit) = (model.task.feasible, self.costs.len(), model.unit());
        let units = Vec::from_iter((0..size).map(|j| model.to_user(j)).chain([unit]));
        let to_user = |j: usize| units[j];
        let rows = feasible.rows.iter().map(|row| {
            Line::new(&row.terms, to_user, Cost::of_row(row).times(1.0 / unit).times(1.0 / unit))
        });
        let (lowest, highest) = feasible.region.intercept;
        let intercept =
            Line::new(&[(size, 1.0)], to_user, Cost::of_coefficient(lowest, highest, 0.0));
        let own =
            self.subspace.columns().iter().map(|&j| Line::new(&[(j, 1.0)], |_| 1.0, self.costs[j]));
        self.polyhedron = Polyhedron::new(rows.chain([intercept]).chain(own).collect(), size + 1);
        (self.ray, self.moves) = (None, Vec::new());
    }

    fn evaluate(&mut self, model: &Quadratic<'a, T>, at: &mut Position<T>) {
        let (size, unit) = (at.offset.len(), model.unit());
        at.offset.iter_mut().enumerate().for_each(|(j, d)| *d = self.point[j] + model.zero(j));
        let value = model.evaluate_smooth(&at.offset, &mut self.gradient);
        let level = if model.design.centred {
            model.excess_level(&at.offset, self.point[size])
        } else {
            T::ZERO
        };
        for (slope, axis) in self.gradient.iter_mut().zip(&model.design.axes) {
            *slope = *slope + level * T::from_quad(axis.mean);
        }
        self.gradient.push(level);
        let user =
            |j: usize| self.point[j].to_f64() * if j < size { model.to_user(j) } else { unit };
        let soft = model.task.feasible.rows.iter().map(|row| row.cost(user)).sum::<f64>();
        self.surplus = (0.5 * level.to_f64().powi(2), soft / unit / unit);
        at.value = value + model.lasso_cost(&at.offset) + T::from(self.surplus.0 + self.surplus.1);
    }

    fn is_refined(&self) -> bool {
        let negligible = 0.25 * T::EPSILON.max(1e-22) * length(&self.point);
        match self.moves[..] {
            [] => false,
            _ if self.ray.is_some() || self.moves.len() > MOST_REFINEMENTS => true,
            [.., last] if last <= negligible => true,
            [_, .., before, last] => last > 0.5 * before,
            [first, second] => second < 1e-9 * first && !T::IS_EXTENDED,
            // A first step that made no long detour has all the digits that another could give.
            [_] => {
                let Subspace { sensitivity, independent, .. } = self.subspace;
                !T::IS_EXTENDED
                    && independent == self.subspace.columns().len()
                    && sensitivity * self.polyhedron.most_rounding()
                        <= SETTLED * length(&self.point)
            }
        }
    }

    /// Returns whether the working set has changed.
    fn revise(&mut self, model: &Quadratic<'a, T>, at: &Position<T>) -> Result<bool> {
        let (balanced, noise) = match &self.ray {
            Some(ray) => (ray.clone(), 100.0 * T::EPSILON * length(ray)),
            // An exact fit has nothing to gain.
            None if at.value.to_f64() <= model.value_noise(&at.offset) => return Ok(false),
            None => self.balanced(model, &at.offset),
        };
        let mut entering = Vec::from_iter(self.pulls(&balanced).filter(|it| it.1 > noise));
        entering.sort_unstable_by(|a, b| b.1.total_cmp(&a.1));

        // Members leave only after a gain, so no working set comes twice.
        let mut columns = self.subspace.columns().to_vec();
        let (members, is_singular) = (columns.len(), self.subspace.independent < columns.len());
        let has_gained = self.ray.is_none() && at.value < self.lowest;
        if has_gained
            && (!entering.is_empty() && model.design.wide().is_some()
                || is_singular && !T::IS_EXTENDED)
        {
            columns.retain(|&j| model.is_loose(j, &at.offset));
            self.lowest = at.value;
        }
        if entering.is_empty() && columns.len() == members {
            return Ok(false);
        }
        entering.truncate(columns.len().max(FEWEST_TO_ENTER));
        columns.extend(entering.iter().map(|it| it.0));
        self.subspace = Subspace::new(model.design, &columns, model.task.threads)?;
        self.draw_lines(model);
        Ok(self.subspace.columns().len() == columns.len())
    }
}

struct Steps<'r, 'a, T> {
    general: &'r mut General<'a, T>,
    model: &'r Quadratic<'a, T>,
    at: &'r mut Position<T>,
}

impl<T: Real> Iterate for Steps<'_, '_, T> {
    fn state(&self) -> State {
        let (Self { general, model, at }, unit) = (self, self.model.unit());
        let (balanced, _) = general.balanced(model, &at.offset);
        let inside = general.subspace.columns().iter().map(|&j| balanced[j].size());
        let slopes = inside.chain(general.pulls(&balanced).map(|it| it.1.max(0.0)));
        let violation =
            model.task.feasible.violation(&model.coef(&at.offset), general.intercept(model));
        State {
            loss: at.value.to_f64().max(0.0) * unit * unit,
            gradient_norm: slopes.map(|slope| slope * slope).sum::<f64>().sqrt() * unit,
            violation: violation.unwrap_or(f64::NAN),
            rate: 1.0,
            validation_loss: f64::NAN,
        }
    }

    fn has_step(&mut self) -> Result<bool> {
        let is_finite = self.at.value.to_f64().is_finite();
        Ok(is_finite && (!self.general.is_refined() || self.general.revise(self.model, self.at)?))
    }

    fn step(&mut self) -> Result<()> {
        let General { point, gradient, subspace, polyhedron, ray, moves, .. } = &mut *self.general;
        let mut change = point.clone();
        *ray =
            polyhedron.minimise(subspace, point, gradient, self.model.task.threads)?.map(|found| {
                let mut combination = vec![T::ZERO; point.len()];
                for &(line, share) in &found.lines {
                    polyhedron.add_line(line, share * polyhedron.scale_of(line), &mut combination);
                }
                combination
            });
        T::add_scaled(&mut change, T::from(-1.0), point);
        // A step may be far from exact, however little the point has moved in all.
        moves.push(length(&change) + 1e4 * polyhedron.most_rounding());
        self.general.evaluate(self.model, self.at);
        Ok(())
    }
}
