//! Accelerated projected gradient, to guess the active set before anything is factorised.

use super::Position;
use crate::constraint::Feasible;
use crate::driver::{Iterate, Run, State};
use crate::iterative::{Direction, FullBatch, Objective, Point, Space, StepRule, Stepper};
use crate::linalg::Real;
use crate::model::Quadratic;
use crate::{GradientDescent, Result};

const MOST_STEPS: usize = 40;

/// Steps from zero, or from even shares of a sum, until the bounds that hold have nearly settled.
pub fn guess<T: Real>(model: &Quadratic<'_, T>, run: &mut Run) -> Result<Position<T>> {
    let size = model.design.size();
    let feasible = Feasible { region: model.region.clone(), rows: Vec::new(), members: Vec::new() };
    let lasso = if model.lasso.is_empty() { vec![0.0; size] } else { model.lasso.clone() };
    let space = Space::plain(feasible, lasso);
    let mut smooth = Smooth {
        model,
        at: Position { offset: vec![T::ZERO; size], gradient: Vec::new(), value: T::ZERO },
    };
    let even_share = |j: usize| match &model.region.equality {
        Some(equality) if equality.factors[j] != 0.0 => {
            equality.total / (size as f64 * equality.factors[j])
        }
        _ => 0.0,
    };
    let start = space.start((0..size).map(even_share).collect(), &mut smooth)?;
    let (direction, step) = (Some(Direction::Nesterov), Some(StepRule::Backtracking));
    let descent = GradientDescent { direction, step, ..GradientDescent::default() };
    let stepper = FullBatch::new(&descent, &space, start, 1.0)?;
    let mut guess = Guess { smooth, space, stepper, rooms: Vec::new(), steps: 0, calm_steps: 0 };
    run.drive(&mut guess, model.task.threads)?;
    Ok(Position::new(model, guess.point().x.iter().map(|&z| T::from(z)).collect()))
}

struct Smooth<'r, 'a, T> {
    model: &'r Quadratic<'a, T>,
    at: Position<T>,
}

impl<T: Real> Objective for Smooth<'_, '_, T> {
    const IS_QUADRATIC: bool = true;

    fn evaluate(&mut self, x: &[f64], gradient: &mut [f64]) -> Result<f64> {
        self.at.offset.iter_mut().zip(x).for_each(|(to, &from)| *to = T::from(from));
        let value = self.model.evaluate_smooth(&self.at.offset, &mut self.at.gradient);
        gradient.iter_mut().zip(&self.at.gradient).for_each(|(to, from)| *to = from.to_f64());
        Ok(value.to_f64())
    }
}

struct Guess<'r, 'a, T> {
    smooth: Smooth<'r, 'a, T>,
    space: Space,
    stepper: FullBatch,
    /// Whether each coefficient is off its bounds and kink.
    rooms: Vec<bool>,
    steps: usize,
    /// For how many steps almost no coefficient has met or left a bound.
    calm_steps: usize,
}

impl<T: Real> Guess<'_, '_, T> {
    fn point(&self) -> &Point {
        &self.stepper.at
    }
}

impl<T: Real> Iterate for Guess<'_, '_, T> {
    fn state(&self) -> State {
        let (model, Point { x, gradient, loss, .. }) = (self.smooth.model, self.point());
        let offset: Vec<T> = x.iter().map(|&z| T::from(z)).collect();
        let slope =
            |(j, &g): (usize, &f64)| T::from(g + self.space.lasso[j] * model.sign(j, &offset));
        let mut gradient: Vec<T> = gradient.iter().enumerate().map(slope).collect();
        let free = Vec::from_iter((0..x.len()).filter(|&j| model.is_loose(j, &offset)));
        model.balance(&mut gradient, &offset, &free);
        Position { offset, gradient, value: T::from(*loss) }.state(model, self.stepper.rate)
    }

    fn has_step(&mut self) -> Result<bool> {
        Ok(self.steps < MOST_STEPS && self.calm_steps < 3)
    }

    fn step(&mut self) -> Result<()> {
        self.stepper.step(&self.space, &mut self.smooth, f64::NAN)?;
        let Smooth { model, at } = &self.smooth;
        let rooms = Vec::from_iter((0..at.offset.len()).map(|j| model.is_loose(j, &at.offset)));
        let changes = rooms.iter().zip(&self.rooms).filter(|(now, before)| now != before).count();
        self.calm_steps = if changes <= rooms.len() / 256 { self.calm_steps + 1 } else { 0 };
        (self.rooms, self.steps) = (rooms, self.steps + 1);
        Ok(())
    }
}
