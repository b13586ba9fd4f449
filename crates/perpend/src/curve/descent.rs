//! Levenberg-Marquardt and Gauss-Newton: shorten a step until the loss follows its prediction.

use super::CurveMethod;
use super::job::{Job, Site};
use super::linear::Care;
use crate::Result;
use crate::driver::{Iterate, State};
use crate::linalg::magnitude;

const FIRST_DAMPING: f64 = 1e-3;
const LEAST_DAMPING: f64 = 1e-22;
const MOST_TRIALS: usize = 120;

/// Once a point is certified, this many failed trials end the search for more digits.
const POLISHING_TRIALS: usize = 4;

/// A step may not shrink the square of a column of J by more than this, beyond what it gains. That
/// is a leap onto a plateau, as when a rate grows until its exponential is gone.
const EVAPORATION: f64 = 1e-4;

/// What the damping holds back.
#[derive(Clone, Copy)]
pub enum Caution {
    /// Each parameter's effect on the model. It suits most starts.
    Effects,
    /// Each parameter's change as a share of itself. It suits starts that are orders of magnitude off.
    Shares,
}

pub struct Descent<'a> {
    job: &'a Job<'a>,
    at: Site,
    /// As [`Fit::trail`](crate::Fit::trail), up to the point before this one.
    trail: Vec<f64>,
    next: Option<Site>,
    caution: Caution,
    start: Vec<f64>,
    /// The squares of the columns of J, which fade by half with each step.
    memory: Vec<f64>,
    damping: f64,
    /// The share of the Gauss-Newton step that was last taken.
    rate: f64,
    care: Care,
    /// Whether to try the undamped step near a minimum. Its first failure ends that.
    is_bold: bool,
}

impl<'a> Descent<'a> {
    pub fn new(job: &'a Job<'a>, at: Site, caution: Caution) -> Self {
        let (start, memory) = (at.point.clone(), vec![0.0; job.moving.len()]);
        let (damping, care) = (FIRST_DAMPING, Care::Rough);
        Self {
            job,
            at,
            trail: Vec::new(),
            next: None,
            caution,
            start,
            memory,
            damping,
            rate: 1.0,
            care,
            is_bold: true,
        }
    }

    /// The last point, and on request the trail.
    pub fn finish(mut self) -> (Site, Vec<f64>) {
        self.mark();
        (self.at, self.trail)
    }

    fn mark(&mut self) {
        if self.job.keeps_trail {
            self.trail.extend(self.at.point.iter().chain([&0.0]));
        }
    }

    /// Linearises again, if this point needs more care than it had. Returns whether it did.
    pub fn sharpen(&mut self) -> Result<bool> {
        let needed = self.job.care_needed(&self.at)?;
        if self.at.linear.care >= needed {
            return Ok(false);
        }
        let Some(site) = self.job.visit(self.at.point.clone(), needed, f64::INFINITY)? else {
            return Ok(false);
        };
        (self.at, self.care, self.damping) = (site, needed, self.damping.min(FIRST_DAMPING));
        Ok(true)
    }

    /// A loss within `tol` fixes a parameter only to √tol of its scale, so the run goes on until
    /// the step is a thousandth of that.
    fn is_polished(&self) -> bool {
        let (tol, optimality) = (self.job.tol, self.at.optimality());
        let is_still =
            |(to, from): (&f64, &f64)| (to - from).abs() <= 1e-3 * tol.sqrt() * from.abs();
        optimality <= tol * tol
            || optimality <= tol && self.at.newton.point.iter().zip(&self.at.point).all(is_still)
    }

    fn is_near(&self) -> bool {
        self.at.optimality() < 1e-3
    }

    fn search(&mut self) -> Result<Option<Site>> {
        let (noise, optimality) = (self.at.noise(), self.at.optimality());
        if optimality <= self.job.tol {
            self.care = self.care.max(Care::Fine);
        }
        if self.damping < 1e-12 && self.job.care_needed(&self.at)? == Care::Extended {
            self.care = Care::Extended;
        }
        let (metric, mut growth, mut has_dared) = (self.metric(), 2.0, false);
        self.rate = 1.0;
        for _ in 0..if optimality <= self.job.tol { POLISHING_TRIALS } else { MOST_TRIALS } {
            self.job.threads.check()?;
            let (point, predicted) = self.trial(&metric)?;
            let is_timid = predicted <= noise && predicted < 0.01 * self.at.newton.gain;
            if is_timid && self.job.method == CurveMethod::LevenbergMarquardt && !has_dared {
                // The damping may hide the only direction that is left.
                (self.damping, has_dared) = (LEAST_DAMPING, true);
                continue;
            }
            if is_timid || point == self.at.point {
                break;
            }
            let site = self.job.visit(point, self.care, self.at.loss + noise)?;
            if let Some(site) = site.filter(|site| self.accepts(site, predicted)) {
                let agreement =
                    if predicted > noise { (self.at.loss - site.loss) / predicted } else { 1.0 };
                let factor = (1.0 - (2.0 * agreement - 1.0).powi(3)).max(0.1);
                self.damping = (self.damping * factor).max(LEAST_DAMPING);
                return Ok(Some(site));
            }
            (self.damping, self.rate) = (self.damping * growth, 0.5 * self.rate);
            self.is_bold &= !self.is_near();
            growth = (2.0 * growth).min(16.0);
        }
        Ok(None)
    }

