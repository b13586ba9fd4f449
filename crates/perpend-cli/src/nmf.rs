//! `perpend nmf`. The comments on the flags are for `--help`.

use std::path::{Path, PathBuf};

use clap::Args;
use perpend::backend::OwnedMatrix;
use perpend::nmf::Factorization;
use perpend::{Matrix, Nmf, Settings, Start, Stop, Threads};
use perpend_report::Report;
use perpend_table::{MatrixFile, Numbering, ReadOptions, check_outputs, factor_csv, save_factor};

use crate::failure::Failure;
use crate::flags::{Machine, print_progress};
use crate::input::Input;
use crate::print;

const FITTING: [&str; 10] = [
    "start",
    "restarts",
    "seed",
    "tol",
    "max_iter",
    "stop_loss",
    "stop_change",
    "max_time",
    "progress",
    "save_h",
];

#[derive(Args)]
#[command(after_help = "Examples:
  perpend nmf spectra.csv --rank 4 --save-w weights.csv --save-h components.csv
  perpend nmf counts.mtx --rank 20 --l1 1e-4 --restarts 3 --json
  perpend nmf new.csv --transform components.csv")]
pub struct Flags {
    #[command(flatten)]
    input: Input,

    /// The number of components
    #[arg(long, required_unless_present = "transform", allow_hyphen_values = true)]
    rank: Option<usize>,

    /// The strength of the lasso on both factors
    #[arg(long, value_name = "STRENGTH", default_value_t = 0.0, allow_hyphen_values = true)]
    l1: f64,

    /// The strength of the ridge penalty on both factors
    #[arg(long, value_name = "STRENGTH", default_value_t = 0.0, allow_hyphen_values = true)]
    l2: f64,

    /// anchors, random, or a file from --save-h [default: anchors, the purest rows or columns]
    #[arg(long)]
    start: Option<PathBuf>,

    /// The runs after the first, each from a random start
    #[arg(long, value_name = "COUNT", default_value_t = 0, allow_hyphen_values = true)]
    restarts: usize,

    /// The seed of random starts
    #[arg(long, default_value_t = 0, allow_hyphen_values = true)]
    seed: u64,

    /// The share of the objective that either factor alone may still gain [default: 1e-10]
    #[arg(long, allow_hyphen_values = true)]
    tol: Option<f64>,

    /// The most iterations of each run [default: 5000]
    #[arg(long, value_name = "COUNT", allow_hyphen_values = true)]
    max_iter: Option<usize>,

    /// Stop once the loss is this low
    #[arg(long, value_name = "LOSS", allow_hyphen_values = true)]
    stop_loss: Option<f64>,

    /// Stop once an iteration changes the loss by this small a share
    #[arg(long, value_name = "SHARE", allow_hyphen_values = true)]
    stop_change: Option<f64>,

    /// Stop each run after this long
    #[arg(long, value_name = "SECONDS", allow_hyphen_values = true)]
    max_time: Option<f64>,

    /// Print the loss now and then, on standard error
    #[arg(long)]
    progress: bool,

    /// Write W as CSV: a row for each of the input's, and a column for each component
    #[arg(long, value_name = "FILE")]
    save_w: Option<PathBuf>,

    /// Write H as CSV, on its side: a row for each column of the input
    #[arg(long, value_name = "FILE")]
    save_h: Option<PathBuf>,

    /// Keep the H in this file from --save-h, and print the best W for it as CSV
    #[arg(long, value_name = "FILE", conflicts_with_all = FITTING)]
    transform: Option<PathBuf>,

    /// Where the columns of an svmlight file count from [default: 1, unless it has a 0]
    #[arg(long, value_name = "0|1", value_parser = clap::value_parser!(u32).range(0..2))]
    first_index: Option<u32>,

    /// Print one JSON object, with both factors, in place of the table
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    plots: crate::plots::Plots,

    #[command(flatten)]
    machine: Machine,
}

/// H row after row, as `--save-h` wrote it, and its shape.
struct Components {
    values: Vec<f64>,
    rank: usize,
    columns: usize,
    names: Option<Vec<String>>,
}

