//! The `data` of a formula as a table: paths, data frames, and whatever speaks Arrow.

use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatch, RecordBatchReader};
use perpend_table::{Input, ReadOptions, Table};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyDict, PyList, PyString, PyTuple};

use crate::columns;
use crate::error::{bad_input, exception};

/// What messages call a table that has no file.
const NAME: &str = "data";

/// A table that is not open yet, since opening may wait, and so belongs outside the GIL.
pub struct Source {
    pub inputs: Vec<Input>,
    pub options: ReadOptions,
}

impl Source {
    /// `reading` holds the keyword arguments that say how to read `data`.
    pub fn new(data: &Bound<'_, PyAny>, reading: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        Self::of_table(data, true, reading)?.ok_or_else(|| {
            let kind = data.get_type().name().map_or_else(|_| "unknown".into(), |n| n.to_string());
            bad_input(format!(
                "data must be a path, a list of paths, a dict of columns, or a pandas, Polars or \
                 Arrow table, but its type is {kind}"
            ))
        })
    }

    /// `None` for an array. A data frame is one too, unless its columns are wanted `by_name`.
    pub fn of_table(
        data: &Bound<'_, PyAny>,
        by_name: bool,
        reading: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Option<Self>> {
        let inputs = match paths(data) {
            Some(paths) => Some(paths.into_iter().map(Input::path).collect()),
            None if by_name => frame(data)?.map(|input| vec![input]),
            None => None,
        };
        let mut options = ReadOptions::default();
        for (name, value) in reading.into_iter().flatten() {
            options = with_option(options, name.extract()?, &value)?;
            if inputs.is_none() && !value.is_none() {
                return Err(bad_input(format!("{name} applies to tables, not to arrays")));
            }
        }
        Ok(inputs.map(|inputs| Self { inputs, options }))
    }

    pub fn open(self) -> perpend_table::Result<Table> {
        Table::new(self.inputs, &self.options)
    }
}

fn paths(data: &Bound<'_, PyAny>) -> Option<Vec<PathBuf>> {
    if data.is_instance_of::<PyList>() || data.is_instance_of::<PyTuple>() {
        return data.extract().ok();
    }
    data.extract().ok().map(|path| vec![path])
}

fn frame(data: &Bound<'_, PyAny>) -> PyResult<Option<Input>> {
    if let Ok(digest) = data.cast::<crate::stream::Digest>() {
        return digest.get().input(data.py()).map(Some);
    }
    // pandas speaks Arrow only where pyarrow is installed, and then adds its index as a column.
    if data.is_instance_of::<PyDict>() || (data.hasattr("iloc")? && data.hasattr("columns")?) {
        let batch = columns::batch(data)?;
        return Ok(Some(Input::batches(NAME, batch.schema(), vec![batch])));
    }
    let is_lazy = data.hasattr("collect_batches")?;
    let data = if is_lazy { data.call_method0("collect_batches")? } else { data.clone() };
    let Some(stream) = stream(&data)? else { return Ok(None) };
    if !data.hasattr("__len__")? {
        return Ok(Some(Input::stream(NAME, stream)));
    }
    // What has a length is in memory, so holding its batches costs nothing and allows more passes.
    let schema = stream.schema();
    let batches: Result<Vec<RecordBatch>, _> = data.py().detach(|| stream.collect());
    Ok(Some(Input::batches(NAME, schema, batches.map_err(refusal)?)))
}

pub fn stream(data: &Bound<'_, PyAny>) -> PyResult<Option<RecordBatchStreamReader>> {
    let Some(export) = data.getattr_opt("__arrow_c_stream__")? else { return Ok(None) };
    let capsule = export.call0()?;
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by the Arrow PyCapsule interface, a capsule of this name holds a stream, which its
    // consumer moves out.
    let stream = unsafe { RecordBatchStreamReader::from_raw(pointer.cast().as_ptr()) };
    stream.map(Some).map_err(refusal)
}

fn refusal(cause: impl std::fmt::Display) -> PyErr {
    bad_input(format!("data cannot be read as a table: {cause}"))
}

fn with_option(
    options: ReadOptions,
    name: &str,
    value: &Bound<'_, PyAny>,
) -> PyResult<ReadOptions> {
    let options = match name {
        "missing" | "separator" | "decimal" | "header_row" | "no_header" | "sheet"
            if value.is_none() =>
        {
            Ok(options)
        }
        "missing" => Ok(spellings(value)?.iter().fold(options, |all, one| all.missing(one))),
        "separator" => options.separator(value.extract()?),
        "decimal" => options.decimal(value.extract()?),
        "header_row" => options.header_row(value.extract::<i64>()?.try_into().unwrap_or(0)),
        "no_header" => {
            if value.extract()? {
                options.no_header()
            } else {
                Ok(options)
            }
        }
        "sheet" => Ok(options.sheet(value.str()?.to_str()?)),
        _ => return Err(PyTypeError::new_err(format!("unexpected keyword argument '{name}'"))),
    };
    options.map_err(exception)
}

/// A text or a number, or several.
fn spellings(missing: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    let text = |one: &Bound<'_, PyAny>| one.str()?.extract();
    match missing.try_iter() {
        Ok(all) if !missing.is_instance_of::<PyString>() => all.map(|one| text(&one?)).collect(),
        _ => Ok(vec![text(missing)?]),
    }
}
