//! A matrix that stores only its non-zeros, line after line: by row (CSR) or by column (CSC).

use std::borrow::Cow;
use std::ops::Range;
use std::sync::OnceLock;

use crate::linalg::Real;
use crate::simd::vectorised;
use crate::{Error, Result};

/// A fit takes about half a kilobyte for each column, whether or not it has any entries.
const MOST_COLUMNS: usize = 20_000_000;
const MOST_ROWS: usize = i32::MAX as usize;

/// A sparse matrix. Its arrays are read in place if the indices of each line rise. Otherwise it
/// keeps a sorted copy, in which the values of a repeated index are added up.
#[derive(Clone, Debug)]
pub struct Sparse<'a> {
    rows: usize,
    columns: usize,
    is_by_row: bool,
    pub(super) starts: Cow<'a, [usize]>,
    pub(super) indices: Cow<'a, [u32]>,
    pub(super) values: Cow<'a, [f64]>,
    /// The other layout, once it has been needed.
    twin: OnceLock<Box<Sparse<'static>>>,
}

impl<'a> Sparse<'a> {
    /// Row i has the columns and values at `starts[i]..starts[i + 1]`.
    pub fn csr(
        shape: (usize, usize),
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        Self::unchecked(shape, true, starts.into(), indices.into(), values.into()).checked()
    }

    /// Column j has the rows and values at `starts[j]..starts[j + 1]`.
    pub fn csc(
        shape: (usize, usize),
        starts: impl Into<Cow<'a, [usize]>>,
        indices: impl Into<Cow<'a, [u32]>>,
        values: impl Into<Cow<'a, [f64]>>,
    ) -> Result<Self> {
        Self::unchecked(shape, false, starts.into(), indices.into(), values.into()).checked()
    }

    /// From the row, column and value of each entry, in any order.
    pub fn from_entries(shape: (usize, usize), entries: &[(u32, u32, f64)]) -> Result<Self> {
        Self::check_shape(shape)?;
        // The layout with fewer lines takes less memory.
        let is_by_row = shape.0 <= shape.1;
        let (name, lines) = if is_by_row { ("row", shape.0) } else { ("column", shape.1) };
        let placed =
            || entries.iter().map(|&(i, j, v)| if is_by_row { (i, j, v) } else { (j, i, v) });
        if let Some((line, ..)) = placed().find(|it| it.0 as usize >= lines) {
            return Err(out_of_range(name, line, lines));
        }
        let each = |visit: Visit<'_>| placed().for_each(|it| visit(it.0 as usize, it.1, it.2));
        Self::gathered(shape, is_by_row, each).checked()
    }

    /// Refuses a size past the limits, for callers who would allocate for it first.
    pub fn check_shape((rows, columns): (usize, usize)) -> Result<()> {
        if rows <= MOST_ROWS && columns <= MOST_COLUMNS {
            return Ok(());
        }
        Err(Error::unsupported(format!(
            "a sparse matrix of {rows} rows and {columns} columns is past the limits of \
             {MOST_ROWS} rows and {MOST_COLUMNS} columns"
        )))
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// The number of stored values.
    pub fn entries(&self) -> usize {
        self.starts[self.lines()]
    }

    /// Whether its lines are rows.
    pub fn is_by_row(&self) -> bool {
        self.is_by_row
    }

    /// The rising indices of one stored row or column, and their values.
    #[inline(always)]
    pub fn line(&self, line: usize) -> (&[u32], &[f64]) {
        let span = self.starts[line]..self.starts[line + 1];
        (&self.indices[span.clone()], &self.values[span])
    }

    /// The same matrix with rows for lines. If that takes a copy, it is made once.
    pub fn by_row(&self) -> &Sparse<'a> {
        if self.is_by_row { self } else { self.twin() }
    }

