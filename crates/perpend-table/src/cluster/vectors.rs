//! A column of dense or sparse vectors, beside plain columns.
//!
//! The plain ones are read as any table. There, each vector stands in as one number: missing if it
//! lacks a value, and infinite if it has such a value.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{
    Array, ArrayRef, Float64Array, Int32Array, ListArray, RecordBatch, RecordBatchIterator,
    RecordBatchReader,
};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use perpend::Fit;

use crate::rows::Window;
use crate::table::Block;
use crate::{Error, Input, ReadOptions, Result, Table};

/// Lists of doubles, or Spark's struct of `size`, `indices` and `values`.
#[derive(Clone)]
pub struct Vectors {
    whole: ArrayRef,
    values: ListArray,
    sparse: Option<(Int32Array, ListArray)>,
}

/// One of them. It is dense without indices.
#[derive(Clone, Copy)]
pub struct Vector<'a> {
    pub size: usize,
    indices: Option<&'a [i32]>,
    pub values: &'a [f64],
}

impl Vectors {
    pub fn new(whole: &ArrayRef) -> Result<Self> {
        let field = |name| whole.as_struct_opt().and_then(|it| it.column_by_name(name));
        let list = |array: Option<&ArrayRef>, of: DataType| {
            array?.as_list_opt::<i32>().filter(|it| it.value_type() == of).cloned()
        };
        let sizes = field("size").and_then(|it| it.as_primitive_opt().cloned());
        let sparse = sizes.zip(list(field("indices"), DataType::Int32));
        let values =
            list(field("values").filter(|_| sparse.is_some()).or(Some(whole)), DataType::Float64);
        let refusal = || Error::Model(format!("{} is no type of vector", whole.data_type()));
        Ok(Self { whole: Arc::clone(whole), values: values.ok_or_else(refusal)?, sparse })
    }

    /// `None` if it is null, or holds a null.
    fn get(&self, row: usize) -> Option<Vector<'_>> {
        let span = |list: &ListArray| {
            list.value_offsets()[row] as usize..list.value_offsets()[row + 1] as usize
        };
        let (all, own) = (self.values.values().as_primitive::<Float64Type>(), span(&self.values));
        let has_gap = all.null_count() > 0 && own.clone().any(|k| all.is_null(k));
        if self.whole.is_null(row) || self.values.is_null(row) || has_gap {
            return None;
        }
        let values = &all.values()[own];
        Some(match self.sparse.as_ref().filter(|(_, indices)| indices.is_valid(row)) {
            Some((sizes, list)) => Vector {
                size: sizes.value(row).max(0) as usize,
                indices: Some(&list.values().as_primitive::<Int32Type>().values()[span(list)]),
                values,
            },
            None => Vector { size: values.len(), indices: None, values },
        })
    }

    fn stand_ins(&self) -> Float64Array {
        let stand_in = |it: Vector<'_>| it.values.iter().copied().find(|value| !value.is_finite());
        (0..self.whole.len())
            .map(|row| self.get(row).map(|it| stand_in(it).unwrap_or(0.0)))
            .collect()
    }

    /// X b + b0 for each, and NaN where a value is missing.
    pub fn predict(&self, fit: &Fit) -> Result<Vec<f64>> {
        let is_whole = |it: &Vector<'_>| !it.values.iter().any(|value| value.is_nan());
        let all = Vec::from_iter((0..self.whole.len()).map(|row| self.get(row).filter(is_whole)));
        let mut window = Window::of_width(fit.columns(), true, false);
        for vector in all.iter().flatten() {
            vector.check(fit.columns()).map_err(Error::Model)?;
            window.push_row(vector.entries(), 0.0, 1.0);
        }
        let mut found = window.with_matrix(|x| fit.predict(x))?.into_iter();
        Ok(all.iter().map(|it| it.and_then(|_| found.next()).unwrap_or(f64::NAN)).collect())
    }
}

impl Vector<'_> {
    pub fn check(&self, width: usize) -> Result<(), String> {
        let are_sound = |indices: &[i32]| {
            indices.len() == self.values.len()
                && indices.is_sorted_by(|a, b| a < b)
                && indices
                    .first()
                    .zip(indices.last())
                    .is_none_or(|(&a, &b)| a >= 0 && (b as usize) < width)
        };
        if self.size != width {
            return Err(format!("a vector has {} values, but the others have {width}", self.size));
        }
        if !self.indices.is_none_or(are_sound) {
            return Err(
                "the indices of a sparse vector must ascend, and stay below its size".into()
            );
        }
        Ok(())
    }

    pub fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        let column = |k: usize| self.indices.map_or(k, |indices| indices[k] as usize);
        self.values.iter().enumerate().map(move |(k, &value)| (column(k), value))
    }
}

/// The vectors that belong to a table's blocks, in order.
pub struct VectorColumn {
    pub position: usize,
    arriving: Receiver<Vectors>,
    /// With the number of its rows that blocks have taken.
    current: Option<(Vectors, usize)>,
}

impl VectorColumn {
    /// Splits a stream into a table, and the vectors at `position`.
    pub fn split(
        name: &Path,
        stream: impl RecordBatchReader + Send + 'static,
        position: usize,
    ) -> Result<(Table, Self)> {
        let mut fields = stream.schema().fields().to_vec();
        let field =
            fields.get_mut(position).ok_or_else(|| Error::file(name, "it has no vectors"))?;
        *field = Field::new(field.name(), DataType::Float64, true).into();
        let (schema, (sender, arriving)) = (Arc::new(Schema::new(fields)), channel());
        let plain = Arc::clone(&schema);
        let batches = stream.map(move |batch| {
            let mut columns = batch?.columns().to_vec();
            let vectors = Vectors::new(&columns[position])
                .map_err(|it| ArrowError::SchemaError(it.to_string()))?;
            columns[position] = Arc::new(vectors.stand_ins());
            let _ = sender.send(vectors);
            RecordBatch::try_new(Arc::clone(&plain), columns)
        });
        let input = Input::stream(name, RecordBatchIterator::new(batches, schema));
        let table = Table::new([input], &ReadOptions::default())?;
        Ok((table, Self { position, arriving, current: None }))
    }

    /// Those of the table's next block. A block never spans two batches.
    pub fn next(&mut self, block: &Block) -> Vec<Option<Vector<'_>>> {
        if self.current.as_ref().is_none_or(|(vectors, taken)| *taken == vectors.whole.len()) {
            self.current =
                self.arriving.try_iter().find(|it| !it.whole.is_empty()).map(|it| (it, 0));
        }
        let Some((vectors, taken)) = &mut self.current else { return vec![None; block.rows()] };
        *taken += block.rows();
        (*taken - block.rows()..*taken).map(|row| vectors.get(row)).collect()
    }
}
