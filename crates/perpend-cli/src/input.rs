//! The files of a table and the flags that say how to read them. The comments are for `--help`.

use std::io;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use perpend::Threads;
use perpend_table::{MatrixFile, Numbering, ReadOptions, Result, Table};

#[derive(Args)]
pub struct Input {
    /// Text, Parquet or xlsx files, in gzip or zstd or plain; folders; or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// A cell that stands for no value, besides the usual ones; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = READING)]
    missing: Vec<String>,

    /// What stands between cells: a character, tab or space [default: detected]
    #[arg(long, value_name = "MARK", allow_hyphen_values = true, help_heading = READING)]
    separator: Option<String>,

    /// The decimal mark: . or , [default: detected]
    #[arg(long, value_name = "MARK", help_heading = READING)]
    decimal: Option<String>,

    /// The line that names the columns, counted from 1 [default: detected]
    #[arg(long, value_name = "LINE", allow_hyphen_values = true, help_heading = READING)]
    header_row: Option<usize>,

    /// No line names the columns, so they are V1, V2 and so on
    #[arg(long, help_heading = READING)]
    no_header: bool,

    /// The sheet of a workbook, by name or number [default: the one that holds a table]
    #[arg(long, value_name = "NAME", allow_hyphen_values = true, help_heading = READING)]
    sheet: Option<String>,
}

const READING: &str = "Reading";

impl Input {
    pub fn open(&self) -> Result<Table> {
        self.open_as(&self.options()?)
    }

    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// One file as a matrix.
    pub fn matrix(
        &self,
        path: &Path,
        numbering: Numbering,
        threads: Threads<'_>,
    ) -> Result<MatrixFile> {
        MatrixFile::read(source(path), numbering, &self.options()?, threads)
    }

    /// A pipe gives its rows as soon as they arrive.
    pub fn open_live(&self) -> Result<Table> {
        self.open_as(&self.options()?.live())
    }

    fn open_as(&self, options: &ReadOptions) -> Result<Table> {
        Table::new(self.files.iter().map(|path| source(path)), options)
    }

    /// A bar shows where standard error is a terminal, and is cleared when the table is dropped.
    pub fn open_with_progress(&self) -> Result<Table> {
        let table = self.open()?;
        let (bar, template) = match table.size() {
            Some(size) => (ProgressBar::new(size), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {bytes} read"),
        };
        let style = ProgressStyle::with_template(template).expect("the templates are valid");
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(table.on_progress(move |bytes| bar.set_position(bytes)))
    }

    /// Where the rows come from. Standard input may be redirected from a file.
    pub fn paths(&self) -> Vec<&Path> {
        let paths = self.files.iter().map(PathBuf::as_path);
        paths.map(|path| if path == "-" { "/dev/stdin".as_ref() } else { path }).collect()
    }

    fn options(&self) -> Result<ReadOptions> {
        let declare = |options: ReadOptions, spelling: &String| options.missing(spelling);
        let mut options = self.missing.iter().fold(ReadOptions::default(), declare);
        if let Some(separator) = &self.separator {
            options = options.separator(separator)?;
        }
        if let Some(mark) = &self.decimal {
            options = options.decimal(mark)?;
        }
        if let Some(line) = self.header_row {
            options = options.header_row(line)?;
        }
        if let Some(sheet) = &self.sheet {
            options = options.sheet(sheet);
        }
        if self.no_header { options.no_header() } else { Ok(options) }
    }
}

fn source(path: &Path) -> perpend_table::Input {
    match path.to_str() {
        Some("-") => perpend_table::Input::bytes("standard input", io::stdin()),
        _ => perpend_table::Input::path(path),
    }
}
