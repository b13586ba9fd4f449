//! The alternating direction method of multipliers, for constraints with no joint projection.
//!
//! Each block of constraints has its own image z of the unknowns x: a copy, or the values of the
//! linear rows. A step minimises the loss plus Σ y·(Mx − z) + (ρ / 2) |Mx − z|² over x, then over
//! each z, and moves the multipliers y. The answer is the first copy, which meets the bounds exactly.

use super::conjugate::Krylov;
use super::{Loss, Point, Residual, Space, Stepper};
use crate::constraint::{Feasible, Linear, Region, clamp};
use crate::linalg::Cholesky;
use crate::linalg::routines::cholesky;
use crate::set::Prox;
use crate::{Price, Result};

const RELAXATION: f64 = 1.6;

/// With more unknowns, the step in x is found by conjugate gradient.
const LARGEST_DIRECT_STEP: usize = 2500;

/// An equality is held this much more stiffly than an inequality.
const EQUALITY_STIFFNESS: f64 = 100.0;

pub struct Admm {
    at: Point,
    /// The unknowns x, with the gradient there.
    free: Point,
    blocks: Vec<Block>,
    rho: f64,
    first_rho: f64,
    factor: Option<Cholesky<f64>>,
    krylov: Krylov,
    residual: Residual,
    /// The primal and the dual residual, each relative to its terms.
    errors: [f64; 2],
    steps: usize,
    next_review: usize,
    pull: Vec<f64>,
    change: Vec<f64>,
}

struct Block {
    map: Map,
    /// The metric of the image: the step in it is metric / ρ.
    metric: Vec<f64>,
    image: Vec<f64>,
    multipliers: Vec<f64>,
    mapped: Vec<f64>,
    steps: Vec<f64>,
}

enum Map {
    Copy(Prox),
    Rows(Vec<Linear>),
}

impl Admm {
    pub fn new(space: &Space, loss: &mut Loss<'_>, start: Vec<f64>, rho: f64) -> Result<Self> {
        let Feasible { region, rows, members } = &space.feasible;
        let part = |region: &Region, members: &[_]| Feasible {
            region: region.clone(),
            rows: Vec::new(),
            members: members.to_vec(),
        };
        let copies = match Prox::new(&part(region, members), space.lasso.clone()) {
            Ok(joint) => vec![joint],
            Err(_) => {
                let (open, none) =
                    (Region::whole_space(region.lower.len()), || vec![0.0; space.size()]);
                let others =
                    members.chunks(1).map(|member| Prox::new(&part(&open, member), none()));
                let first = Prox::new(&part(region, &[]), space.lasso.clone());
                std::iter::once(first).chain(others).collect::<Result<_>>()?
            }
        };
        let of_row = |row: &Linear| {
            let square: f64 =
                row.terms.iter().map(|&(j, factor)| factor * space.metric[j] * factor).sum();
            if row.lower == row.upper && row.price.is_none() {
                square / EQUALITY_STIFFNESS
            } else {
                square
            }
        };
        let rows = (!rows.is_empty())
            .then(|| (Map::Rows(rows.clone()), rows.iter().map(of_row).collect()));
        let maps =
            copies.into_iter().map(|prox| (Map::Copy(prox), space.metric.clone())).chain(rows);
        let mut blocks = Vec::from_iter(maps.map(|(map, metric)| Block::new(map, metric, &start)));
        // Steps of no length project without any penalty.
        blocks.iter_mut().try_for_each(|block| block.project(1e100))?;

        let zeros = || vec![0.0; space.size()];
        let mut admm = Self {
            at: space.point(blocks[0].image.clone(), loss)?,
            free: space.point(start, loss)?,
            blocks,
            rho,
            first_rho: rho,
            factor: None,
            krylov: Krylov::new(space.size()),
            residual: Residual { gradient: zeros(), slack: 0.0 },
            errors: [f64::INFINITY; 2],
            steps: 0,
            next_review: 10,
            pull: zeros(),
            change: zeros(),
        };
        admm.refactor(loss)?;
        admm.assess(space);
        // The start has no multipliers yet, so it proves nothing.
        (admm.errors, admm.residual.slack) = ([f64::INFINITY; 2], f64::INFINITY);
        Ok(admm)
    }

