//! Columns with types: Arrow tables and streams, and Parquet files.

mod cells;
pub mod in_place;
mod parquet;
mod value;

use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{DataType, Schema};

pub use self::parquet::{ParquetFile, ParquetReader};
use crate::cell::Notation;
use crate::error::Place;
use crate::table::header::{MOST_COLUMNS, column_name};
use crate::table::{Header, Origin, ReadOptions, Reader, Undecoded};
use crate::{Error, Result};
use cells::Arrays;

/// What both readers know before the first row.
struct Shape {
    header: Arc<Header>,
    /// Of numbers that are stored as text.
    notation: Notation,
    block_rows: usize,
}

impl Shape {
    fn new(path: &Path, schema: &Schema, format: &str, options: &ReadOptions) -> Result<Self> {
        const BLOCK_VALUES: usize = 1 << 20;
        options.check(path, format, &[])?;
        let fields = schema.fields();
        if !(1..=MOST_COLUMNS).contains(&fields.len()) {
            return Err(Error::file(
                path,
                format!("a table must have 1 to {MOST_COLUMNS} columns"),
            ));
        }
        let names = fields.iter().map(|field| column_name(field.name())).collect();
        let mut header = Header::new(Origin::new(path, Place::Row), names);
        let types = fields.iter().map(|field| value::typed(field.data_type())).enumerate();
        header.types = types.filter_map(|(position, typed)| Some((position, typed?))).collect();
        Ok(Self {
            header: Arc::new(header),
            notation: Notation { mark: options.decimal.unwrap_or_default(), currency: None },
            block_rows: (BLOCK_VALUES / fields.len()).clamp(16, 4096),
        })
    }
}

/// Cuts record batches into blocks, without copying them.
pub struct BatchReader {
    shape: Shape,
    /// `None` once it has ended.
    batches: Option<Box<dyn RecordBatchReader + Send>>,
    /// With the number of its rows that have been given out.
    current: Option<(RecordBatch, usize)>,
    rows_read: usize,
}

impl BatchReader {
    pub fn new(
        name: &Path,
        batches: Box<dyn RecordBatchReader + Send>,
        options: &ReadOptions,
    ) -> Result<Self> {
        let shape = Shape::new(name, &batches.schema(), "a table in memory", options)?;
        let mut reader = Self { shape, batches: Some(batches), current: None, rows_read: 0 };
        reader.fetch()?;
        Ok(reader)
    }

    /// Moves on to the next batch that has rows.
    fn fetch(&mut self) -> Result<()> {
        self.current = None;
        while let Some(batches) = self.batches.as_mut().filter(|_| self.current.is_none()) {
            let refusal = |cause| self.shape.header.error(format!("the stream failed: {cause}"));
            match batches.next().transpose().map_err(|error| refusal(error.to_string()))? {
                Some(batch) if types(&batch.schema()) != types(&batches.schema()) => {
                    return Err(refusal("a batch has other columns than the schema".into()));
                }
                Some(batch) => self.current = (batch.num_rows() > 0).then_some((batch, 0)),
                None => self.batches = None,
            }
        }
        Ok(())
    }
}

impl Reader for BatchReader {
    fn header(&self) -> Arc<Header> {
        Arc::clone(&self.shape.header)
    }

    fn read(&mut self) -> Result<Option<Undecoded>> {
        let Some((batch, taken)) = &mut self.current else { return Ok(None) };
        let (batch, start) = (batch.clone(), *taken);
        let rows = self.shape.block_rows.min(batch.num_rows() - start);
        *taken += rows;
        if *taken == batch.num_rows() {
            self.fetch()?;
        }
        let (first_row, notation) = (self.rows_read, self.shape.notation);
        self.rows_read += rows;
        Ok(Some(Box::new(move || {
            let columns = batch.columns().iter().map(|column| column.slice(start, rows));
            let columns = columns.enumerate().collect();
            Ok(Box::new(Arrays { columns, rows, first_row, notation }))
        })))
    }

    fn is_finished(&self) -> bool {
        self.current.is_none()
    }
}

fn types(schema: &Schema) -> Vec<&DataType> {
    schema.fields().iter().map(|field| field.data_type()).collect()
}
