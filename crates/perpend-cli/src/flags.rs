//! The commands and their flags. The comments here are the text of `--help`.

use std::num::ParseFloatError;
use std::path::PathBuf;

use clap::{Args, Parser};
use perpend::{Limits, Method, Threads};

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
  perpend fit "fund ~ . - date + 0" returns.csv -c "* >= 0" -c "sum(*) == 1" --json"#)]
    Fit(Box<Fit>),
    /// Write a saved model's prediction for each row of a table, as CSV
    Predict(Predict),
}

#[derive(Args)]
pub struct Fit {
    /// The model, such as "price ~ . - id" or "log(y) ~ a*b + C(zip) + powers(x, 3)"
    pub formula: String,

    #[command(flatten)]
    pub input: Input,

    /// A constraint, such as "area >= 0", "0 <= media_* <= 2" or "sum(*) == 1"; may be repeated
    #[arg(short, long = "constraint", alias = "constraints", value_name = "TEXT")]
    #[arg(allow_hyphen_values = true)]
    pub constraints: Vec<String>,

    /// A lower bound for every coefficient but the intercept, or one each, separated by commas
    #[arg(long, value_name = "BOUND", value_parser = limits, allow_hyphen_values = true)]
    pub lower: Option<Limits>,

    /// An upper bound, in the same way
    #[arg(long, value_name = "BOUND", value_parser = limits, allow_hyphen_values = true)]
    pub upper: Option<Limits>,

    /// The sum of the coefficients, without the intercept
    #[arg(long, value_name = "TOTAL", allow_hyphen_values = true)]
    pub sum_to: Option<f64>,

    /// The column that holds each row's weight
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    pub weights: Option<String>,

    /// The strength of the ridge penalty
    #[arg(long, value_name = "STRENGTH", default_value_t = 0.0, allow_hyphen_values = true)]
    pub l2: f64,

    /// Penalise each coefficient times its column's deviation [default]
    #[arg(long, overrides_with = "no_standardize")]
    standardize: bool,

    /// Penalise the coefficients as they are
    #[arg(long)]
    pub no_standardize: bool,

    /// auto, direct or active-set
    #[arg(long, default_value = "auto")]
    pub method: Method,

    /// The relative distance from the optimum that counts as optimal [default: 1e-10]
    #[arg(long, allow_hyphen_values = true)]
    pub tol: Option<f64>,

    /// The most iterations to take
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    pub max_iter: Option<usize>,

    #[command(flatten)]
    pub machine: Machine,

    /// Print one JSON object in place of the table
    #[arg(long)]
    pub json: bool,

    /// Save the model, for `perpend predict`
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Args)]
pub struct Predict {
    /// A model saved by `perpend fit -o`
    pub model: PathBuf,

    #[command(flatten)]
    pub input: Input,

    /// Write the input's columns before the prediction: all, or those in --keep=id,name
    #[arg(long, value_name = "COLUMNS", num_args = 0.., require_equals = true)]
    #[arg(value_delimiter = ',')]
    pub keep: Option<Vec<String>>,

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

fn limits(text: &str) -> Result<Limits, ParseFloatError> {
    let each: Vec<f64> =
        text.split(',').map(|limit| limit.trim().parse()).collect::<Result<_, _>>()?;
    Ok(if let [all] = each[..] { all.into() } else { each.into() })
}
