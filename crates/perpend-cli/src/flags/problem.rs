//! The flags that say what to fit.

use std::num::ParseFloatError;

use clap::Args;
use perpend::study::{Choice, Grid, Strengths};
use perpend::{Constraint, Limits};
use perpend_table::{PenaltyWeights, Regression, Requirement, Search};

use super::numbers;
use crate::failure::Failure;

#[derive(Args)]
#[command(next_help_heading = "Problem")]
pub struct Problem {
    /// A constraint, such as "area >= 0", "a + b <= 1", "sum(*) == 1", "norm1(*) <= 2",
    /// "increasing(lag_*)" or, soft, "a <= 1 price 10"; may be repeated
    #[arg(short, long = "constraint", alias = "constraints", value_name = "TEXT")]
    #[arg(allow_hyphen_values = true)]
    constraints: Vec<String>,

    /// A lower bound for every coefficient but the intercept, or one each, separated by commas
    #[arg(long, value_name = "BOUND", value_parser = limits, allow_hyphen_values = true)]
    lower: Option<Limits>,

    /// An upper bound, in the same way
    #[arg(long, value_name = "BOUND", value_parser = limits, allow_hyphen_values = true)]
    upper: Option<Limits>,

    /// The sum of the coefficients, without the intercept
    #[arg(long, value_name = "TOTAL", allow_hyphen_values = true)]
    sum_to: Option<f64>,

    /// The column that holds each row's weight; for solve, a file of them
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    pub weights: Option<String>,

    /// The strength of the lasso; or cv, or a list, to choose it by cross-validation
    #[arg(long, value_name = "STRENGTH", value_parser = strengths, allow_hyphen_values = true)]
    l1: Option<Strengths>,

    /// The strength of the ridge penalty, in the same way
    #[arg(long, value_name = "STRENGTH", value_parser = strengths, allow_hyphen_values = true)]
    l2: Option<Strengths>,

    /// A factor on the penalties of each coefficient, in order, or by name as in area=0,lag_*=2
    #[arg(long, value_name = "LIST", value_parser = penalty_weights, allow_hyphen_values = true)]
    pub penalty_weights: Option<PenaltyWeights>,

    /// Penalise each coefficient times its column's deviation [default, except for solve and
    /// online gradient steps]
    #[arg(long, overrides_with = "no_standardize")]
    pub standardize: bool,

    /// Penalise the coefficients as they are
    #[arg(long)]
    no_standardize: bool,

    /// The share of the rows to hold out and assess
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    pub test_size: Option<f64>,

    /// The share of the other rows that an iterative method watches, for --patience
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    validation_size: Option<f64>,

    /// The folds of cross-validation [default: 5]
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    folds: Option<usize>,

    /// The column whose rows of one value stay in one fold
    #[arg(long, value_name = "COLUMN", conflicts_with = "ordered")]
    groups: Option<String>,

    /// The rows are in time order: predict each fold from the rows before it
    #[arg(long)]
    ordered: bool,

    /// min for the least error, or 1se for the strongest penalty within one standard error of it
    #[arg(long)]
    rule: Option<Choice>,
}

/// The constraints and penalties. Those that take several strengths are in the grid.
pub struct Terms {
    pub requirements: Vec<Requirement>,
    pub l1: f64,
    pub l2: f64,
    pub grid: Grid,
}

impl Problem {
    pub fn terms(&self) -> Result<Terms, Failure> {
        let (lower, upper) =
            (self.lower.clone().map(Constraint::lower), self.upper.clone().map(Constraint::upper));
        let flagged = [lower, upper, self.sum_to.map(Constraint::sum_to)].into_iter().flatten();
        let written = self.constraints.iter().map(|text| Requirement::parse(text));
        let split = |given: &Option<Strengths>| match given {
            Some(Strengths::Given(list)) if list.len() == 1 => (list[0], Strengths::Fixed),
            given => (0.0, given.clone().unwrap_or_default()),
        };
        let ((l1, lassos), (l2, ridges)) = (split(&self.l1), split(&self.l2));
        let requirements =
            flagged.map(|it| Ok(it.into())).chain(written).collect::<Result<_, _>>()?;
        Ok(Terms { requirements, l1, l2, grid: Grid { l1: lassos, l2: ridges } })
    }

    /// The regression, and the penalties that take several strengths.
    pub fn regression(&self, formula: &str) -> Result<(Regression, Grid), Failure> {
        let (plain, Terms { requirements, l1, l2, grid }) =
            (Regression::new(formula)?, self.terms()?);
        let regression = Regression {
            requirements,
            weights: self.weights.clone(),
            l1,
            l2,
            standardize: !self.no_standardize,
            penalty_weights: self.penalty_weights.clone(),
            test_size: self.test_size.unwrap_or(0.0),
            validation_size: self.validation_size.unwrap_or(0.0),
            ..plain
        };
        Ok((regression, grid))
    }

    pub fn refuse_table_flags(&self) -> Result<(), Failure> {
        let is_given = self.test_size.or(self.validation_size).is_some() || self.groups.is_some();
        let refusal = "--test-size, --validation-size and --groups apply to `fit`, not to matrices";
        if is_given { Err(Failure::Usage(refusal.into())) } else { Ok(()) }
    }

    /// Cross-validation over `grid`, or `None` where that is a single point.
    pub fn search(&self, grid: Grid) -> Result<Option<Search>, Failure> {
        if grid == Grid::default() {
            let is_asked = self.folds.is_some()
                || self.groups.is_some()
                || self.ordered
                || self.rule.is_some();
            let refusal =
                "--folds, --groups, --ordered and --rule need `fit` with --l1 cv or --l2 cv";
            return if is_asked { Err(Failure::Usage(refusal.into())) } else { Ok(None) };
        }
        let folds = Search::folds(self.folds, self.groups.is_some(), self.ordered)?;
        Ok(Some(Search {
            grid,
            folds,
            groups: self.groups.clone(),
            choice: self.rule.unwrap_or_default(),
        }))
    }
}

pub fn limits(text: &str) -> Result<Limits, ParseFloatError> {
    let each = numbers(text)?;
    Ok(if let [all] = each[..] { all.into() } else { each.into() })
}

fn strengths(text: &str) -> Result<Strengths, &'static str> {
    let given = || {
        numbers(text).map(Strengths::Given).map_err(|_| "expected a number, a list of them, or cv")
    };
    if ["cv", "auto"].iter().any(|word| text.eq_ignore_ascii_case(word)) {
        Ok(Strengths::Auto)
    } else {
        given()
    }
}

fn penalty_weights(text: &str) -> Result<PenaltyWeights, &'static str> {
    let named = |entry: &str| {
        let (name, weight) = entry.rsplit_once('=')?;
        Some((name.trim().to_owned(), weight.trim().parse().ok()?))
    };
    (numbers(text).ok().map(PenaltyWeights::Each))
        .or_else(|| text.split(',').map(named).collect::<Option<_>>().map(PenaltyWeights::Named))
        .ok_or("expected numbers, or entries such as area=0, separated by commas")
}
