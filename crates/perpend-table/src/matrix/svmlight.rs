//! The svmlight format: on each line a target, and then `column:value` for each non-zero.

use perpend::Sparse;
use perpend::backend::OwnedMatrix;

use super::Lines;
use crate::error::option;
use crate::{Error, Result};

const COMMENT: u8 = b'#';

/// Whether the first line with two words has such a pair for its second.
pub fn starts(mut lines: Lines<'_>) -> bool {
    while lines.advance(COMMENT).unwrap_or(false) {
        if let Some(second) = lines.words().nth(1) {
            return pair(second).is_some_and(|(key, _)| key == b"qid" || lines.count(key).is_ok());
        }
    }
    false
}

fn pair(word: &[u8]) -> Option<(&[u8], &[u8])> {
    word.iter().position(|&byte| byte == b':').map(|at| (&word[..at], &word[at + 1..]))
}

/// What an svmlight file does not say about its columns.
#[derive(Clone, Copy, Debug, Default)]
pub struct Numbering {
    /// 0 or 1. By default it is 1, unless some entry has the index 0.
    pub first_index: Option<u32>,
    /// The columns of the model that the rows are for.
    pub columns: Option<usize>,
}

pub fn read(mut lines: Lines<'_>, numbering: Numbering) -> Result<(OwnedMatrix, Vec<f64>)> {
    let (mut labels, mut starts, mut end) = (Vec::new(), vec![0], 0);
    let (mut indices, mut values) = (Vec::new(), Vec::new());
    while lines.advance(COMMENT)? {
        let mut words = lines.words();
        labels.push(lines.number(words.next().unwrap_or_default())?);
        for word in words.filter(|word| !word.starts_with(b"qid:")) {
            let (key, value) = pair(word).ok_or_else(|| lines.refuse(word, "column:value"))?;
            let column = lines.count(key)?;
            if column >= end {
                end = column.saturating_add(1);
                Sparse::check_shape((labels.len(), end)).map_err(|error| lines.error(error))?;
            }
            if column == 0 && numbering.first_index == Some(1) {
                return Err(lines.refuse(word, "a column from 1 up"));
            }
            indices.push(column as u32);
            values.push(lines.number(value)?);
        }
        starts.push(values.len());
    }
    let first = match numbering.first_index {
        Some(first) => first.min(1),
        None if indices.contains(&0) => 0,
        // The rows that the model was fitted to may have had an index of 0.
        None if numbering.columns.is_some_and(|columns| end <= columns) => {
            let problem = format!(
                "its columns may count from 0 or 1; say which with {}",
                option("first_index")
            );
            return Err(Error::file(lines.name, problem));
        }
        None => 1,
    };
    indices.iter_mut().for_each(|index| *index -= first);
    let columns = end.saturating_sub(first as usize).max(numbering.columns.unwrap_or(0));
    Ok((
        OwnedMatrix::Sparse(Sparse::csr((labels.len(), columns), starts, indices, values)?),
        labels,
    ))
}
