//! The `perpend` command: flags in, library calls, text out.

mod allocator;
mod curve;
mod digest;
mod failure;
mod fit;
mod flags;
mod input;
mod nmf;
mod online;
mod output;
mod plots;
mod predict;
mod review;
mod solve;
mod studies;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::{CommandFactory, Parser};

use failure::Failure;
use flags::Command;

/// Runs the command and returns its exit code. `args` starts with the program's name.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    allocator::exit_when_full();
    let result = match Command::try_parse_from(args) {
        Ok(Command::Fit(flags)) => fit::run(&flags),
        Ok(Command::Solve(flags)) => solve::run(&flags),
        Ok(Command::Curve(flags)) => curve::run(&flags),
        Ok(Command::Nmf(flags)) => nmf::run(&flags),
        Ok(Command::Predict(flags)) => predict::run(&flags),
        Ok(Command::Compare(flags)) => studies::compare(&flags),
        Ok(Command::LrFind(flags)) => studies::find_learning_rate(&flags),
        Ok(Command::Path(flags)) => studies::path(&flags),
        Ok(Command::Sweep(flags)) => studies::sweep(&flags),
        Ok(Command::Digest(flags)) => digest::run(&flags),
        Ok(Command::Online(flags)) => online::run(&flags),
        Ok(Command::Completions { shell }) => print_completions(shell),
        Err(usage) if usage.use_stderr() => {
            _ = usage.print();
            return failure::BAD_INPUT;
        }
        Err(help) => help.print().map_err(Failure::Output),
    };
    match result {
        Ok(()) => 0,
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => 0,
        Err(failure) => {
            _ = writeln!(io::stderr(), "error: {failure}");
            failure.exit_code()
        }
    }
}

fn print(report: &perpend_report::Report, as_json: bool) -> Result<(), Failure> {
    let text = if as_json { format!("{:#}", report.json) } else { report.text.trim_end().into() };
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{text}").and_then(|()| stdout.flush()).map_err(Failure::Output)
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Failure> {
    // Written to directly, a closed pipe would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "perpend", &mut script);
    io::stdout().write_all(&script).map_err(Failure::Output)
}
