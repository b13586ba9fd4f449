//! The factors of a matrix as CSV files, with a column for each component.

use std::path::Path;

use perpend::faer::MatRef;

use crate::predict::push_cell;
use crate::{Result, Table, write_atomically};

/// W, or H turned on its side. The `labels` of the rows stand in a first column without a name, so
/// the text reads back as a matrix.
pub fn factor_csv(factor: MatRef<'_, f64>, labels: Option<&[String]>) -> String {
    let mut text = String::from(if labels.is_some() { "," } else { "" });
    text += &Vec::from_iter((1..=factor.ncols()).map(|k| format!("component{k}"))).join(",");
    let mut digits = ryu::Buffer::new();
    for (index, row) in factor.row_iter().enumerate() {
        text.push('\n');
        labels.and_then(|all| all.get(index)).inspect(|label| push_cell(&mut text, label));
        row.iter().for_each(|&value| text.extend([digits.format(value), ","]));
        text.pop();
    }
    text + "\n"
}

/// Writes [`factor_csv`]. Whatever happens, `path` holds all of the old file or all of the new.
pub fn save_factor(factor: MatRef<'_, f64>, labels: Option<&[String]>, path: &Path) -> Result<()> {
    write_atomically(path, factor_csv(factor, labels))
}

/// The labels of the rows of a saved factor, if it has any.
pub fn factor_labels(path: &Path) -> Result<Option<Vec<String>>> {
    let Ok(mut table) = Table::open(path) else { return Ok(None) };
    if table.header().names.first().is_none_or(|name| !name.is_empty()) {
        return Ok(None);
    }
    let mut labels = Vec::new();
    while let Some(block) = table.next_block()? {
        for row in (0..block.rows()).filter(|&row| !block.is_blank(row)) {
            let text = block.text(row, 0);
            let unguarded =
                text.strip_prefix('\'').filter(|it| it.starts_with(['=', '+', '-', '@']));
            labels.push(unguarded.unwrap_or(&text).to_owned());
        }
    }
    Ok(Some(labels))
}
