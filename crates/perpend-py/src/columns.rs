//! A pandas frame or a dict of columns as Arrow arrays. Contiguous numbers are read in place.

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::types::{
    Float32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt64Type,
};
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, DictionaryArray, PrimitiveArray, RecordBatch,
};
use arrow_buffer::Buffer;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyUntypedArray, dtype};
use pyo3::prelude::*;

use crate::error::bad_input;

pub fn batch(frame: &Bound<'_, PyAny>) -> PyResult<RecordBatch> {
    let mut columns = Vec::new();
    for item in frame.call_method0("items")?.try_iter()? {
        let (name, values): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item?.extract()?;
        let name = name.str()?.to_string();
        let values =
            column(&values).map_err(|cause| bad_input(format!("column `{name}`: {cause}")))?;
        columns.push((name, values));
    }
    RecordBatch::try_from_iter(columns)
        .map_err(|_| bad_input("data must have columns, all of one length"))
}

fn column(values: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    if values.is_exact_instance_of::<PyUntypedArray>() && values.is_instance_of::<PyArray1<f64>>() {
        return Ok(Arc::new(numbers::<Float64Type>(values)?));
    }
    if let Some(category) = values.getattr_opt("cat")? {
        let codes = numbers::<Int64Type>(&category.getattr("codes")?)?;
        let keys = codes.unary_opt::<_, Int64Type>(|code| (code >= 0).then_some(code));
        let dictionary = DictionaryArray::try_new(keys, column(&category.getattr("categories")?)?);
        return Ok(Arc::new(dictionary.map_err(|cause| bad_input(cause.to_string()))?));
    }
    let array = values.py().import("numpy")?.call_method1("asanyarray", (values,))?;
    let described = array.cast::<PyUntypedArray>()?;
    if described.ndim() != 1 {
        return Err(bad_input("it must have one dimension"));
    }
    Ok(match (described.dtype().kind(), described.dtype().itemsize()) {
        // A masked array shows its gaps only as objects.
        _ if array.hasattr("mask")? => texts(&array)?,
        (b'f', 4) => Arc::new(numbers::<Float32Type>(&array)?),
        (b'f', _) => Arc::new(numbers::<Float64Type>(&array)?),
        (b'u', 8) => Arc::new(numbers::<UInt64Type>(&array)?),
        (b'i' | b'u', _) => Arc::new(numbers::<Int64Type>(&array)?),
        (b'b', _) => Arc::new(BooleanArray::from_unary(&numbers::<Int64Type>(&array)?, |n| n != 0)),
        (b'M', _) => {
            let ticks = numbers::<Int64Type>(&array.call_method1("astype", ("datetime64[us]",))?)?;
            let unless_nat = |ticks| (ticks != i64::MIN).then_some(ticks);
            Arc::new(ticks.unary_opt::<_, TimestampMicrosecondType>(unless_nat))
        }
        _ => texts(&array)?,
    })
}

fn numbers<T: ArrowPrimitiveType<Native: Element>>(
    values: &Bound<'_, PyAny>,
) -> PyResult<PrimitiveArray<T>> {
    let py = values.py();
    let array = match values.cast::<PyArray1<T::Native>>() {
        Ok(array) if array.is_contiguous() && array.data().is_aligned() => array.clone(),
        _ => {
            let wanted = (values, dtype::<T::Native>(py), ["CONTIGUOUS", "ALIGNED"]);
            py.import("numpy")?.call_method1("require", wanted)?.cast_into()?
        }
    };
    let start = NonNull::new(array.data()).filter(|_| !array.is_empty());
    let Some(start) = start else { return Ok(PrimitiveArray::new_null(0)) };
    let bytes = array.len() * size_of::<T::Native>();
    let owner = Arc::new(AssertUnwindSafe(array.unbind()));
    // SAFETY: the array is contiguous and aligned, and the buffer keeps it alive.
    let buffer = unsafe { Buffer::from_custom_allocation(start.cast(), bytes, owner) };
    Ok(PrimitiveArray::new(buffer.into(), None))
}

/// NaN, NaT and `pandas.NA` print as spellings of a missing value.
fn texts(array: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let mut texts = LargeStringBuilder::new();
    for item in array.call_method0("tolist")?.try_iter()? {
        match item? {
            item if item.is_none() => texts.append_null(),
            item => texts.append_value(item.str()?.to_str()?),
        }
    }
    Ok(Arc::new(texts.finish()))
}
