//! The settings of gradient descent: sampling × direction × step rule.

use std::str::FromStr;

use crate::error::{Rule, check_count};
use crate::{Error, Result};

const DEFAULT_BATCH: usize = 32;

/// Gradient descent. What is left out is worked out from the data, so that the default is right
/// without tuning: `GradientDescent { batch_size: Some(32), ..GradientDescent::default() }`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct GradientDescent {
    /// Used as given. The default comes from the data's curvature.
    pub learning_rate: Option<f64>,
    /// The rows in one step. The default is all of them.
    pub batch_size: Option<usize>,
    /// The default is `Momentum` if `momentum` is given, and otherwise `Plain`.
    pub direction: Option<Direction>,
    /// β, the share of the last direction that is kept. The default is 0.9, except that full-batch
    /// Nesterov raises it as it goes.
    pub momentum: Option<f64>,
    /// The share of the mean squared gradient that is kept: 0.9 for RMSProp, 0.999 for Adam.
    pub beta2: Option<f64>,
    /// Added to the root of that mean. The default is 1e-8 with a rate, and without one
    /// that root over all the coefficients.
    pub epsilon: Option<f64>,
    /// The default is `Fixed`, except that full-batch RMSProp and Adam with no rate backtrack.
    pub step: Option<StepRule>,
    /// The rate in an epoch, counted from 0, is rate / (1 + decay · epoch).
    pub decay: f64,
    /// The greatest length of a gradient, on scaled columns.
    pub clip: Option<f64>,
    /// Whether each epoch takes the rows in a new order.
    pub shuffle: bool,
    /// Whether to centre and scale the columns.
    pub scale: bool,
    /// Whether the answer is a mean of the iterates. The default is to average batches with no rate.
    pub average: Option<bool>,
    /// Whether to correct each batch by the full gradient at the start of its epoch (SVRG).
    pub variance_reduction: bool,
}

/// What a step follows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// The gradient g.
    Plain,
    /// v = β v + (1 − β) g
    Momentum,
    /// The gradient at b + β (b − previous b), with adaptive restart.
    Nesterov,
    /// g / (√s + ε), where s = β₂ s + (1 − β₂) g².
    RmsProp,
    /// v / (√s + ε), with both corrected for their start at zero.
    Adam,
}

/// How long a step is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepRule {
    /// The rate, perhaps decayed.
    Fixed,
    /// Halved until the loss falls as its gradient promised.
    Backtracking,
    /// s's / s'y, from the last step s and the change y in the gradient.
    BarzilaiBorwein,
}

impl Default for GradientDescent {
    fn default() -> Self {
        Self {
            learning_rate: None,
            batch_size: None,
            direction: None,
            momentum: None,
            beta2: None,
            epsilon: None,
            step: None,
            decay: 0.0,
            clip: None,
            shuffle: true,
            scale: true,
            average: None,
            variance_reduction: false,
        }
    }
}

impl GradientDescent {
    /// The settings behind a name such as `sgd` or `adam`.
    pub fn named(name: &str) -> Option<Self> {
        let plain = Self::default();
        Some(match name {
            "gd" => plain,
            "sgd" => Self { batch_size: Some(1), ..plain },
            "minibatch" => Self { batch_size: Some(DEFAULT_BATCH), ..plain },
            "svrg" => Self { batch_size: Some(1), variance_reduction: true, ..plain },
            "plain" => return None,
            _ => Self { direction: Some(name.parse().ok()?), ..plain },
        })
    }