    /// The next point to try, and the gain that it should bring.
    fn trial(&self, metric: &[f64]) -> Result<(Vec<f64>, f64)> {
        let Site { point, linear, newton, .. } = &self.at;
        if self.job.method == CurveMethod::GaussNewton || self.is_bold && self.is_near() {
            let back = |(to, from): (&f64, &f64)| to - (1.0 - self.rate) * (to - from);
            return Ok((
                newton.point.iter().zip(point).map(back).collect(),
                self.rate * newton.gain,
            ));
        }
        let mut damping = self.job.least_damping(point, linear);
        damping.iter_mut().zip(metric).for_each(|(least, scale)| *least += self.damping * scale);
        self.job.step(point, linear, &damping).map(|step| (step.point, step.gain))
    }

    fn accepts(&self, site: &Site, predicted: f64) -> bool {
        let (at, fall) = (&self.at, self.at.loss - site.loss);
        if predicted <= at.noise() {
            // The loss is too coarse to judge so short a step, but the certificate is not.
            return fall > at.noise()
                || fall >= -at.noise() && site.newton.gain < 0.95 * at.newton.gain;
        }
        let least = EVAPORATION * (site.loss / at.loss).min(1.0);
        let survives = |k: usize| site.linear.square(k) >= least * at.linear.square(k);
        // An amplitude that lands on zero rightly takes other parameters' effects with it.
        let lands = |j: usize| site.point[j] != at.point[j] && self.job.is_on_bound(&site.point, j);
        fall > 1e-4 * predicted
            && ((0..self.memory.len()).all(survives) || (0..at.point.len()).any(lands))
    }

    /// The scale of each parameter's damping. Neither kind depends on the parameters' units.
    fn metric(&mut self) -> Vec<f64> {
        let Site { point, linear, .. } = &self.at;
        let moving = self.job.moving.iter().copied().enumerate();
        moving
            .clone()
            .for_each(|(k, _)| self.memory[k] = linear.square(k).max(0.5 * self.memory[k]));
        let (of_start, reach) = match self.caution {
            Caution::Effects => (1.0, 2.0 * self.at.loss),
            Caution::Shares => {
                let effects = moving.clone().map(|(k, j)| linear.square(k) * point[j].powi(2));
                (0.01, effects.fold(0.0, f64::max))
            }
        };
        let scale = |(k, j): (usize, usize)| {
            let size = point[j].abs().max(of_start * self.start[j].abs());
            let by_share = (reach / magnitude(size).powi(2)).min(1e280);
            match self.caution {
                // A parameter that began at zero has no size of its own.
                _ if self.start[j] == 0.0 && self.memory[k] > 0.0 => self.memory[k],
                Caution::Effects => by_share.max(self.memory[k]),
                Caution::Shares => by_share,
            }
        };
        moving.map(scale).collect()
    }
}

impl Iterate for Descent<'_> {
    fn state(&self) -> State {
        let Site { linear, newton, point, loss, .. } = &self.at;
        let unheld = self.job.moving.iter().enumerate().map(|(k, &j)| {
            let rows = self.job.rows.iter().zip(newton.forces.iter().skip(point.len()));
            let of_rows = rows.flat_map(|(row, force)| {
                row.terms.iter().filter(move |term| term.0 == j).map(move |term| force * term.1)
            });
            let held = newton.forces.get(j).unwrap_or(&0.0) + of_rows.sum::<f64>();
            (linear.pull::<f64>(k) - held).powi(2) / linear.square(k)
        });
        let (weight, squares) = (self.job.target.weight, unheld.filter(|it| it.is_finite()));
        State {
            loss: loss / weight,
            gradient_norm: (squares.sum::<f64>() / weight).sqrt(),
            violation: self.job.feasible.violation(point, 0.0).unwrap_or(f64::NAN),
            rate: match self.job.method {
                CurveMethod::GaussNewton => self.rate,
                CurveMethod::LevenbergMarquardt => 1.0 / (1.0 + self.damping),
            },
            validation_loss: f64::NAN,
        }
    }

    fn has_step(&mut self) -> Result<bool> {
        loop {
            self.next = if self.is_polished() { None } else { self.search()? };
            if self.next.is_some() || !self.sharpen()? {
                return Ok(self.next.is_some());
            }
        }
    }

    fn step(&mut self) -> Result<()> {
        self.mark();
        self.next.take().into_iter().for_each(|next| self.at = next);
        Ok(())
    }
}
