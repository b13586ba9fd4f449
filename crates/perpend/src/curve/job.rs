//! A checked curve problem, and what it knows of one point.

use super::CurveMethod;
use super::linear::{Care, Linearisation, Linearise};
use super::scaled::Scaled;
use super::step::Step;
use super::target::Target;
use crate::constraint::{Feasible, Linear};
use crate::linalg::magnitude;
use crate::set::Prox;
use crate::{Error, Result, Threads};

/// Up to this condition number, J'J in double precision leaves seven digits of its inverse.
const SAFE_CONDITION: f64 = 1e9;

/// Losses here are sums over the rows: the objective times the target's weight.
pub struct Job<'a> {
    pub model: &'a dyn Linearise,
    pub target: &'a Target<'a>,
    pub feasible: &'a Feasible,
    pub rows: Vec<Linear>,
    /// The parameters whose bounds differ.
    pub moving: &'a [usize],
    /// Whether anything restricts those.
    pub is_constrained: bool,
    pub method: CurveMethod,
    pub tol: f64,
    pub limit: usize,
    pub keeps_trail: bool,
    pub threads: Threads<'a>,
}

/// A point, with its linearisation and its certificate.
#[derive(Clone)]
pub struct Site {
    pub point: Vec<f64>,
    pub linear: Linearisation,
    pub loss: f64,
    /// The Gauss-Newton step, whose gain is the certificate.
    pub newton: Step,
    /// The length of the vector whose rounding the residuals suffer.
    pub size: f64,
}

impl Job<'_> {
    /// `None` where the model or a derivative is not finite, or the loss is above `ceiling`.
    pub fn visit(&self, point: Vec<f64>, care: Care, ceiling: f64) -> Result<Option<Site>> {
        if !point.iter().all(|value| value.is_finite()) {
            return Ok(None);
        }
        let linear = self.model.linearise(&point, care, ceiling)?.filter(Linearisation::is_finite);
        let Some(linear) = linear.filter(|it| it.loss() <= ceiling) else { return Ok(None) };
        let loss = linear.loss() + self.soft_cost(&point);
        let newton = self.step(&point, &linear, &self.least_damping(&point, &linear))?;
        let terms =
            self.moving.iter().enumerate().map(|(k, &j)| linear.square(k) * point[j].powi(2));
        let size = (self.target.square + terms.sum::<f64>()).sqrt();
        Ok(Some(Site { point, linear, loss, newton, size }))
    }

    /// Just enough that the errors of J give no gain along a direction that the data leaves open.
    pub fn least_damping(&self, point: &[f64], linear: &Linearisation) -> Vec<f64> {
        let least = if linear.care == Care::Extended { 1e-20 } else { 1e-14 };
        let damping = |(k, &j): (usize, &usize)| {
            let stand_in = (linear.loss() / magnitude(point[j]).powi(2)).clamp(1e-280, 1e280);
            let square = Some(linear.square(k)).filter(|&it| it > 1e-280).unwrap_or(stand_in);
            square * (1e10 * linear.errors[k].powi(2)).clamp(least, 1e-8)
        };
        self.moving.iter().enumerate().map(damping).collect()
    }

    /// What it takes to trust a step or a certificate here.
    pub fn care_needed(&self, at: &Site) -> Result<Care> {
        let scaled = Scaled::<f64>::damped(&at.linear, &self.least_damping(&at.point, &at.linear));
        let mut factor = scaled.factor(self.threads)?;
        let is_safe =
            factor.members().len() == self.moving.len() && factor.inverse_norm() <= SAFE_CONDITION;
        Ok(if is_safe { Care::Fine } else { Care::Extended })
    }

    pub fn is_on_bound(&self, point: &[f64], j: usize) -> bool {
        let (lower, upper) = self.feasible.region.bounds_of(j);
        point[j] == lower || point[j] == upper
    }

    pub fn soft_cost(&self, point: &[f64]) -> f64 {
        self.target.weight * self.feasible.soft_cost(point, 0.0)
    }

    /// The feasible point nearest `start`. Where that lies on a bound at which the model is
    /// undefined or does not respond, as `sqrt(b)` and `b^2` are at 0, it steps inside.
    pub fn enter(&self, start: &[f64]) -> Result<Option<Site>> {
        let point = self.project(start.to_vec())?;
        let site = self.visit(point.clone(), Care::Rough, f64::INFINITY)?;
        let mut inside = point.clone();
        for (k, &j) in self.moving.iter().enumerate() {
            let (lower, upper) = self.feasible.region.bounds_of(j);
            if site.as_ref().is_none_or(|site| site.linear.square(k) == 0.0) {
                let margin = 1e-3 * magnitude(point[j]).min(upper - lower);
                inside[j] += margin * (f64::from(point[j] == lower) - f64::from(point[j] == upper));
            }
        }
        if inside == point {
            return Ok(site);
        }
        Ok(self.visit(self.project(inside)?, Care::Rough, f64::INFINITY)?.or(site))
    }

    /// Why [`enter`](Self::enter) found nothing.
    pub fn refuse_start(&self, start: &[f64]) -> Result<Site> {
        Err(match self.model.find_undefined(&self.project(start.to_vec())?)? {
            Some((row, column)) => {
                Error::Undefined { row, parameter: column.map(|k| self.moving[k]) }
            }
            None => Error::unsupported(
                "at the start, the model or a derivative is too large to square; start nearer",
            ),
        })
    }

    fn project(&self, mut point: Vec<f64>) -> Result<Vec<f64>> {
        if self.feasible.violation(&point, 0.0)? > 0.0 {
            let steps = point.iter().map(|&value| magnitude(value).clamp(1e-50, 1e50).powi(2));
            let steps: Vec<f64> = steps.collect();
            Prox::plain(self.feasible)?.apply(&mut point, &steps)?;
        }
        Ok(point)
    }
}

impl Site {
    /// The gain of a Newton step as a share of the loss, beyond what rounding explains.
    pub fn optimality(&self) -> f64 {
        self.share(self.newton.gain - 0.5 * (4.0 * f64::EPSILON * self.size).powi(2))
    }

    pub fn share(&self, gain: f64) -> f64 {
        if gain <= 0.0 || self.loss == 0.0 { 0.0 } else { (gain / self.loss).min(1.0) }
    }

    /// How far rounding may move the loss.
    pub fn noise(&self) -> f64 {
        4.0 * self.linear.precision * self.size * (2.0 * self.loss).sqrt()
            + 64.0 * f64::EPSILON * self.loss
    }
}
