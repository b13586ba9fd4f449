//! `--plot`, which every command with a picture takes. The comments on flags are for `--help`.

use std::path::{Path, PathBuf};

use clap::Args;
use perpend_report::{Plot, plot};
use perpend_table::check_outputs;

use crate::failure::Failure;
use crate::input::Input;

pub const HEADING: &str = "Statistics and plots";

#[derive(Args)]
pub struct Plots {
    /// Save a plot as SVG, as in qq=qq.svg; may be repeated. A wrong name lists the right ones
    #[arg(long = "plot", value_name = "NAME=FILE", value_parser = entry, help_heading = HEADING)]
    wanted: Vec<(String, PathBuf)>,
}

impl Plots {
    /// The files to write. It refuses a name that is not `known`.
    pub fn outputs(&self, known: &[&str]) -> Result<Vec<(&str, &Path)>, Failure> {
        for (name, path) in &self.wanted {
            plot::check_name(name, known).and_then(|()| plot::check_path(path))?;
        }
        Ok(self.wanted.iter().map(|it| ("plot", &*it.1)).collect())
    }

    /// For a command that writes nothing else.
    pub fn check(&self, known: &[&str], input: &Input) -> Result<(), Failure> {
        Ok(check_outputs(&input.paths(), &self.outputs(known)?)?)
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
