//! The penalty on each coefficient, in the user's units: lasso · |b| + ridge · b² / 2.

use crate::Result;
use crate::error::{Rule, check_length};
use crate::set::Norm;

#[derive(Clone, Copy, Default)]
pub struct Penalty<'a> {
    pub l1: f64,
    pub l2: f64,
    pub weights: Option<&'a [f64]>,
    pub standardize: bool,
    pub ball: Option<Pressure<'a>>,
}

/// The multiplier of a ball, which acts as a lasso or a ridge on the coefficients inside it.
#[derive(Clone, Copy)]
pub struct Pressure<'a> {
    pub norm: Norm,
    pub is_inside: &'a [bool],
    pub strength: f64,
    /// That of the ball whose search this one is part of.
    pub outer: Option<&'a Pressure<'a>>,
}

impl Penalty<'_> {
    pub fn check(&self, columns: usize) -> Result<()> {
        Rule::NotNegative.check("l1", self.l1)?;
        Rule::NotNegative.check("l2", self.l2)?;
        let Some(weights) = self.weights else { return Ok(()) };
        check_length("penalty_weights", weights.len(), columns)?;
        Rule::NotNegative.check_each("penalty_weights", weights)
    }

    pub fn has_lasso(&self) -> bool {
        self.l1 > 0.0 || self.balls(Norm::One).next().is_some()
    }

    pub fn has_ridge(&self) -> bool {
        self.l2 > 0.0 || self.balls(Norm::Two).next().is_some()
    }

    pub fn is_none(&self) -> bool {
        !self.has_lasso() && !self.has_ridge()
    }

    /// For column j, whose deviation is given.
    pub fn lasso(&self, j: usize, deviation: f64) -> f64 {
        self.l1 * self.weight(j) * self.unit(deviation) + self.pressure(Norm::One, j)
    }

    /// The square root, which stays in range.
    pub fn ridge_root(&self, j: usize, deviation: f64) -> f64 {
        if !self.has_ridge() {
            return 0.0;
        }
        let own = (self.l2 * self.weight(j)).sqrt() * self.unit(deviation);
        if self.ball.is_some() { own.hypot(self.pressure(Norm::Two, j).sqrt()) } else { own }
    }

    pub fn value(&self, coef: &[f64], deviations: &[f64]) -> f64 {
        let term = |(j, (b, &deviation)): (usize, (&f64, &f64))| {
            self.lasso(j, deviation) * b.abs() + 0.5 * (self.ridge_root(j, deviation) * b).powi(2)
        };
        coef.iter().zip(deviations).enumerate().map(term).sum()
    }

    fn weight(&self, j: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[j])
    }

    fn unit(&self, deviation: f64) -> f64 {
        if self.standardize { deviation } else { 1.0 }
    }

    fn pressure(&self, norm: Norm, j: usize) -> f64 {
        self.balls(norm).filter(|it| it.is_inside[j]).fold(0.0, |sum, it| sum + it.strength)
    }

    fn balls(&self, norm: Norm) -> impl Iterator<Item = &Pressure<'_>> {
        std::iter::successors(self.ball.as_ref(), |ball| ball.outer)
            .filter(move |it| it.norm == norm)
    }
}
