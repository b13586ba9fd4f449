//! `perpend online`. The comments on the flags are the text of `--help`.

mod course;
mod signals;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Arg, Args};
use perpend::{Memory, Method, Rolling};
use perpend_report::Report;
use perpend_table::{Follow, Output, Regression, Stored, check_outputs};

use crate::failure::Failure;
use crate::flags::{Machine, Problem};
use crate::input::Input;
use crate::print;

/// The flags of a problem that an online fit refuses.
const REFUSED: [&str; 6] = ["test_size", "validation_size", "folds", "groups", "ordered", "rule"];

#[derive(Args)]
#[command(mut_args = hide_if_refused)]
#[command(after_help = r#"Examples:
  sensor | perpend online "y ~ ." - --forgetting 0.99 --checkpoint state.checkpoint
  perpend online "fund ~ . - date + 0" returns.csv --window 250 -c "* >= 0" -c "sum(*) == 1""#)]
pub struct Flags {
    /// The model, such as "price ~ . - id"
    formula: String,

    /// What each row multiplies the weights of all earlier ones by [default: 1]
    #[arg(long, value_name = "FACTOR", allow_hyphen_values = true)]
    forgetting: Option<f64>,

    /// Fit only the last so many rows
    #[arg(long, value_name = "ROWS", allow_hyphen_values = true)]
    window: Option<usize>,

    /// The rows that must have passed before a window is fitted [default: all of it]
    #[arg(long, value_name = "ROWS", allow_hyphen_values = true)]
    min_rows: Option<usize>,

    /// Give a window whose answers tie that of a fresh fit, in place of empty cells
    #[arg(long)]
    solve_dependent: bool,

    /// auto for the exact fit, or sgd for one gradient step a row [default: auto]
    #[arg(long)]
    method: Option<Method>,

    /// Take textbook gradient steps on the raw columns, at this rate
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    learning_rate: Option<f64>,

    /// The rate at row t is rate / (1 + decay · t)
    #[arg(long, allow_hyphen_values = true)]
    decay: Option<f64>,

    /// The levels of a category, as in zone=north,south, which a pipe needs; may be repeated
    #[arg(long, value_name = "LIST", value_parser = levels, allow_hyphen_values = true)]
    levels: Vec<(String, Vec<String>)>,

    /// Keep the state in this file, and resume from it if it exists
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,

    /// The input begins with the rows that the checkpoint has seen
    #[arg(long, requires = "checkpoint")]
    skip_seen: bool,

    /// Print only the predictions
    #[arg(long, conflicts_with = "json")]
    no_coefficients: bool,

    /// Print only the final fit, as one JSON object
    #[arg(long)]
    json: bool,

    /// Save the final model, for `perpend predict`
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    plots: crate::plots::Plots,

    #[command(flatten)]
    machine: Machine,

    #[command(flatten)]
    input: Input,

    #[command(flatten)]
    problem: Problem,
}

pub fn run(flags: &Flags) -> Result<(), Failure> {
    let (follow, threads) = (flags.follow()?, flags.machine.threads()?);
    let mut outputs = flags.plots.outputs(&["coefficients"])?;
    outputs.extend(flags.output.as_deref().map(|path| ("model", path)));
    outputs.extend(flags.checkpoint.as_deref().map(|path| ("checkpoint", path)));
    check_outputs(&flags.input.paths(), &outputs)?;
    let mut course = flags.plots.wants(&["coefficients"]).then(course::Course::default);
    if course.is_some() && follow.output != Output::Coefficients {
        return Err(Failure::Usage("--plot goes with neither --json nor --no-coefficients".into()));
    }
    let earlier = follow.earlier()?;
    if let Some(earlier) = &earlier {
        _ = writeln!(io::stderr(), "resuming from a checkpoint of {} rows", earlier.rows());
    }
    // A reader that leaves early is no error, unless a file was to hold all the rows.
    let is_saving = !outputs.is_empty();
    let unwritten = |error: io::Error| match error.kind() {
        io::ErrorKind::BrokenPipe if is_saving => Failure::Usage(
            "the output was closed before the last row, so the fit is unfinished; --json prints \
             only the end"
                .into(),
        ),
        _ => Failure::Output(error),
    };
    let mut stdout = io::stdout();
    let last = follow.run(flags.input.open_live()?, earlier, threads, |text| {
        course.iter_mut().for_each(|course| course.add(text));
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(unwritten)
    })?;

    if let Some(course) = course {
        flags.plots.save(|_| Ok(course.plot(&last.model(threads)?.names())))?;
    }
    if flags.json || flags.output.is_some() {
        let model = last.model(threads)?;
        flags.output.iter().try_for_each(|output| model.save(output))?;
        if flags.json {
            print(&Report { text: String::new(), json: perpend_report::json(&model) }, true)?;
        }
    }
    let standing = last.online.estimate(threads)?.standing;
    standing.advice().map_or(Ok(()), |advice| {
        Err(Failure::NotSolved { status: standing.name(), advice: advice.into() })
    })
}

impl Flags {
    fn follow(&self) -> Result<Follow, Failure> {
        let (mut regression, grid) = self.problem.regression(&self.formula)?;
        let method = self.method.unwrap_or_default().adjusted(|descent| {
            (descent.learning_rate, descent.decay) =
                (self.learning_rate, self.decay.unwrap_or(0.0));
        })?;
        let Self { window, min_rows, solve_dependent, .. } = *self;
        let rolling = Rolling { window, min_rows, solve_dependent };
        let memory = Memory::new(method, self.forgetting, rolling)?;
        // Gradient steps never know the deviations that a standardised penalty needs.
        if matches!(memory, Memory::Gradient { .. })
            && (regression.l1 > 0.0 || regression.l2 > 0.0)
            && !self.problem.standardize
            && std::mem::take(&mut regression.standardize)
        {
            _ = writeln!(io::stderr(), "note: gradient steps penalise the raw coefficients");
        }
        Ok(Follow {
            regression: Regression { search: self.problem.search(grid)?, ..regression },
            memory,
            halt: Some(signals::HALT),
            levels: self.levels.clone(),
            checkpoint: self.checkpoint.clone(),
            skip_seen: self.skip_seen,
            output: match (self.json, self.no_coefficients) {
                (true, _) => Output::Nothing,
                (false, true) => Output::Predictions,
                (false, false) => Output::Coefficients,
            },
        })
    }
}

fn hide_if_refused(flag: Arg) -> Arg {
    let is_refused = REFUSED.contains(&flag.get_id().as_str());
    flag.hide(is_refused)
}

fn levels(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, levels) = text.split_once('=').ok_or("expected a list such as zone=north,south")?;
    Ok((name.trim().into(), levels.split(',').map(|level| level.trim().into()).collect()))
}
