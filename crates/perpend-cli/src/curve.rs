//! `perpend curve`. The comments on the flags are for `--help`.

use clap::Args;
use perpend::curve::{CurveMethod, CurveSearch};
use perpend::{Constraint, Settings};
use perpend_table::{CurveRegression, Parameters, Requirement};

use crate::failure::Failure;
use crate::flags::{Machine, Saving};
use crate::input::Input;
use crate::output::deliver;
use crate::review::{Evidence, reread};

#[derive(Args)]
#[command(after_help = r#"Examples:
  perpend curve "y ~ b1*(1 - exp(-b2*x))" data.csv --start b1=500,b2=1e-4 -o model.json
  perpend curve "log(y) ~ a - b*x^c" data.csv --start a=1,b=1 --fixed c=0.5 -c "b >= 0""#)]
pub struct Flags {
    /// The model, such as "y ~ top*x/(half + x)"
    #[arg(allow_hyphen_values = true)]
    formula: String,

    #[command(flatten)]
    input: Input,

    /// Each parameter's first value, as in b1=500,b2=1e-4
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = named)]
    start: Vec<(String, f64)>,

    /// Parameters that stay at a value, or at their start, as in c=0.5,b1
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = entry)]
    fixed: Vec<(String, Option<f64>)>,

    /// A linear constraint, such as "0 <= rate <= 2" or "a + b == 1"; may be repeated
    #[arg(short, long = "constraint", alias = "constraints", value_name = "TEXT")]
    #[arg(allow_hyphen_values = true)]
    constraints: Vec<String>,

    /// A lower bound for every parameter, one each in order, or some by name as in b1=0
    #[arg(long, value_name = "LIST", value_parser = bounds, allow_hyphen_values = true)]
    lower: Option<Bounds>,

    /// An upper bound, in the same way
    #[arg(long, value_name = "LIST", value_parser = bounds, allow_hyphen_values = true)]
    upper: Option<Bounds>,

    /// The sum of the parameters
    #[arg(long, value_name = "TOTAL", allow_hyphen_values = true)]
    sum_to: Option<f64>,

    /// The column that holds each row's weight
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    weights: Option<String>,

    /// levenberg-marquardt or gauss-newton
    #[arg(long, default_value = "levenberg-marquardt")]
    method: CurveMethod,

    /// The runs: one from the start, and the others from seeded points
    #[arg(long, value_name = "COUNT", default_value_t = 1, allow_hyphen_values = true)]
    starts: usize,

    /// The deviation of the logarithm of those points [default: 1, or evenly between bounds]
    #[arg(long, allow_hyphen_values = true)]
    spread: Option<f64>,

    /// The seed of those points
    #[arg(long, default_value_t = 0, allow_hyphen_values = true)]
    seed: u64,

    /// The share of the objective that a Newton step may still gain [default: 1e-10]
    #[arg(long, allow_hyphen_values = true)]
    tol: Option<f64>,

    /// The most iterations of each run [default: 2000]
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    max_iter: Option<usize>,

    /// Print one JSON object in place of the table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    saving: Saving,

    #[command(flatten)]
    machine: Machine,
}

#[derive(Clone)]
enum Bounds {
    Numbered(perpend::Limits),
    Named(Vec<(String, f64)>),
}

pub fn run(flags: &Flags) -> Result<(), Failure> {
    let mut curve = CurveRegression::new(&flags.formula, flags.parameters()?)?;
    curve.weights = flags.weights.clone();
    let Flags { tol, max_iter, seed, .. } = *flags;
    let threads = flags.machine.threads()?;
    let keep_coef = flags.saving.keep_coef;
    let settings = Settings { tol, max_iter, seed, threads, keep_coef, ..Settings::default() };
    flags.saving.check(&flags.input.paths())?;
    let mut table = flags.input.open_with_progress()?;
    let rereads = flags.saving.review.rereads(&mut table)?;
    let model = curve.fit(table, &settings)?;
    let source = reread(rereads, &model, &flags.input, &settings)?;
    let rows = source.as_deref().map(|source| perpend::statistics::Observations::Passes(source));
    let evidence = Evidence { rows, search: None, settings: &settings };
    deliver(&model, evidence, &flags.saving, flags.json)
}

impl Flags {
    fn parameters(&self) -> perpend_table::Result<Parameters> {
        let written = self.constraints.iter().map(|text| Requirement::parse(text));
        let total = self.sum_to.map(|total| Ok(Constraint::sum_to(total).into()));
        let mut parameters = Parameters {
            start: self.start.clone(),
            fixed: self.fixed.clone(),
            requirements: written.chain(total).collect::<Result<_, _>>()?,
            search: CurveSearch { method: self.method, starts: self.starts, spread: self.spread },
        };
        for (bounds, is_lower) in [(&self.lower, true), (&self.upper, false)] {
            match bounds.clone() {
                Some(Bounds::Named(named)) => {
                    for (name, limit) in named {
                        parameters.requirements.extend(Requirement::bound(&name, limit, is_lower)?);
                    }
                }
                Some(Bounds::Numbered(limits)) => {
                    let side = if is_lower { Constraint::lower } else { Constraint::upper };
                    parameters.requirements.push(side(limits).into());
                }
                None => {}
            }
        }
        Ok(parameters)
    }
}

const EXPECTED: &str = "expected a name and a number, as in b1=500";

fn entry(text: &str) -> Result<(String, Option<f64>), &'static str> {
    let (name, value) = text.rsplit_once('=').map_or((text, None), |(name, it)| (name, Some(it)));
    let value = value.map(|value| value.trim().parse()).transpose().map_err(|_| EXPECTED)?;
    Ok((name.trim().trim_matches('`').to_owned(), value))
}

fn named(text: &str) -> Result<(String, f64), &'static str> {
    entry(text).and_then(|(name, value)| Ok((name, value.ok_or(EXPECTED)?)))
}

fn bounds(text: &str) -> Result<Bounds, &'static str> {
    let by_name = |_| text.split(',').map(named).collect::<Result<_, _>>().map(Bounds::Named);
    crate::flags::limits(text).map(Bounds::Numbered).or_else(by_name)
}
