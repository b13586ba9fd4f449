//! A frame of complete numbers is a matrix already, and is fitted where it lies.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef};
use perpend::backend::{OwnedArrays, OwnedMatrix, SharedColumn};
use perpend::{Data, Threads};

use super::cells::{all_finite, append_numbers};
use crate::Table;
use crate::design::{Design, Variable};
use crate::expr::Expr;

/// `None` if any row or term needs work, or has a fault that the reader will name.
pub fn arrays(
    table: &Table,
    design: &Design,
    weights: Option<&str>,
    threads: Threads<'_>,
) -> Option<OwnedArrays> {
    let (batch, header) =
        (table.sole_batch().filter(|_| table.missing().is_empty())?, table.header());
    let named = |name: &str| {
        let array = batch.column(header.find(name).ok()?);
        (array.data_type().is_numeric() && array.null_count() == 0).then_some(array)
    };
    let bare = |expr: &Expr| if let Expr::Column(name) = expr { named(name) } else { None };
    let term = |variables: &Vec<Variable>| match &variables[..] {
        [Variable::Number(expr)] => bare(expr),
        _ => None,
    };
    let all =
        design.terms.iter().map(term).chain([bare(&design.response)]).chain(weights.map(named));
    let all: Vec<&ArrayRef> = all.collect::<Option<_>>()?;

    let parts = threads.count().min(1 + all.len() * batch.num_rows() / (1 << 18));
    let share = all.len().div_ceil(parts);
    let read =
        threads.map(all.chunks(share), |part| Vec::from_iter(part.iter().copied().map(numbers)));
    let read = read.concat();
    let mut columns = read.clone();
    let weights = weights.and_then(|_| columns.pop()).map(|column| (*column).as_ref().to_vec());
    let (y, rows) = (columns.pop()?, batch.num_rows());
    let mut arrays = OwnedArrays::new(OwnedMatrix::Columns { columns, rows }, y, weights).ok()?;
    let is_finite = |part: &[SharedColumn]| part.iter().all(|it| all_finite((**it).as_ref()));
    let is_usable = arrays.shape().rows > 0
        && (arrays.sum_early(threads)
            || !threads.map(read.chunks(share), is_finite).contains(&false));
    is_usable.then_some(arrays)
}

fn numbers(array: &ArrayRef) -> SharedColumn {
    if let Some(doubles) = array.as_primitive_opt::<Float64Type>() {
        return Arc::new(doubles.values().clone());
    }
    let mut values = Vec::new();
    append_numbers(array, &mut values);
    Arc::new(values)
}