    fn refactor(&mut self, loss: &mut Loss<'_>) -> Result<()> {
        let size = self.pull.len();
        if size > LARGEST_DIRECT_STEP {
            return Ok(());
        }
        let mut system = loss.hessian(&Vec::from_iter(0..size))?;
        for block in &self.blocks {
            for (k, metric) in block.metric.iter().enumerate() {
                let own = [(k, 1.0)];
                let terms =
                    if let Map::Rows(rows) = &block.map { &rows[k].terms[..] } else { &own };
                for &(j, b) in terms {
                    terms.iter().for_each(|&(i, a)| system[(i, j)] += self.rho / metric * a * b);
                }
            }
        }
        self.factor = cholesky(system, loss.threads);
        Ok(())
    }

    /// Solves (H + ρ Σ M'M) change = −pull.
    fn find_change(&mut self, space: &Space, loss: &mut Loss<'_>) -> Result<()> {
        let Self { blocks, rho, krylov, pull, change, .. } = self;
        if let Some(factor) = &self.factor {
            change.iter_mut().zip(&*pull).for_each(|(change, pull)| *change = -pull);
            factor.forward(change);
            factor.backward(change);
            return Ok(());
        }
        let enough = 0.01 * space.steepness(pull);
        change.fill(0.0);
        krylov.restart();
        for _ in (0..100).take_while(|_| enough > 0.0) {
            krylov.step(&space.metric, change, pull, |v, product| {
                loss.product(v, product)?;
                for block in &mut *blocks {
                    block.map.apply(v, &mut block.mapped);
                    block.map.add_transposed(product, |k| *rho * block.mapped[k] / block.metric[k]);
                }
                Ok(())
            })?;
            if space.steepness(pull) <= enough {
                break;
            }
        }
        Ok(())
    }

    /// Works out the residual of the answer, and the two errors.
    fn assess(&mut self, space: &Space) {
        let (mut apart, mut size) = (0.0, f64::MIN_POSITIVE);
        self.change.fill(0.0);
        self.residual.slack = self.at.loss - self.at.smooth - space.lasso_cost(&self.at.x);
        for block in &mut self.blocks {
            block.map.add_transposed(&mut self.change, |k| block.multipliers[k]);
            for (k, metric) in block.metric.iter().enumerate() {
                apart += (block.mapped[k] - block.image[k]).powi(2) / metric;
                size += block.mapped[k].powi(2).max(block.image[k].powi(2)) / metric;
            }
            block.map.apply(&self.at.x, &mut block.mapped);
            self.residual.slack += block.slack();
        }
        let forces = &self.change;
        for (j, force) in forces.iter().enumerate() {
            (self.residual.gradient[j], self.pull[j]) =
                (self.at.gradient[j] + force, self.free.gradient[j] + force);
        }
        // Where no constraint binds, the forces and the gradient both vanish.
        let least = 1e-4 * self.first_rho * size.sqrt();
        let terms = space.steepness(forces).max(space.steepness(&self.free.gradient)).max(least);
        self.errors = [(apart / size).sqrt(), space.steepness(&self.pull) / terms];
    }
}

impl<'a> Stepper<Loss<'a>> for Admm {
    fn point(&self) -> &Point {
        &self.at
    }

    fn rate(&self) -> f64 {
        self.rho.recip()
    }

