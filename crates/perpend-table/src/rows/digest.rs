//! One pass over a table, on all threads, into a digest for each part of its rows.
//!
//! Each lane keeps a column for every level that it has met. Only at the end are the levels sorted,
//! the baselines left out and the lanes merged, so a level may first appear in any row.

use perpend::{Digest, Threads};

pub use super::dictionary::sort_levels;
use super::frame::Dropped;
use super::kinds::Kinds;
use super::lane::Lane;
use super::{Dealer, Frame};
use crate::design::{Design, Levels, Predictor};
use crate::stored::DigestReader;
use crate::{IndexMap, IndexSet, Result, Table};

pub struct Digested {
    /// With its columns of text marked as categories.
    pub design: Design,
    pub levels: Levels,
    /// The columns of the digests.
    pub predictors: Vec<Predictor>,
    /// The rows in each of the dealer's parts, or in the only one.
    pub rows: Vec<usize>,
    /// One for each part, or none if the model turned out too wide for them.
    pub digests: Vec<Digest>,
    pub rows_dropped: usize,
    pub dropped_by_column: Vec<(String, usize)>,
}

impl Digested {
    /// Of a table that needed no read, since it has no categories and no missing values.
    pub fn of_numbers(design: Design) -> Result<Self> {
        Ok(Self {
            predictors: design.predictors(&Levels::default())?,
            design,
            levels: Levels::default(),
            rows: Vec::new(),
            digests: Vec::new(),
            rows_dropped: 0,
            dropped_by_column: Vec::new(),
        })
    }
}

/// With the columns of a model. A table of saved digests must have merged them.
pub fn digest(
    table: &mut Table,
    design: Design,
    weights: Option<&str>,
    dealer: Option<Dealer>,
    threads: Threads<'_>,
) -> Result<Digested> {
    let header = table.header();
    match table.digest() {
        Some(saved) => (saved.digested()?.filter(|_| dealer.is_none()))
            .ok_or_else(|| header.error(DigestReader::NO_ROWS.into())),
        None => {
            let may_give_up = table.check_rereadable().is_ok();
            read(table, design, weights, dealer, may_give_up, Design::predictors, threads)
        }
    }
}

/// With the `columns` that suit the levels that turn up. If it `may_give_up` the digests, it does
/// so where further passes would be quicker, and only learns the levels.
pub fn read(
    table: &mut Table,
    mut design: Design,
    weights: Option<&str>,
    dealer: Option<Dealer>,
    may_give_up: bool,
    columns: fn(&Design, &Levels) -> Result<Vec<Predictor>>,
    threads: Threads<'_>,
) -> Result<Digested> {
    let header = table.header();
    let (frame, mut dropped, _) = prepare(table, &mut design, weights, threads)?;
    // A single lane sees the rows in order.
    let count = if dealer.is_some() { 1 } else { threads.count() };
    let mut lanes = vec![Lane::new(frame, dealer, may_give_up); count];
    table.deal(usize::MAX, &mut lanes, threads, |lane, block| {
        lane.absorb(block, &design, threads.single())
    })?;

    lanes.iter().for_each(|lane| dropped.add(&lane.frame.dropped));
    let dropped_by_column = dropped.named(&header);
    let rows = (0..lanes[0].rows.len())
        .map(|part| lanes.iter().map(|lane| lane.rows[part]).sum())
        .collect();
    lanes.retain(|lane| lane.rows.iter().any(|&rows| rows > 0));
    if lanes.is_empty() && !table.is_piece() {
        return Err(header.error(no_rows(&dropped_by_column, weights)));
    }

    let levels = levels(&lanes, &design, table)?;
    let predictors = columns(&design, &levels)?;
    if lanes.iter().any(|lane| lane.digests.is_empty()) {
        lanes.clear();
    }
    let mut parts = lanes.into_iter().map(|lane| lane.finish(&design, &predictors, threads));
    let mut digests = parts.next().transpose()?.unwrap_or_default();
    for others in parts {
        digests.iter_mut().zip(others?).try_for_each(|(all, other)| all.merge(&other, threads))?;
    }
    Ok(Digested {
        design,
        levels,
        predictors,
        rows,
        digests,
        rows_dropped: dropped.rows,
        dropped_by_column,
    })
}

/// Learns which columns are categories. While one has shown no value, no row is complete, so the
/// blocks that pass are only checked and counted. The last result is the number of their rows.
pub fn prepare(
    table: &mut Table,
    design: &mut Design,
    weights: Option<&str>,
    threads: Threads<'_>,
) -> Result<(Frame, Dropped, usize)> {
    let header = table.header();
    let (mut kinds, mut dropped, mut passed) = (Kinds::new(design), Dropped::default(), 0);
    let frame = |design: &Design, kinds: &Kinds| {
        let frame = Frame::new(&header, design, kinds.dictionaries.clone())?;
        frame.with_response(&header, &design.response, weights)
    };
    while let Some(block) = table.next_block()? {
        threads.check()?;
        kinds.settle(&block, design)?;
        if kinds.are_settled() {
            table.put_back(block);
            break;
        }
        let mut frame = frame(design, &kinds)?;
        drop(frame.read(&block, 0)?);
        dropped.add(&frame.dropped);
        passed += block.rows();
    }
    Ok((frame(design, &kinds)?, dropped, passed))
}

/// The sorted levels of the rows that were used.
fn levels(lanes: &[Lane], design: &Design, table: &Table) -> Result<Levels> {
    let mut met: IndexMap<&str, IndexSet<&str>> = IndexMap::default();
    for (category, level) in lanes.iter().flat_map(|lane| lane.layout.levels(design, &lane.frame)) {
        met.entry(category).or_default().insert(level);
    }
    let rows = lanes.iter().flat_map(|lane| &lane.rows).sum();
    let (rows, header) = (if table.is_piece() { usize::MAX } else { rows }, table.header());
    let sorted = |(category, levels): (&str, IndexSet<&str>)| {
        let dictionary = lanes[0].frame.dictionary(category);
        dictionary.check(&levels, rows, category).map_err(|why| header.error(why))?;
        let mut levels: Vec<_> = levels.into_iter().map(str::to_owned).collect();
        sort_levels(&mut levels);
        Ok((category.to_owned(), levels))
    };
    met.into_iter().map(sorted).collect()
}

pub fn no_rows(dropped_by_column: &[(String, usize)], weights: Option<&str>) -> String {
    let cause = match (dropped_by_column.iter().max_by_key(|(_, count)| count), weights) {
        (Some((name, count)), _) => format!(": `{name}` is missing in {count} of them"),
        (None, Some(name)) => format!(" with a positive weight in `{name}`"),
        (None, None) => " below the header".into(),
    };
    format!("there are no rows to fit{cause}")
}
