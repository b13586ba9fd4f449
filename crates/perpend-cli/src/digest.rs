//! `perpend digest`. The comments on the flags are the text of `--help`.

use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use perpend_table::{SavedDigest, Stored, check_outputs};

use crate::failure::Failure;
use crate::flags::Machine;
use crate::input::Input;

#[derive(Args)]
#[command(after_help = r#"Digests of the same formula may come before the tables, and are merged.

Examples:
  perpend digest "y ~ ." site-a.csv -o a.digest
  perpend digest "y ~ ." a.digest today.csv -o a.digest
  perpend fit "y ~ ." a.digest b.digest -c "* >= 0""#)]
pub struct Flags {
    /// The model, such as "price ~ . - id"
    formula: String,

    /// Where to save the digest
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,

    /// The column that holds each row's weight
    #[arg(long, value_name = "COLUMN", allow_hyphen_values = true)]
    weights: Option<String>,

    #[command(flatten)]
    machine: Machine,

    #[command(flatten)]
    input: Input,
}

pub fn run(flags: &Flags) -> Result<(), Failure> {
    let Flags { formula, output, weights, machine, input } = flags;
    // A digest may replace one that it has taken in.
    let is_digest = output.is_file() && SavedDigest::load(output).is_ok();
    check_outputs(&if is_digest { Vec::new() } else { input.paths() }, &[("digest", output)])?;
    let (threads, table) = (machine.threads()?, input.open_with_progress()?);
    let digest = SavedDigest::of_table(formula, weights.as_deref(), table, threads)?;
    digest.save(output)?;

    let (rows, dropped, columns) = (digest.rows(), digest.rows_dropped(), digest.data().columns());
    let mut note = format!("{}: {rows} rows, {columns} columns", output.display());
    if dropped > 0 {
        note += &format!("; {dropped} more rows were dropped for a missing value");
    }
    if rows <= columns + 1 {
        note += "\nnote: with so few rows, the digest reveals much of them";
    }
    _ = writeln!(io::stderr(), "{note}");
    Ok(())
}
