//! The commands and their flags. The comments here are the text of `--help`.

mod method;
mod problem;

use std::path::PathBuf;

use clap::{Args, Parser};
pub use method::{Run, print_progress};
use perpend::Threads;
use perpend::study::Grid;
use perpend_table::Regression;
pub use problem::{Problem, Terms, limits};

use crate::failure::Failure;
use crate::input::Input;

/// Certified least squares under constraints
#[derive(Parser)]
#[command(name = "perpend", bin_name = "perpend", version)]
#[command(
    after_help = "Exit codes: 0 done, 2 bad input, 3 not solved, 4 contradictory constraints"
)]
pub enum Command {
    /// Fit a formula to a table
    #[command(after_help = r#"Examples:
  perpend fit "price ~ ." houses.csv -c "area >= 0" -c "-2 <= age <= 0" -o model.json
  perpend fit "fund ~ . - date + 0" returns.csv -c "* >= 0" -c "sum(*) == 1" --json
  perpend fit "y ~ ." data.csv --l1 cv --test-size 0.2
  perpend fit "y ~ ." data.csv --method minibatch --batch-size 32 --momentum 0.9 --seed 1"#)]
    Fit(Box<Fit>),
    /// Fit matrices without a formula: X and y as MatrixMarket files or tables, or one svmlight file
    #[command(after_help = r#"Examples:
  perpend solve A.mtx b.mtx --lower -1
  perpend solve clicks.svm --intercept --l2 1e-6 -o model.json"#)]
    Solve(Box<Solve>),
    /// Fit a model that is nonlinear in its parameters
    Curve(Box<crate::curve::Flags>),
    /// Factorise a matrix as W H, with no negative entry in either
    Nmf(Box<crate::nmf::Flags>),
    /// Write a saved model's prediction for each row of a table, as CSV
    #[command(after_help = r#"Examples:
  perpend predict model.json new.csv > predictions.csv
  perpend predict model.json new.csv --keep=id --interval prediction"#)]
    Predict(Box<Predict>),
    /// Run several methods side by side, with a fifth of the rows held out by default
    #[command(after_help = r#"Examples:
  perpend compare "price ~ ." houses.csv --methods gd,adam,direct"#)]
    Compare(Box<Compare>),
    /// Sweep the learning rate of a gradient method, and suggest a safe one
    #[command(after_help = r#"Examples:
  perpend lr-find "price ~ ." houses.csv --method momentum"#)]
    LrFind(Box<Study>),
    /// Fit along a grid of penalties: --l1 auto by default, or lists such as --l2 1,0.1,0.01
    #[command(after_help = r#"Examples:
  perpend path "price ~ ." houses.csv --l1 10,1,0.1 -c "area >= 0""#)]
    Path(Box<Study>),
    /// Refit as the limit of one constraint moves
    #[command(after_help = r#"Examples:
  perpend sweep "price ~ ." houses.csv --vary "area <= ?" --limits 1,2,3"#)]
    Sweep(Box<Sweep>),
    /// Reduce tables to a small file that merges with others, and that `fit` takes in their place
    Digest(Box<crate::digest::Flags>),
    /// Follow a file or a live pipe, and print each row's prediction and the coefficients after it
    Online(Box<crate::online::Flags>),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Example:\n  source <(perpend completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct Job {
    /// The model, such as "price ~ . - id" or "log(y) ~ a*b + C(zip) + powers(x, 3)"
    pub formula: String,

    #[command(flatten)]
    pub input: Input,

    /// Print one JSON object in place of the table
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub problem: Problem,

    #[command(flatten)]
    pub run: Run,
}

impl Job {
    /// The regression, and the penalties that it leaves open.
    pub fn regression(&self) -> Result<(Regression, Grid), Failure> {
        let (regression, grid) = self.problem.regression(&self.formula)?;
        Ok((Regression { gpu: self.run.gpu()?, ..regression }, grid))
    }
}

#[derive(Args)]
pub struct Study {
    #[command(flatten)]
    pub job: Job,

    #[command(flatten)]
    pub plots: crate::plots::Plots,
}

#[derive(Args)]
pub struct Fit {
    #[command(flatten)]
    pub saving: Saving,

    #[command(flatten)]
    pub job: Job,
}

#[derive(Args)]
pub struct Solve {
    #[command(flatten)]
    pub input: Input,

    /// Fit an intercept too
    #[arg(long)]
    pub intercept: bool,

    /// Where the columns of an svmlight file count from [default: 1, unless it has a 0]
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..2))]
    pub first_index: Option<u32>,

    /// Print one JSON object in place of the table
    #[arg(long)]
    pub json: bool,

    #[command(flatten)]
    pub saving: Saving,

    #[command(flatten)]
    pub problem: Problem,

    #[command(flatten)]
    pub run: Run,
}

#[derive(Args)]
pub struct Saving {
    /// Save the model, for `perpend predict`
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Add the history of the run to the JSON
    #[arg(long, requires = "json")]
    pub history: bool,

    /// Add the coefficients of every iteration to that history
    #[arg(long, requires = "history")]
    pub keep_coef: bool,

    #[command(flatten)]
    pub review: crate::review::Review,
}

#[derive(Args)]
pub struct Compare {
    /// The methods to run, by name [default: batch, stochastic, two mini-batch ones and direct]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub methods: Vec<String>,

    #[command(flatten)]
    pub study: Study,
}

#[derive(Args)]
pub struct Sweep {
    /// A constraint with ? for its limit, such as "area <= ?"
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub vary: String,

    /// The limits, separated by commas
    #[arg(long, required = true, value_delimiter = ',', allow_hyphen_values = true)]
    pub limits: Vec<f64>,

    #[command(flatten)]
    pub study: Study,
}

#[derive(Args)]
pub struct Predict {
    /// A model saved by `perpend fit -o` or `perpend curve -o`
    pub model: PathBuf,

    #[command(flatten)]
    pub input: Input,

    /// Write the input's columns before the prediction: all, or those in --keep=id,name
    #[arg(long, value_name = "COLUMNS", num_args = 0.., require_equals = true)]
    #[arg(value_delimiter = ',')]
    pub keep: Option<Vec<String>>,

    /// Add the columns lower and upper: prediction for a new value, or confidence for its mean
    #[arg(long, value_name = "KIND")]
    pub interval: Option<perpend::statistics::Reach>,

    /// The share of the time that the interval holds the truth [default: 0.95]
    #[arg(long, value_name = "SHARE", requires = "interval", allow_hyphen_values = true)]
    pub level: Option<f64>,

    /// Where the columns of an svmlight file count from
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..2))]
    pub first_index: Option<u32>,

    #[command(flatten)]
    pub machine: Machine,
}

#[derive(Args)]
pub struct Machine {
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    threads: Option<usize>,
}

impl Machine {
    pub fn threads(&self) -> perpend::Result<Threads<'static>> {
        self.threads.map_or_else(|| Ok(Threads::default()), Threads::new)
    }
}

fn numbers(text: &str) -> Result<Vec<f64>, std::num::ParseFloatError> {
    text.split(',').map(|number| number.trim().parse()).collect()
}
