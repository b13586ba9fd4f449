//! Matrices in files: MatrixMarket, svmlight, or any table of nothing but numbers.

mod lines;
mod market;
mod svmlight;

use std::io::{Cursor, Read};
use std::path::PathBuf;

use perpend::Threads;
use perpend::backend::OwnedMatrix;

use crate::labels::positions;
use crate::rows::Column;
use crate::table::made_up_name;
use crate::{Error, Input, ReadOptions, Result, Table};
use lines::Lines;
pub use svmlight::Numbering;

/// The format shows in this many bytes.
const SAMPLE_BYTES: u64 = 1 << 16;

/// A sparse file of targets or weights is filled in, up to this many values.
const MOST_FILLED: usize = 1 << 30;

/// A matrix that has been read into memory.
pub struct MatrixFile {
    /// Dense or sparse, as the file was.
    pub matrix: OwnedMatrix,
    /// The first number of each line of an svmlight file.
    pub targets: Option<Vec<f64>>,
    /// Those of a table's columns, if it has a header.
    pub names: Option<Vec<String>>,
    name: PathBuf,
}

impl MatrixFile {
    /// The first lines tell the format. The `options` are for a table.
    pub fn read(
        input: Input,
        numbering: Numbering,
        options: &ReadOptions,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let name = input.name().to_owned();
        let mut bytes = input.unpack()?;
        let mut sample = Vec::new();
        bytes
            .by_ref()
            .take(SAMPLE_BYTES)
            .read_to_end(&mut sample)
            .map_err(Error::reading(&name))?;
        let start = || Lines::new(&name, &sample[..], threads);
        let (is_market, is_svmlight) = (market::starts(start()), svmlight::starts(start()));
        let bytes = Cursor::new(sample).chain(bytes);
        if numbering.first_index.is_some() && !is_svmlight {
            return Err(Error::file(&name, "first_index applies only to svmlight files"));
        }
        if !is_market && !is_svmlight {
            return Self::of_table(Input::bytes(name, bytes), options, threads);
        }
        options.check(&name, if is_market { "MatrixMarket" } else { "svmlight" }, &[])?;
        if options.decimal.is_some() || !options.missing.declared().is_empty() {
            return Err(Error::file(&name, "decimal and missing apply only to tables"));
        }
        let lines = Lines::new(&name, bytes, threads);
        let (matrix, targets) = match is_market {
            true => (market::read(lines)?, None),
            false => svmlight::read(lines, numbering).map(|it| (it.0, Some(it.1)))?,
        };
        Ok(Self { matrix, targets, names: None, name })
    }

    /// With the columns that are `wanted`, in their order, if both sides have names.
    pub fn in_order(mut self, wanted: Option<&[String]>) -> Result<Self> {
        if let (Some(wanted), Some(given), OwnedMatrix::Dense { values, shape }) =
            (wanted, &mut self.names, &mut self.matrix)
            && wanted != given
        {
            let order =
                positions(wanted, given).map_err(|it| Error::file(&self.name, it.to_string()))?;
            *values =
                values.chunks(shape.1).flat_map(|row| order.iter().map(|&j| row[j])).collect();
            (shape.1, *given) = (order.len(), wanted.to_vec());
        }
        Ok(self)
    }

    /// The values row after row and the number of columns, for a matrix that must have this many `rows`. A
    /// single row of that length counts as a column.
    pub fn into_dense(self, rows: usize) -> Result<(Vec<f64>, usize)> {
        let shape = self.matrix.view()?.shape();
        if shape.0 != rows && shape != (1, rows) {
            return Err(Error::file(
                &self.name,
                format!("it has {} rows, but X has {rows}", shape.0),
            ));
        }
        let values = match self.matrix {
            OwnedMatrix::Dense { values, .. } => values,
            OwnedMatrix::Sparse(sparse) if shape.0 * shape.1 <= MOST_FILLED => {
                let mut values = vec![0.0; shape.0 * shape.1];
                sparse.for_each(|row, column, value| values[row * shape.1 + column] = value);
                values
            }
            _ => return Err(Error::file(&self.name, format!("it has over {MOST_FILLED} values"))),
        };
        Ok((values, if shape.0 == rows { shape.1 } else { 1 }))
    }

    fn of_table(input: Input, options: &ReadOptions, threads: Threads<'_>) -> Result<Self> {
        let (name, mut table) = (input.name().to_owned(), Table::new([input], options)?);
        let header = table.header();
        let positions = header.find_all(header.named())?;
        table.select(positions.clone())?;
        let mut lanes =
            vec![
                (Vec::from_iter(positions.iter().map(|&at| Column::new(at))), Vec::new());
                threads.count()
            ];
        table.deal(usize::MAX, &mut lanes, threads, |(columns, done), block| {
            for column in columns.iter_mut() {
                column.read_numbers_or(block, |_| {
                    "correct it or, if the column holds labels, remove it or leave its name empty".into()
                })?;
                if let Some(&row) = column.missing.iter().find(|&&row| !block.is_blank(row)) {
                    let problem = "the value is missing, and a matrix has no rows to drop".into();
                    return Err(block.cell_error(row, column.position, problem));
                }
            }
            let rows = (0..block.rows()).filter(|&row| !block.is_blank(row));
            let values = rows.flat_map(|row| columns.iter().map(move |column| column.values[row]));
            done.push((block.index, Vec::from_iter(values)));
            Ok(())
        })?;
        let mut blocks = Vec::from_iter(lanes.into_iter().flat_map(|lane| lane.1));
        blocks.sort_by_key(|block| block.0);
        let values = Vec::from_iter(blocks.into_iter().flat_map(|block| block.1));
        let shape = (values.len() / positions.len().max(1), positions.len());
        let is_made_up =
            header.names.iter().enumerate().all(|(at, name)| *name == made_up_name(at));
        let names = (!is_made_up).then(|| header.named().map(str::to_owned).collect());
        Ok(Self { matrix: OwnedMatrix::Dense { values, shape }, targets: None, names, name })
    }
}
