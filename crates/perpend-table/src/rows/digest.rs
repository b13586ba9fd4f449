//! One pass over a table, on all threads, into a digest for each part of its rows.
//!
//! Each lane keeps a column for every level that it has met. Only at the end are the levels sorted,
//! the baselines left out and the lanes merged, so a level may first appear in any row.

use perpend::{Dense, Digest, Matrix, Threads};

pub use super::dictionary::sort_levels;
use super::frame::Dropped;
use super::kinds::Kinds;
use super::{Dealer, Frame, Layout};
use crate::design::{Design, Levels, Predictor};
use crate::stored::DigestReader;
use crate::table::{Block, Header};
use crate::{IndexMap, IndexSet, Result, Table};

pub struct Digested {
    /// With its columns of text marked as categories.
    pub design: Design,
    pub levels: Levels,
    /// The columns of the digests.
    pub predictors: Vec<Predictor>,
    /// One for each of the dealer's parts, or one for all rows.
    pub digests: Vec<Digest>,
    pub rows_dropped: usize,
    pub dropped_by_column: Vec<(String, usize)>,
}

/// With the columns of a model. A table of saved digests must have merged them.
pub fn digest(
    mut table: Table,
    design: Design,
    weights: Option<&str>,
    dealer: Option<Dealer>,
    keep_rows: bool,
    threads: Threads<'_>,
) -> Result<Digested> {
    let header = table.header();
    match table.digest() {
        Some(saved) => (saved.digested()?.filter(|_| dealer.is_none() && !keep_rows))
            .ok_or_else(|| header.error(DigestReader::NO_ROWS.into())),
        None => read(table, design, weights, dealer, keep_rows, Design::predictors, threads),
    }
}

/// With the `columns` that suit the levels that turn up.
pub fn read(
    mut table: Table,
    mut design: Design,
    weights: Option<&str>,
    dealer: Option<Dealer>,
    keep_rows: bool,
    columns: fn(&Design, &Levels) -> Result<Vec<Predictor>>,
    threads: Threads<'_>,
) -> Result<Digested> {
    let header = table.header();
    let (frame, mut dropped, _) = prepare(&mut table, &mut design, weights, threads)?;
    let empty = if keep_rows { Digest::keeping_rows(0, 1) } else { Digest::new(0, 1) };
    // A single lane sees the rows in order.
    let count = if keep_rows || dealer.is_some() { 1 } else { threads.count() };
    let digests = vec![empty; dealer.as_ref().map_or(1, Dealer::parts)];
    let mut lanes = vec![Lane { frame, layout: Layout::default(), dealer, digests }; count];
    table.deal(usize::MAX, &mut lanes, threads, |lane, block| {
        lane.absorb(block, &design, threads.single())
    })?;

    lanes.iter().for_each(|lane| dropped.add(&lane.frame.dropped));
    let named = |(position, count): (usize, _)| (header.names[position].clone(), count);
    let dropped_by_column: Vec<_> = dropped.by_column.into_iter().map(named).collect();
    lanes.retain(|lane| lane.rows() > 0);
    if lanes.is_empty() {
        return Err(header.error(no_rows(&dropped_by_column, weights)));
    }

    let levels = levels(&lanes, &design, &header)?;
    let predictors = columns(&design, &levels)?;
    let mut parts = lanes.into_iter().map(|lane| lane.select(&design, &predictors));
    let mut digests = parts.next().unwrap_or(Err(perpend::Error::NoRows))?;
    for others in parts {
        digests.iter_mut().zip(others?).try_for_each(|(all, other)| all.merge(&other, threads))?;
    }
    Ok(Digested {
        design,
        levels,
        predictors,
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

#[derive(Clone)]
struct Lane {
    frame: Frame,
    layout: Layout,
    dealer: Option<Dealer>,
    digests: Vec<Digest>,
}

impl Lane {
    fn rows(&self) -> usize {
        self.digests.iter().map(Digest::rows).sum()
    }

    fn absorb(&mut self, block: &Block, design: &Design, threads: Threads<'_>) -> Result<()> {
        for batch in self.frame.read(block, self.layout.width(design))? {
            let y = batch.evaluate(&design.response)?;
            let x = self.layout.fill(design, &batch)?;
            let known = self.digests[0].columns();
            if x.columns() > known {
                let grown: Vec<_> = (0..x.columns()).map(|j| (j < known).then_some(j)).collect();
                self.digests =
                    self.digests.iter().map(|it| it.select(&grown)).collect::<Result<_, _>>()?;
            }
            let rows = Dense::new(x, Matrix::column(&y))?;
            let rows = batch.weights().map_or(Ok(rows), |weights| rows.weighted(weights))?;
            let Some(dealer) = &mut self.dealer else {
                self.digests[0].update(&rows, threads)?;
                continue;
            };
            let mut hands = vec![Vec::new(); self.digests.len()];
            for (index, &row) in batch.rows().iter().enumerate() {
                hands[dealer.next_part(block, row)?].push(index);
            }
            for (digest, hand) in self.digests.iter_mut().zip(hands).filter(|it| !it.1.is_empty()) {
                digest.update_some(&rows, &hand, threads)?;
            }
        }
        Ok(())
    }

    fn select(self, design: &Design, predictors: &[Predictor]) -> perpend::Result<Vec<Digest>> {
        let position = |predictor| self.layout.position(design, predictor, &self.frame);
        let columns: Vec<_> = predictors.iter().map(position).collect();
        self.digests.iter().map(|digest| digest.select(&columns)).collect()
    }
}

/// The sorted levels of the rows that were used.
fn levels(lanes: &[Lane], design: &Design, header: &Header) -> Result<Levels> {
    let mut met: IndexMap<&str, IndexSet<&str>> = IndexMap::default();
    for (category, level) in lanes.iter().flat_map(|lane| lane.layout.levels(design, &lane.frame)) {
        met.entry(category).or_default().insert(level);
    }
    let rows = lanes.iter().map(|lane| lane.rows()).sum();
    let sorted = |(category, levels): (&str, IndexSet<&str>)| {
        let dictionary = lanes[0].frame.dictionary(category);
        dictionary.check(&levels, rows, category).map_err(|why| header.error(why))?;
        let mut levels: Vec<_> = levels.into_iter().map(str::to_owned).collect();
        sort_levels(&mut levels);
        Ok((category.to_owned(), levels))
    };
    met.into_iter().map(sorted).collect()
}

fn no_rows(dropped_by_column: &[(String, usize)], weights: Option<&str>) -> String {
    let cause = match (dropped_by_column.iter().max_by_key(|(_, count)| count), weights) {
        (Some((name, count)), _) => format!(": `{name}` is missing in {count} of them"),
        (None, Some(name)) => format!(" with a positive weight in `{name}`"),
        (None, None) => " below the header".into(),
    };
    format!("there are no rows to fit{cause}")
}