    fn step(&mut self, space: &Space, loss: &mut Loss<'a>, _gap: f64) -> Result<()> {
        self.pull.copy_from_slice(&self.free.gradient);
        for Block { map, metric, image, multipliers, mapped, .. } in &mut self.blocks {
            map.apply(&self.free.x, mapped);
            map.add_transposed(&mut self.pull, |k| {
                multipliers[k] + self.rho * (mapped[k] - image[k]) / metric[k]
            });
        }
        self.find_change(space, loss)?;
        self.free.x.iter_mut().zip(&self.change).for_each(|(x, change)| *x += change);
        space.evaluate(loss, &mut self.free)?;
        self.blocks.iter_mut().try_for_each(|block| block.follow(&self.free.x, self.rho))?;
        self.at.x.copy_from_slice(&self.blocks[0].image);
        space.evaluate(loss, &mut self.at)?;
        self.assess(space);

        // ρ balances the two errors. It changes ever more seldom, so that the method converges.
        self.steps += 1;
        if self.steps == self.next_review {
            self.next_review += 10 + self.steps / 4;
            let [primal, dual] = self.errors.map(|error| error.max(1e-16));
            let factor = (primal / dual).sqrt().clamp(0.01, 100.0);
            if !(0.4..=2.5).contains(&factor) && factor.is_finite() {
                self.rho = (self.rho * factor).clamp(1e-5 * self.first_rho, 1e12 * self.first_rho);
                self.refactor(loss)?;
            }
        }
        Ok(())
    }

    fn residual(&self) -> Option<&Residual> {
        Some(&self.residual)
    }

    fn error(&self) -> f64 {
        self.errors[0].max(self.errors[1])
    }
}

impl Block {
    fn new(map: Map, metric: Vec<f64>, start: &[f64]) -> Self {
        let zeros = || vec![0.0; metric.len()];
        let mut image = zeros();
        map.apply(start, &mut image);
        Self { map, image, multipliers: zeros(), mapped: zeros(), steps: zeros(), metric }
    }

    /// The steps in z and y.
    fn follow(&mut self, x: &[f64], rho: f64) -> Result<()> {
        self.map.apply(x, &mut self.mapped);
        for (k, metric) in self.metric.iter().enumerate() {
            let relaxed = self.image[k] + RELAXATION * (self.mapped[k] - self.image[k]);
            self.image[k] = relaxed + self.multipliers[k] * metric / rho;
        }
        self.multipliers.copy_from_slice(&self.image);
        self.project(rho)?;
        for (k, multiplier) in self.multipliers.iter_mut().enumerate() {
            *multiplier = (*multiplier - self.image[k]) / self.steps[k];
        }
        Ok(())
    }

    fn project(&mut self, rho: f64) -> Result<()> {
        self.steps.iter_mut().zip(&self.metric).for_each(|(step, metric)| *step = metric / rho);
        let rows = match &mut self.map {
            Map::Copy(prox) => return prox.apply(&mut self.image, &self.steps),
            Map::Rows(rows) => rows,
        };
        for ((value, row), step) in self.image.iter_mut().zip(rows).zip(&self.steps) {
            let nearest = clamp(*value, row.lower, row.upper);
            *value = nearest
                + match row.price {
                    None => 0.0,
                    Some(Price::Linear(price)) => {
                        (*value - nearest) - clamp(*value - nearest, -step * price, step * price)
                    }
                    Some(Price::Squared(price)) => (*value - nearest) / (1.0 + step * price),
                };
        }
        Ok(())
    }

    /// This block's part of the duality gap at the point that was last mapped: y·(z − Mx), less the
    /// price at z.
    fn slack(&self) -> f64 {
        let entries = self.multipliers.iter().zip(&self.image).zip(&self.mapped);
        let apart: f64 = entries.map(|((y, z), mapped)| y * (z - mapped)).sum();
        let Map::Rows(rows) = &self.map else { return apart };
        rows.iter().zip(&self.image).fold(apart, |slack, (row, &z)| slack - row.cost_at(z))
    }
}

impl Map {
    fn apply(&self, x: &[f64], mapped: &mut [f64]) {
        match self {
            Self::Copy(_) => mapped.copy_from_slice(x),
            Self::Rows(rows) => {
                mapped.iter_mut().zip(rows).for_each(|(to, row)| *to = row.sum(|j| x[j]).value)
            }
        }
    }

    /// sum += M' v
    fn add_transposed(&self, sum: &mut [f64], v: impl Fn(usize) -> f64) {
        match self {
            Self::Copy(_) => sum.iter_mut().enumerate().for_each(|(j, sum)| *sum += v(j)),
            Self::Rows(rows) => rows.iter().enumerate().for_each(|(k, row)| {
                let share = v(k);
                row.terms.iter().for_each(|&(j, factor)| sum[j] += share * factor);
            }),
        }
    }
}
