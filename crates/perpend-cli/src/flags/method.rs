//! The flags that say how to solve.

use std::io::{self, Write};

use clap::Args;
use perpend::iterative::{Direction, StepRule};
use perpend::{Method, Settings, Snapshot, Start, Stop};
use perpend_cuda::Gpu;

use super::{Machine, numbers};
use crate::failure::Failure;

#[derive(Args)]
#[command(next_help_heading = "Method")]
pub struct Run {
    /// auto, direct, active-set, gd, sgd, minibatch, momentum, nesterov, rmsprop, adam, svrg, cg,
    /// coordinate or admm [default: auto]
    #[arg(long)]
    method: Option<Method>,

    /// Regress on this many principal components
    #[arg(long, value_name = "COUNT", conflicts_with = "method", allow_hyphen_values = true)]
    components: Option<usize>,

    /// The relative distance from the optimum that counts as optimal [default: 1e-10]
    #[arg(long, allow_hyphen_values = true)]
    tol: Option<f64>,

    /// The most iterations, which for gradient methods are epochs
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    max_iter: Option<usize>,

    /// The coefficients to begin from, separated by commas, or random
    #[arg(long, value_parser = start, allow_hyphen_values = true)]
    start: Option<Begin>,

    /// The seed of splits, shuffles and random starts
    #[arg(long, default_value_t = 0, allow_hyphen_values = true)]
    seed: u64,

    /// Print the loss now and then, on standard error
    #[arg(long)]
    progress: bool,

    /// cpu, cuda, or one GPU such as cuda:1
    #[arg(long, default_value = "cpu")]
    device: String,

    #[command(flatten)]
    machine: Machine,

    #[command(flatten)]
    descent: Descent,

    #[command(flatten)]
    stop: Stopping,
}

#[derive(Clone)]
enum Begin {
    At(Vec<f64>),
    Random,
}

#[derive(Args)]
#[command(next_help_heading = "Gradient descent")]
struct Descent {
    /// The rate, used as given [default: from the data's curvature]
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    learning_rate: Option<f64>,

    /// The rows in one step
    #[arg(long, value_name = "ROWS", allow_hyphen_values = true)]
    batch_size: Option<usize>,

    /// plain, momentum, nesterov, rmsprop or adam
    #[arg(long)]
    direction: Option<Direction>,

    /// The share of the last direction that is kept
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    momentum: Option<f64>,

    /// The share of the mean squared gradient that RMSProp and Adam keep
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    beta2: Option<f64>,

    /// What they add to its root
    #[arg(long, allow_hyphen_values = true)]
    epsilon: Option<f64>,

    /// fixed, backtracking or barzilai-borwein
    #[arg(long, value_name = "RULE")]
    step: Option<StepRule>,

    /// The rate in an epoch is rate / (1 + decay · epoch)
    #[arg(long, allow_hyphen_values = true)]
    decay: Option<f64>,

    /// The greatest length of a gradient
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    clip: Option<f64>,

    /// Take the rows in their own order
    #[arg(long)]
    no_shuffle: bool,

    /// Step on the raw columns
    #[arg(long)]
    no_scale: bool,

    /// Answer with a mean of the iterates [default for batches with no rate]
    #[arg(long, conflicts_with = "no_average")]
    average: bool,

    /// Answer with an iterate
    #[arg(long)]
    no_average: bool,

    /// Correct each batch by the full gradient of its epoch (SVRG)
    #[arg(long)]
    variance_reduction: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Stopping")]
struct Stopping {
    /// Stop once the loss is this low
    #[arg(long, value_name = "LOSS", allow_hyphen_values = true)]
    stop_loss: Option<f64>,

    /// Stop once the projected gradient is this short
    #[arg(long, value_name = "NORM", allow_hyphen_values = true)]
    stop_gradient: Option<f64>,

    /// Stop once an iteration changes the loss by this small a share
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    stop_change: Option<f64>,

    /// Stop once an iteration moves this little
    #[arg(long, value_name = "LENGTH", allow_hyphen_values = true)]
    stop_step: Option<f64>,

    /// Stop after this long
    #[arg(long, value_name = "SECONDS", allow_hyphen_values = true)]
    max_time: Option<f64>,

    /// Stop after this many iterations without a gain, and restore the best point
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    patience: Option<usize>,

    /// The least fall of the loss that counts as a gain
    #[arg(long, value_name = "LOSS", default_value_t = 0.0, allow_hyphen_values = true)]
    min_gain: f64,
}

impl Run {
    pub fn gpu(&self) -> perpend::Result<Option<Gpu>> {
        Gpu::named(&self.device)
    }

    pub fn settings(&self) -> Result<Settings<'_>, Failure> {
        let Stopping {
            stop_loss,
            stop_gradient,
            stop_change,
            stop_step,
            max_time,
            patience,
            min_gain,
        } = self.stop;
        let method = self.components.map(Method::Components).or(self.method).unwrap_or_default();
        Ok(Settings {
            method: self.adjust(method)?,
            tol: self.tol,
            max_iter: self.max_iter,
            start: match &self.start {
                None => Start::Zero,
                Some(Begin::Random) => Start::Random,
                Some(Begin::At(coef)) => Start::At { coef, intercept: None },
            },
            seed: self.seed,
            threads: self.machine.threads()?,
            stop: Stop {
                loss: stop_loss,
                gradient: stop_gradient,
                change: stop_change,
                step: stop_step,
                seconds: max_time,
                patience,
                min_gain,
            },
            callback: self.progress.then_some(&print_progress),
            ..Settings::default()
        })
    }

    /// The method, with the gradient flags that were given.
    fn adjust(&self, method: Method) -> perpend::Result<Method> {
        let flags = &self.descent;
        method.adjusted(|it| {
            it.batch_size = flags.batch_size.or(it.batch_size);
            it.direction = flags.direction.or(it.direction);
            (it.learning_rate, it.momentum, it.step) =
                (flags.learning_rate, flags.momentum, flags.step);
            (it.beta2, it.epsilon, it.clip) = (flags.beta2, flags.epsilon, flags.clip);
            (it.decay, it.shuffle, it.scale) =
                (flags.decay.unwrap_or(0.0), !flags.no_shuffle, !flags.no_scale);
            it.average = (flags.average || flags.no_average).then_some(flags.average);
            it.variance_reduction |= flags.variance_reduction;
        })
    }
}

pub fn print_progress(snapshot: &Snapshot<'_>) -> perpend::Result<bool> {
    // Nobody reading the progress is no reason to stop.
    perpend_report::progress_line(snapshot).map(|line| writeln!(io::stderr(), "{line}"));
    Ok(false)
}

fn start(text: &str) -> Result<Begin, &'static str> {
    let given = || numbers(text).map(Begin::At).map_err(|_| "expected numbers, or random");
    if text.eq_ignore_ascii_case("random") { Ok(Begin::Random) } else { given() }
}
