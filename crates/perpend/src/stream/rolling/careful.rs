//! Hands the windows that are left to the general solver, each as a digest of just its own rows.
//!
//! The windows are halved again and again. Each half extends the digest of the rows that all its
//! windows share, so a row is added about log(window) times and never taken away.

use std::ops::Range;

use super::Windows;
use crate::stream::estimate::Ties;
use crate::stream::trace::Part;
use crate::stream::{Estimate, Standing, some_rows};
use crate::{Digest, Result, Threads};

pub fn solve(windows: &Windows<'_>, part: &mut Part<'_>, threads: Threads<'_>) -> Result<()> {
    let standings = part.rows.clone().zip(&*part.standing);
    let left = Vec::from_iter(standings.filter(|it| *it.1 != Standing::Solved).map(|it| it.0));
    let none = Core { rows: 0..0, digest: Digest::new(windows.rows.x.columns(), 1) };
    descend(windows, &left, &none, part, threads)
}

/// The rows that some windows share.
struct Core {
    rows: Range<usize>,
    digest: Digest,
}

fn descend(
    windows: &Windows<'_>,
    ends: &[usize],
    outer: &Core,
    part: &mut Part<'_>,
    threads: Threads<'_>,
) -> Result<()> {
    let (Some(&first), Some(&last)) = (ends.first(), ends.last()) else { return Ok(()) };
    threads.check()?;
    let rows = windows.rolling.rows(last).start..first + 1;
    let mut core = Core { rows: rows.clone(), digest: outer.digest.clone() };
    let known = if outer.rows.is_empty() { rows.end..rows.end } else { outer.rows.clone() };
    for added in [rows.start..known.start, known.end..rows.end] {
        if !added.is_empty() {
            core.digest.update(&some_rows(&windows.rows, added)?, threads)?;
        }
    }
    if first < last {
        let (earlier, later) = ends.split_at(ends.len() / 2);
        descend(windows, earlier, &core, part, threads)?;
        return descend(windows, later, &core, part, threads);
    }
    let is_clear = part.standing[first - part.rows.start] == Standing::Unsolved;
    let ties = if is_clear { Ties::Absent } else { windows.rolling.ties() };
    part.enter(first, &Estimate::of(&windows.problem, &core.digest, ties, threads)?);
    Ok(())
}
