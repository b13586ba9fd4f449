//! `--plot`, which every command with a picture takes. The comments on flags are for `--help`.

use std::path::PathBuf;

use clap::Args;
use perpend::faer::Mat;
use perpend_report::{Plot, plot};

use crate::failure::Failure;
use crate::fit::check_output;
use crate::input::Input;

pub const HEADING: &str = "Statistics and plots";

#[derive(Args)]
pub struct Plots {
    /// Save a plot as SVG, as in qq=qq.svg; may be repeated. A wrong name lists the right ones
    #[arg(long = "plot", value_name = "NAME=FILE", value_parser = entry, help_heading = HEADING)]
    wanted: Vec<(String, PathBuf)>,
}

impl Plots {
    /// Refuses, before any work, a name that is not `known` and a file that cannot be written.
    pub fn check(&self, known: &[&str], input: &Input) -> Result<(), Failure> {
        for (k, (name, path)) in self.wanted.iter().enumerate() {
            plot::check_name(name, known).and_then(|()| plot::check_path(path))?;
            check_output("plot", path, input)?;
            if self.paths().take(k).any(|earlier| earlier == path) {
                return Err(Failure::Usage(format!("two plots cannot share {}", path.display())));
            }
        }
        Ok(())
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.wanted.iter().map(|it| &it.1)
    }

    pub fn wants(&self, names: &[&str]) -> bool {
        self.wanted.iter().any(|it| names.contains(&&*it.0))
    }

    pub fn save(&self, draw: impl Fn(&str) -> perpend_table::Result<Plot>) -> Result<(), Failure> {
        Ok(self.wanted.iter().try_for_each(|(name, path)| draw(name)?.save(path))?)
    }
}

fn entry(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (name, path) =
        text.split_once('=').ok_or("expected a name and a file, as in loss=loss.svg")?;
    Ok((name.into(), path.into()))
}

/// Evenly spaced lines of the CSV that `online` prints, in bounded memory.
#[derive(Default)]
pub struct Course {
    lines: Vec<(usize, String)>,
    /// One row in two to this power is kept.
    halvings: u32,
}

impl Course {
    const MOST_LINES: usize = 2000;

    pub fn add(&mut self, text: &str) {
        for line in text.lines() {
            let row = line.split_once(',').and_then(|(row, _)| row.parse::<usize>().ok());
            let is_kept = |row: &usize| row.trailing_zeros() >= self.halvings;
            self.lines.extend(row.filter(is_kept).map(|row| (row, line.into())));
            if self.lines.len() > Self::MOST_LINES {
                self.halvings += 1;
                self.lines.retain(|it| it.0.trailing_zeros() >= self.halvings);
            }
        }
    }

    /// The coefficients with these `names` end each line.
    pub fn plot(&self, names: &[String]) -> Plot {
        let mut coef = Mat::full(self.lines.len(), names.len(), f64::NAN);
        for (k, (_, line)) in self.lines.iter().enumerate() {
            let cells = (0..names.len()).rev().zip(line.rsplit(','));
            cells.for_each(|(j, cell)| coef[(k, j)] = cell.parse().unwrap_or(f64::NAN));
        }
        plot::rolling(names, &|k| self.lines[k].0 as f64, coef.as_ref())
    }
}
