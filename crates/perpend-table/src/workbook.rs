//! An xlsx workbook. One sheet becomes text between tabs, so that it is read as any file is.

use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{Data, Reader, SheetType, SheetVisible, Xlsx, XlsxError};

use crate::cell::{self, Mark};
use crate::csv::TextReader;
use crate::error::{abridge, option};
use crate::{Error, ReadOptions, Result};

/// The size of a sheet in Excel.
const ROWS: u32 = 1 << 20;
const COLUMNS: u32 = 1 << 14;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

pub fn open(path: &Path, mut source: impl Read, options: &ReadOptions) -> Result<TextReader> {
    options.check(path, "a workbook", &["header_row", "no_header", "sheet"])?;
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes).map_err(Error::reading(path))?;
    verify(&bytes).map_err(|error| Error::damaged(path, error))?;
    let mut workbook = Xlsx::new(Cursor::new(&bytes[..])).map_err(|error| {
        Error::file(path, format!("this archive is no xlsx workbook ({error}); unpack it"))
    })?;
    let sheet = choose_sheet(&mut workbook, path, options.sheet.as_deref())?;
    let text = sheet_text(&mut workbook, &sheet, options.decimal);
    TextReader::of_sheet(path, text.map_err(|error| Error::damaged(path, error))?, options)
}

/// A checksum is compared at the end of its entry, where the reader of cells never arrives.
fn verify(bytes: &[u8]) -> io::Result<()> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    (0..archive.len())
        .try_for_each(|entry| io::copy(&mut archive.by_index(entry)?, &mut io::sink()).map(drop))
}

/// The sheet that is `wanted`, or else the one visible sheet that holds a table.
fn choose_sheet(workbook: &mut Workbook<'_>, path: &Path, wanted: Option<&str>) -> Result<String> {
    let refusal = |problem: String, sheets: &[String]| {
        let sheets: Vec<_> = sheets.iter().map(|name| format!("\"{}\"", abridge(name))).collect();
        Error::file(path, format!("{problem}; set {} to {}", option("sheet"), sheets.join(" or ")))
    };
    let all = workbook.sheet_names();
    if let Some(wanted) = wanted {
        let named = all.iter().find(|name| name.to_lowercase() == wanted.to_lowercase());
        let numbered = || all.get(wanted.parse::<usize>().ok()?.checked_sub(1)?);
        let absent = || refusal(format!("there is no sheet \"{}\"", abridge(wanted)), &all);
        return named.or_else(numbered).cloned().ok_or_else(absent);
    }
    let sheets = workbook.sheets_metadata().iter();
    let shown =
        sheets.filter(|s| s.visible == SheetVisible::Visible && s.typ == SheetType::WorkSheet);
    let shown: Vec<_> = shown.map(|sheet| sheet.name.clone()).collect();
    let mut tables = Vec::new();
    for sheet in &shown {
        let holds = holds_table(workbook, sheet).map_err(|error| Error::damaged(path, error))?;
        tables.extend(holds.then(|| sheet.clone()));
    }
    match (&tables[..], shown.first()) {
        ([only], _) | ([], Some(only)) => Ok(only.clone()),
        ([], None) => Err(refusal("no sheet is visible".into(), &all)),
        _ => Err(refusal("several sheets hold a table".into(), &tables)),
    }
}

/// Whether two rows have numbers, which a sheet of notes seldom does.
fn holds_table(workbook: &mut Workbook<'_>, sheet: &str) -> Result<bool, XlsxError> {
    let (mut cells, mut first_row) = (workbook.worksheet_cells_reader(sheet)?, None);
    while let Some(cell) = cells.next_cell()? {
        let (row, _) = cell.get_position();
        let text = cell_text(cell.get_value().clone().into(), None);
        if cell::is_numeric(&text) && *first_row.get_or_insert(row) != row {
            return Ok(true);
        }
    }
    Ok(false)
}

/// One line for each row of the sheet.
fn sheet_text(
    workbook: &mut Workbook<'_>,
    sheet: &str,
    decimal: Option<Mark>,
) -> Result<String, XlsxError> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    let (mut text, mut last) = (String::new(), None);
    while let Some(cell) = cells.next_cell()? {
        let (row, column) = cell.get_position();
        let value = cell_text(cell.get_value().clone().into(), decimal);
        if value.is_empty() {
            continue;
        }
        if last >= Some((row, column)) || row >= ROWS || column >= COLUMNS {
            return Err(XlsxError::Unexpected("a cell is out of place"));
        }
        let (last_row, last_column) = last.replace((row, column)).unwrap_or_default();
        let tabs = if row == last_row { column - last_column } else { column };
        text.extend(std::iter::repeat_n('\n', (row - last_row) as usize));
        text.extend(std::iter::repeat_n('\t', tabs as usize));
        text += &value;
    }
    Ok(text)
}

fn cell_text(value: Data, decimal: Option<Mark>) -> String {
    match value {
        Data::Float(number) if decimal == Some(Mark::Comma) => number.to_string().replace('.', ","),
        Data::DateTime(time) => match time.as_datetime() {
            Some(time) => time.to_string().trim_end_matches(" 00:00:00").to_owned(),
            None => time.to_string(),
        },
        Data::String(text) if text.contains(['"', '\t', '\n', '\r']) => {
            format!("\"{}\"", text.replace('"', "\"\"").replace(['\n', '\r'], " "))
        }
        Data::String(text) => text,
        other => other.to_string(),
    }
}