pub fn run(flags: &Flags) -> Result<(), Failure> {
    let [file] = flags.input.files() else {
        return Err(Failure::Usage("nmf takes one file".into()));
    };
    let is_named = |word| flags.start.as_deref() == Some(Path::new(word));
    let saved = flags.transform.as_ref().or(flags.start.as_ref());
    let saved = saved.filter(|_| !is_named("anchors") && !is_named("random"));
    let plots: &[&str] = if flags.transform.is_some() { &[] } else { &["components"] };
    let mut outputs = flags.plots.outputs(plots)?;
    outputs.extend(flags.save_w.as_deref().map(|path| ("factor W", path)));
    // Only H may replace the H that it starts from.
    check_outputs(saved.map(PathBuf::as_path).as_slice(), &outputs)?;
    outputs.extend(flags.save_h.as_deref().map(|path| ("factor H", path)));
    check_outputs(&flags.input.paths(), &outputs)?;
    let threads = flags.machine.threads()?;
    let given = saved.map(|path| Components::read(path, threads)).transpose()?;
    let numbering =
        Numbering { first_index: flags.first_index, columns: given.as_ref().map(|it| it.columns) };
    let MatrixFile { matrix, names, .. } = (flags.input.matrix(file, numbering, threads)?)
        .in_order(given.as_ref().and_then(|it| it.names.as_deref()))?;

    let rank = flags.rank.or(given.as_ref().map(|it| it.rank)).unwrap_or_default();
    let nmf = Nmf { rank, l1: flags.l1, l2: flags.l2, restarts: flags.restarts };
    let start = match &given {
        Some(given) if flags.transform.is_some() => return transform(flags, &nmf, &matrix, given),
        Some(given) => Start::At { coef: &given.values, intercept: None },
        None if is_named("random") => Start::Random,
        None => Start::Zero,
    };
    let found = nmf.fit(matrix.view()?, &Settings { start, ..flags.settings()? })?;
    deliver(flags, &found, names.as_deref())
}

/// The factors are saved even if nobody reads the table, which is printed even if they cannot be.
fn deliver(flags: &Flags, found: &Factorization, names: Option<&[String]>) -> Result<(), Failure> {
    let saved =
        [(&flags.save_w, found.w.as_ref(), None), (&flags.save_h, found.h.transpose(), names)].map(
            |(path, factor, labels)| path.iter().try_for_each(|it| save_factor(factor, labels, it)),
        );
    let report = match flags.json {
        true => perpend_report::factorization(found, names),
        false => Report { text: perpend_report::factor_summary(found, names), json: ().into() },
    };
    let printed = print(&report, flags.json);
    saved.into_iter().collect::<Result<(), _>>()?;
    flags.plots.save(|_| Ok(perpend_report::plot::components(found.h.as_ref())))?;
    if found.status.is_failure() {
        let (status, advice) = (found.status.name(), found.reason.clone().unwrap_or_default());
        return Err(Failure::NotSolved { status, advice });
    }
    printed
}

fn transform(flags: &Flags, nmf: &Nmf, v: &OwnedMatrix, given: &Components) -> Result<(), Failure> {
    let h = Matrix::row_major(&given.values, given.rank, given.columns)?;
    let w = nmf.transform(v.view()?, h, flags.machine.threads()?)?;
    flags.save_w.iter().try_for_each(|path| save_factor(w.as_ref(), None, path))?;
    let mut report = Report { text: String::new(), json: ().into() };
    match (flags.json, &flags.save_w) {
        (true, _) => report.json["W"] = perpend_report::factor_rows(w.as_ref()),
        (false, None) => report.text = factor_csv(w.as_ref(), None),
        (false, Some(_)) => return Ok(()),
    }
    print(&report, flags.json)
}

impl Flags {
    fn settings(&self) -> perpend::Result<Settings<'static>> {
        let Self {
            tol,
            max_iter,
            seed,
            stop_loss: loss,
            stop_change: change,
            max_time: seconds,
            ..
        } = *self;
        Ok(Settings {
            tol,
            max_iter,
            seed,
            threads: self.machine.threads()?,
            stop: Stop { loss, change, seconds, ..Stop::default() },
            callback: self.progress.then_some(&print_progress),
            ..Settings::default()
        })
    }
}

impl Components {
    fn read(path: &Path, threads: Threads<'_>) -> perpend_table::Result<Self> {
        let input = perpend_table::Input::path(path);
        let file = MatrixFile::read(input, Numbering::default(), &ReadOptions::default(), threads)?;
        let columns = file.matrix.view()?.shape().0;
        let (turned, rank) = file.into_dense(columns)?;
        let values = (0..rank).flat_map(|k| turned.iter().skip(k).step_by(rank).copied());
        Ok(Self {
            values: values.collect(),
            rank,
            columns,
            names: perpend_table::factor_labels(path)?,
        })
    }
}