    /// The same matrix with columns for lines.
    pub fn by_column(&self) -> &Sparse<'a> {
        if self.is_by_row { self.twin() } else { self }
    }

    /// Visits the row, column and value of every entry, in the order of storage.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for line in 0..self.lines() {
            let (indices, values) = self.line(line);
            for (&index, &value) in indices.iter().zip(values) {
                let index = index as usize;
                if self.is_by_row { visit(line, index, value) } else { visit(index, line, value) }
            }
        }
    }

    pub(super) fn lines(&self) -> usize {
        if self.is_by_row { self.rows } else { self.columns }
    }

    /// Cuts the lines into runs with about equal numbers of entries.
    pub(super) fn runs(&self, count: usize) -> impl Iterator<Item = Range<usize>> {
        let edge = move |k: usize| match k == count {
            true => self.lines(),
            false => self.starts.partition_point(|&start| start < self.entries() / count * k),
        };
        (0..count).map(move |k| edge(k)..edge(k + 1))
    }

    pub(super) fn get(&self, row: usize, column: usize) -> f64 {
        let (line, index) = if self.is_by_row { (row, column) } else { (column, row) };
        let (indices, values) = self.line(line);
        indices.binary_search(&(index as u32)).map_or(0.0, |at| values[at])
    }

    /// Refuses the first NaN or infinity in reading order.
    pub(crate) fn check_finite(&self) -> Result<()> {
        if f64::dot(&self.values, &self.values).is_finite() {
            return Ok(());
        }
        let mut first = None;
        self.for_each(|row, column, value| {
            if !value.is_finite() && first.is_none_or(|first| (row, column) < first) {
                first = Some((row, column));
            }
        });
        first.map_or(Ok(()), |(row, column)| {
            Err(Error::NotFinite { array: "X", row, column, value: self.get(row, column) })
        })
    }

    fn twin(&self) -> &Sparse<'static> {
        self.twin.get_or_init(|| {
            let each = |visit: Visit<'_>| match self.is_by_row {
                true => self.for_each(|row, column, value| visit(column, row as u32, value)),
                false => self.for_each(|row, column, value| visit(row, column as u32, value)),
            };
            Box::new(Sparse::gathered((self.rows, self.columns), !self.is_by_row, each))
        })
    }

    fn unchecked(
        (rows, columns): (usize, usize),
        is_by_row: bool,
        starts: Cow<'a, [usize]>,
        indices: Cow<'a, [u32]>,
        values: Cow<'a, [f64]>,
    ) -> Self {
        Self { rows, columns, is_by_row, starts, indices, values, twin: OnceLock::new() }
    }

    /// A counting sort of the entries that `each` yields, which keeps their order within a line.
    fn gathered(shape: (usize, usize), is_by_row: bool, each: impl Fn(Visit<'_>)) -> Self {
        let lines = if is_by_row { shape.0 } else { shape.1 };
        let mut starts = vec![0; lines + 2];
        each(&mut |line, _, _| starts[line + 2] += 1);
        (2..starts.len()).for_each(|line| starts[line] += starts[line - 1]);
        let (mut indices, mut values) = (vec![0; starts[lines + 1]], vec![0.0; starts[lines + 1]]);
        each(&mut |line, index, value| {
            let next = &mut starts[line + 1];
            (indices[*next], values[*next]) = (index, value);
            *next += 1;
        });
        starts.pop();
        Self::unchecked(shape, is_by_row, starts.into(), indices.into(), values.into())
    }

    fn checked(self) -> Result<Self> {
        Self::check_shape((self.rows, self.columns))?;
        let (starts, stored) = (&self.starts[..], self.indices.len().min(self.values.len()));
        let is_sound = starts.len() == self.lines() + 1 && starts[0] == 0 && starts.is_sorted();
        if !is_sound || self.entries() > stored {
            return Err(Error::Shape(format!(
                "a sparse matrix of {} lines needs {} starts that rise from 0 to at most {stored}",
                self.lines(),
                self.lines() + 1
            )));
        }
        let (indices, mut largest, mut falls) = (&self.indices[..self.entries()], 0, 0);
        // Indices rise within every line if they fall only where a line begins.
        for lines in starts.chunks(1024).enumerate().map(|(k, it)| 1024 * k..1024 * k + it.len()) {
            let (first, end) = (starts[lines.start], starts[lines.end.min(self.lines())]);
            let run = &indices[first..end];
            vectorised(
                #[inline(always)]
                || {
                    largest = run.iter().copied().fold(largest, u32::max);
                    falls += run.iter().zip(run.iter().skip(1)).filter(|(a, b)| a >= b).count();
                },
            );
            for edge in starts[lines].windows(2).filter(|it| it[0] < it[1] && it[1] < end) {
                falls -= usize::from(indices[edge[1] - 1] >= indices[edge[1]]);
            }
        }
        let (name, length) =
            if self.is_by_row { ("column", self.columns) } else { ("row", self.rows) };
        if !indices.is_empty() && largest as usize >= length {
            return Err(out_of_range(name, largest, length));
        }
        Ok(if falls == 0 { self } else { self.sorted() })
    }

    fn sorted(&self) -> Self {
        let mut starts = Vec::with_capacity(self.lines() + 1);
        let mut indices: Vec<u32> = Vec::with_capacity(self.entries());
        let (mut values, mut order) = (Vec::with_capacity(self.entries()), Vec::new());
        for line in 0..self.lines() {
            let (own_indices, own_values) = self.line(line);
            order.clear();
            order.extend(
                own_indices.iter().zip(0..).map(|(&j, k): (_, u64)| u64::from(j) << 32 | k),
            );
            order.sort_unstable();
            starts.push(indices.len());
            for repeats in order.chunk_by(|a, b| a >> 32 == b >> 32) {
                indices.push((repeats[0] >> 32) as u32);
                values.push(repeats.iter().map(|&key| own_values[key as u32 as usize]).sum());
            }
        }
        starts.push(indices.len());
        let shape = (self.rows, self.columns);
        Self::unchecked(shape, self.is_by_row, starts.into(), indices.into(), values.into())
    }
}

/// Takes a line, an index within it, and a value.
type Visit<'a> = &'a mut dyn FnMut(usize, u32, f64);

fn out_of_range(name: &str, index: u32, length: usize) -> Error {
    // SciPy's indices are signed.
    let index = index.cast_signed();
    Error::Shape(format!(
        "the sparse matrix has a {name} index of {index}, but only {length} {name}s"
    ))
}
