//! Opening a table, with a progress bar where standard error is a terminal.

use std::fs::File;
use std::path::Path;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use perpend_table::{Error, Result, Table};

/// The bar is cleared when the table is dropped.
pub fn open_with_progress(path: &Path) -> Result<Table> {
    let file = File::open(path).map_err(Error::io(path))?;
    let length = file.metadata().ok().filter(|file| file.is_file()).map(|file| file.len());
    let (bar, template) = match length {
        Some(length) => (ProgressBar::new(length), "{wide_bar} {bytes}/{total_bytes}, {eta} left"),
        None => (ProgressBar::no_length(), "{spinner} {bytes} read"),
    };
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
    Table::from_reader(path, bar.wrap_read(file))
}