    /// The nearest name.
    pub fn name(&self) -> &'static str {
        match (self.batch_size, self.direction()) {
            _ if self.variance_reduction => "svrg",
            (Some(1), _) => "sgd",
            (Some(_), _) => "minibatch",
            (None, Direction::Plain) => "gd",
            (None, direction) => direction.name(),
        }
    }

    /// Refuses a value out of range, and a setting that the others would leave unused.
    pub fn check(&self) -> Result<()> {
        Rule::Positive.check("learning_rate", self.learning_rate)?;
        check_count("batch_size", self.batch_size)?;
        Rule::Share.check("momentum", self.momentum)?;
        Rule::Share.check("beta2", self.beta2)?;
        Rule::Positive.check("epsilon", self.epsilon)?;
        Rule::NotNegative.check("decay", self.decay)?;
        Rule::Positive.check("clip", self.clip)?;

        let (direction, is_full) = (self.direction(), self.batch_size.is_none());
        let searches = self.step.is_some_and(|step| step != StepRule::Fixed);
        let is_spectral = self.step == Some(StepRule::BarzilaiBorwein);
        let faults = [
            (
                self.momentum.is_some()
                    && matches!(direction, Direction::Plain | Direction::RmsProp),
                "momentum needs the direction momentum, nesterov or adam",
            ),
            (
                self.beta2.or(self.epsilon).is_some() && !direction.is_adaptive(),
                "beta2 and epsilon need the direction rmsprop or adam",
            ),
            (
                searches && !is_full,
                "a step that is not fixed compares losses, so it takes no batch_size",
            ),
            (searches && self.decay > 0.0, "decay needs a fixed step"),
            (
                is_spectral && (direction != Direction::Plain || self.clip.is_some()),
                "the barzilai-borwein step needs the plain direction, and no clip",
            ),
            (is_full && self.average == Some(true), "average needs a batch_size"),
            (is_full && self.variance_reduction, "variance_reduction needs a batch_size"),
        ];
        faults.iter().find(|fault| fault.0).map_or(Ok(()), |fault| Err(Error::unsupported(fault.1)))
    }

    pub(crate) fn direction(&self) -> Direction {
        self.direction.unwrap_or(if self.momentum.is_some() {
            Direction::Momentum
        } else {
            Direction::Plain
        })
    }

    pub(super) fn beta(&self) -> f64 {
        match self.direction() {
            Direction::Plain | Direction::RmsProp => 0.0,
            _ => self.momentum.unwrap_or(0.9),
        }
    }

    pub(super) fn step_rule(&self) -> StepRule {
        let is_untuned = self.learning_rate.is_none() && self.decay == 0.0;
        let searches = is_untuned && self.direction().is_adaptive();
        self.step.unwrap_or(if searches { StepRule::Backtracking } else { StepRule::Fixed })
    }

    pub(super) fn decayed(&self, rate: f64, epoch: usize) -> f64 {
        rate / (1.0 + self.decay * epoch as f64)
    }

    /// The largest fixed rate at which steps on this curvature do not grow. Adaptive ones never do.
    pub(crate) fn stable_rate(&self, curvature: f64) -> f64 {
        let beta = self.beta();
        match self.direction() {
            Direction::Plain | Direction::Momentum => 2.0 * (1.0 + beta) / (1.0 - beta) / curvature,
            Direction::Nesterov if self.momentum.or(self.batch_size.map(|_| beta)).is_none() => {
                4.0 / 3.0 / curvature
            }
            Direction::Nesterov => 2.0 * (1.0 + beta) / (1.0 + 2.0 * beta) / curvature,
            Direction::RmsProp | Direction::Adam => f64::INFINITY,
        }
    }
}

impl Direction {
    const ALL: [Self; 5] = [Self::Plain, Self::Momentum, Self::Nesterov, Self::RmsProp, Self::Adam];

    /// The word that users type.
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Momentum => "momentum",
            Self::Nesterov => "nesterov",
            Self::RmsProp => "rmsprop",
            Self::Adam => "adam",
        }
    }

    pub(crate) fn is_adaptive(self) -> bool {
        matches!(self, Self::RmsProp | Self::Adam)
    }
}

impl FromStr for Direction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let rule = "plain, momentum, nesterov, rmsprop or adam";
        let found = Self::ALL.into_iter().find(|direction| direction.name() == name);
        found.ok_or_else(|| Error::setting("direction", format!("{name:?}"), rule))
    }
}

impl FromStr for StepRule {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "fixed" => Ok(Self::Fixed),
            "backtracking" => Ok(Self::Backtracking),
            "barzilai-borwein" => Ok(Self::BarzilaiBorwein),
            _ => Err(Error::setting(
                "step",
                format!("{name:?}"),
                "fixed, backtracking or barzilai-borwein",
            )),
        }
    }
}
