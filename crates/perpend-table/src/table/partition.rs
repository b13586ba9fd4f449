//! The columns that Spark and Hive move into the names of folders, such as `year=2024/`.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use percent_encoding::percent_decode_str;

use super::{Cells, Header, Reader, Undecoded};
use crate::Result;
use crate::cell::{self, Notation};

/// Each column's name, and its value in all rows of one file.
pub type Partition = Vec<(String, String)>;

/// What the folders between `root` and `file` say.
pub fn between(root: &Path, file: &Path) -> Partition {
    let folders = file.parent().and_then(|folder| folder.strip_prefix(root).ok());
    let pairs = folders.into_iter().flatten().filter_map(|name| name.to_str()?.split_once('='));
    let decode = |text| match text {
        "__HIVE_DEFAULT_PARTITION__" => String::new(),
        _ => percent_decode_str(text).decode_utf8_lossy().into_owned(),
    };
    pairs.map(|(name, value)| (decode(name), decode(value))).collect()
}

/// `reader`, followed by those columns of `partition` that its file does not have itself.
pub fn extend(reader: Box<dyn Reader>, mut partition: Partition) -> Box<dyn Reader> {
    let own = reader.header();
    partition.retain(|(name, _)| !own.has(name));
    if partition.is_empty() {
        return reader;
    }
    let (names, values): (Vec<_>, Vec<_>) = partition.into_iter().unzip();
    let mut header = Header::new(own.origin.clone(), [&own.names[..], &names].concat());
    header.types = own.types.clone();
    let constants = Arc::new(Constants { first: own.names.len(), values });
    Box::new(ExtendedReader { reader, header: Arc::new(header), constants })
}

struct Constants {
    first: usize,
    values: Vec<String>,
}

impl Constants {
    fn get(&self, column: usize) -> Option<&str> {
        column.checked_sub(self.first).map(|index| &*self.values[index])
    }
}

struct ExtendedReader {
    reader: Box<dyn Reader>,
    header: Arc<Header>,
    constants: Arc<Constants>,
}

impl Reader for ExtendedReader {
    fn header(&self) -> Arc<Header> {
        Arc::clone(&self.header)
    }

    fn select(&mut self, columns: &[usize]) {
        let own = columns.iter().copied().filter(|&column| column < self.constants.first);
        self.reader.select(&Vec::from_iter(own));
    }

    fn read(&mut self) -> Result<Option<Undecoded>> {
        let Some(decode) = self.reader.read()? else { return Ok(None) };
        let constants = Arc::clone(&self.constants);
        Ok(Some(Box::new(move || Ok(Box::new(ExtendedCells { cells: decode()?, constants })))))
    }

    fn is_finished(&self) -> bool {
        self.reader.is_finished()
    }
}

struct ExtendedCells {
    cells: Box<dyn Cells>,
    constants: Arc<Constants>,
}

impl Cells for ExtendedCells {
    fn rows(&self) -> usize {
        self.cells.rows()
    }

    fn plain_numbers(&self, column: usize, values: &mut Vec<f64>, others: &mut Vec<usize>) {
        let Some(text) = self.constants.get(column) else {
            return self.cells.plain_numbers(column, values, others);
        };
        let number = cell::number(text).filter(|number| number.is_finite());
        values.extend(std::iter::repeat_n(number.unwrap_or(f64::NAN), self.rows()));
        others.extend((0..self.rows()).filter(|_| number.is_none()));
    }

    fn spelling(&self, row: usize, column: usize) -> &[u8] {
        self.constants.get(column).map_or_else(|| self.cells.spelling(row, column), str::as_bytes)
    }

    fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        self.constants.get(column).map_or_else(|| self.cells.text(row, column), Cow::from)
    }

    fn notation(&self, column: usize) -> Notation {
        self.constants
            .get(column)
            .map_or_else(|| self.cells.notation(column), |_| Notation::default())
    }

    fn is_blank(&self, row: usize) -> bool {
        self.cells.is_blank(row)
    }

    fn line(&self, row: usize, column: usize) -> usize {
        self.cells.line(row, column.min(self.constants.first - 1))
    }
}
