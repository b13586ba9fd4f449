//! From a gradient to a step: clipping, the direction, and the projection in the step's own metric.

use super::{Direction, GradientDescent, Point, Space};
use crate::Result;
use crate::set::Prox;

pub struct Update {
    direction: Direction,
    beta: f64,
    beta2: f64,
    /// `None` for the root mean square of all the recent gradients.
    epsilon: Option<f64>,
    clip: Option<f64>,
    prox: Prox,
    /// A gradient is written here, and [`observe`](Self::observe) turns it into the direction.
    pub heading: Vec<f64>,
    /// A step is rate · metric · heading.
    pub metric: Vec<f64>,
    velocity: Vec<f64>,
    squares: Vec<f64>,
    /// β and β₂ to the power of the steps taken.
    faded: [f64; 2],
    /// The factor that clipping put on the last gradient.
    clipped: f64,
    steps: Vec<f64>,
}

impl Update {
    pub fn new(descent: &GradientDescent, space: &Space) -> Result<Self> {
        let (direction, zeros) = (descent.direction(), || vec![0.0; space.size()]);
        Ok(Self {
            direction,
            beta: descent.beta(),
            beta2: descent.beta2.unwrap_or(if direction == Direction::Adam { 0.999 } else { 0.9 }),
            epsilon: descent.epsilon.or(descent.learning_rate.map(|_| 1e-8)),
            clip: descent.clip,
            prox: space.prox()?,
            heading: zeros(),
            metric: space.metric.clone(),
            velocity: zeros(),
            squares: zeros(),
            faded: [1.0; 2],
            clipped: 1.0,
            steps: zeros(),
        })
    }

    #[inline(always)]
    pub fn observe(&mut self, space: &Space) {
        if let Some(clip) = self.clip {
            self.clipped = (clip / space.steepness(&self.heading)).min(1.0);
            self.heading.iter_mut().for_each(|g| *g *= self.clipped);
        }
        // Far below rounding, a power would only turn subnormal and slow.
        let fade = |power: f64, beta: f64| if power < 1e-30 { 0.0 } else { power * beta };
        self.faded = [fade(self.faded[0], self.beta), fade(self.faded[1], self.beta2)];
        let is_adam = self.direction == Direction::Adam;
        let [first, second] =
            self.faded.map(|faded| if is_adam { (1.0 - faded).recip() } else { 1.0 });
        if self.direction.is_adaptive() {
            for ((square, g), plain) in
                self.squares.iter_mut().zip(&self.heading).zip(&space.metric)
            {
                *square = self.beta2 * *square + (1.0 - self.beta2) * (g * plain * g);
            }
            // Under a tiny ε, a coefficient whose gradient vanishes holds every other to its rate.
            let typical =
                || (self.squares.iter().sum::<f64>() * second / self.squares.len() as f64).sqrt();
            let epsilon = self.epsilon.unwrap_or_else(|| typical().max(1e-150));
            for ((metric, square), plain) in
                self.metric.iter_mut().zip(&self.squares).zip(&space.metric)
            {
                *metric = plain / ((square * second).sqrt() + epsilon);
            }
            self.prox.equalise(&mut self.metric);
        }
        if self.has_velocity() {
            for (velocity, g) in self.velocity.iter_mut().zip(&mut self.heading) {
                *velocity = self.beta * *velocity + (1.0 - self.beta) * *g;
                *g = *velocity * first;
            }
        }
    }

    /// Steps from x, and projects. The penalty counts as much as the gradients in the heading do.
    #[inline(always)]
    pub fn apply(&mut self, rate: f64, x: &mut [f64]) -> Result<()> {
        for ((x, metric), heading) in x.iter_mut().zip(&self.metric).zip(&self.heading) {
            *x -= rate * metric * heading;
        }
        if self.prox.is_identity() {
            return Ok(());
        }
        let mass = if self.direction == Direction::Momentum { 1.0 - self.faded[0] } else { 1.0 };
        let reach = rate * mass * self.clipped;
        self.steps.iter_mut().zip(&self.metric).for_each(|(step, metric)| *step = reach * metric);
        self.prox.apply(x, &self.steps)
    }

    /// A proximal gradient step, which leaves the direction's state alone.
    pub fn plain_step(&mut self, space: &Space, rate: f64, point: &mut Point) -> Result<()> {
        for (j, metric) in space.metric.iter().enumerate() {
            self.steps[j] = rate * metric;
            point.x[j] -= self.steps[j] * point.gradient[j];
        }
        self.prox.apply(&mut point.x, &self.steps)
    }

    pub fn has_velocity(&self) -> bool {
        matches!(self.direction, Direction::Momentum | Direction::Adam)
    }

    /// The factor on the newest gradient in the heading.
    pub fn gain(&self) -> f64 {
        self.clipped
            * match self.direction {
                Direction::Momentum => 1.0 - self.beta,
                Direction::Adam => (1.0 - self.beta) / (1.0 - self.faded[0]),
                _ => 1.0,
            }
    }

    /// Forgets the velocity.
    pub fn restart(&mut self) {
        self.velocity.fill(0.0);
        self.faded[0] = 1.0;
    }
}
