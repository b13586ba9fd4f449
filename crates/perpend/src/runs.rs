//! Cutting a range into runs that suit a cache, a buffer or a kernel.

use std::ops::Range;

/// Runs of this `length`, of which the last may be shorter.
#[inline]
pub fn runs(all: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = all.end;
    all.step_by(length).map(move |start| start..end.min(start + length))
}

/// Each of those with the one that follows it, which is empty at the end.
#[inline]
pub fn runs_with_next(
    all: Range<usize>,
    length: usize,
) -> impl Iterator<Item = (Range<usize>, Range<usize>)> {
    let end = all.end;
    runs(all, length).map(move |run| (run.clone(), run.end..end.min(run.end + length)))
}
