//! The MatrixMarket format: a banner, a line of sizes, and then one entry on each line.

use perpend::Sparse;
use perpend::backend::OwnedMatrix;

use super::Lines;
use crate::Result;

const COMMENT: u8 = b'%';

/// The banner is itself a comment.
const NO_COMMENT: u8 = 0;

pub fn starts(mut lines: Lines<'_>) -> bool {
    lines.advance(NO_COMMENT).is_ok()
        && lines.words().next().is_some_and(|word| word.eq_ignore_ascii_case(b"%%MatrixMarket"))
}

struct Banner {
    is_sparse: bool,
    has_values: bool,
    /// The factor that takes an entry to its mirror image, where only one of the two is listed.
    mirror: Option<f64>,
}

impl Banner {
    fn read(lines: &mut Lines<'_>) -> Result<Self> {
        lines.advance(NO_COMMENT)?;
        let words = Vec::from_iter(lines.words().skip(1).map(<[u8]>::to_ascii_lowercase));
        let choose = |at: usize, names: &[&str]| {
            let word = words.get(at).map_or(&[][..], |word| word);
            let found = names.iter().position(|name| name.as_bytes() == word);
            found.ok_or_else(|| lines.refuse(word, &format!("one of: {}", names.join(", "))))
        };
        choose(0, &["matrix"])?;
        let is_sparse = choose(1, &["coordinate", "array"])? == 0;
        let fields = ["real", "double", "integer", "unsigned-integer", "pattern"];
        Ok(Self {
            is_sparse,
            has_values: choose(2, &fields[..if is_sparse { 5 } else { 4 }])? < 4,
            mirror: [None, Some(1.0), Some(-1.0)]
                [choose(3, &["general", "symmetric", "skew-symmetric"])?],
        })
    }
}

pub fn read(mut lines: Lines<'_>) -> Result<OwnedMatrix> {
    let banner = Banner::read(&mut lines)?;
    lines.advance(COMMENT)?;
    let sizes = lines.words().map(|word| lines.count(word)).collect::<Result<Vec<_>>>()?;
    let (rows, columns, listed) = match (&sizes[..], banner.is_sparse) {
        (&[rows, columns, entries], true) => (rows, columns, Some(entries)),
        (&[rows, columns], false) => (rows, columns, None),
        _ => {
            return Err(
                lines.error("expected the rows, the columns and, for coordinates, the entries")
            );
        }
    };
    Sparse::check_shape((rows, columns)).map_err(|error| lines.error(error))?;
    if banner.mirror.is_some() && rows != columns {
        return Err(lines.error("a symmetric matrix must be square"));
    }
    match listed {
        Some(entries) => read_entries(lines, &banner, (rows, columns), entries),
        None => read_array(lines, &banner, (rows, columns)),
    }
}

/// Visits exactly `count` lines, each of `width` words. Nothing is allocated on the file's promise.
fn each_line(
    mut lines: Lines<'_>,
    (count, width): (usize, usize),
    mut visit: impl FnMut(&Lines<'_>, [&[u8]; 4]) -> Result<()>,
) -> Result<()> {
    for seen in 0..count {
        if !lines.advance(COMMENT)? {
            return Err(
                lines.error(format!("the file is cut short: it has {seen} of {count} entries"))
            );
        }
        let mut all = lines.words();
        let words = [(); 4].map(|()| all.next().unwrap_or_default());
        if words[width - 1].is_empty() || !words[width].is_empty() {
            return Err(lines.error(format!("an entry of this matrix has {width} numbers")));
        }
        visit(&lines, words)?;
    }
    match lines.advance(COMMENT)? {
        true => Err(lines.error(format!("the file has more than its {count} entries"))),
        false => Ok(()),
    }
}

fn read_entries(
    lines: Lines<'_>,
    banner: &Banner,
    shape: (usize, usize),
    count: usize,
) -> Result<OwnedMatrix> {
    let mut entries = Vec::new();
    each_line(lines, (count, 2 + usize::from(banner.has_values)), |lines, words| {
        let index = |word, name: &str, length: usize| match lines.count(word)? {
            index if (1..=length).contains(&index) => Ok(index as u32 - 1),
            _ => Err(lines.refuse(word, &format!("a {name} from 1 to {length}"))),
        };
        let (row, column) = (index(words[0], "row", shape.0)?, index(words[1], "column", shape.1)?);
        let value = if banner.has_values { lines.number(words[2])? } else { 1.0 };
        entries.push((row, column, value));
        entries.extend(banner.mirror.filter(|_| row != column).map(|by| (column, row, by * value)));
        Ok(())
    })?;
    Ok(OwnedMatrix::Sparse(Sparse::from_entries(shape, &entries)?))
}

/// The values come column after column. A mirrored matrix lists only its lower triangle.
fn read_array(
    lines: Lines<'_>,
    banner: &Banner,
    (rows, columns): (usize, usize),
) -> Result<OwnedMatrix> {
    let top = |column: usize| banner.mirror.map_or(0, |by| column + usize::from(by < 0.0));
    let mut listed = Vec::new();
    each_line(lines, ((0..columns).map(|j| rows - top(j)).sum(), 1), |lines, words| {
        lines.number(words[0]).map(|value| listed.push(value))
    })?;
    let mut values = vec![0.0; rows * columns];
    let places = (0..columns).flat_map(|j| (top(j)..rows).map(move |i| (i, j)));
    for ((i, j), value) in places.zip(listed) {
        banner.mirror.inspect(|by| values[j * columns + i] = by * value);
        values[i * columns + j] = value;
    }
    Ok(OwnedMatrix::Dense { values, shape: (rows, columns) })
}
