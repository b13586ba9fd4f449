//! Further passes over a table, once its levels are known, in the memory of one window of rows.

use std::sync::{Arc, Mutex};

use perpend::backend::OwnedArrays;
use perpend::study::Holdout;
use perpend::{Arrays, Data, Digest, Streamed, Threads};

use super::lane::FEW_COLUMNS;
use super::window::Window;
use super::{Dealer, Dictionary, Digested, Frame, Layout};
use crate::design::Design;
use crate::table::{Block, lock};
use crate::{Error, Result, Table};

const WINDOW_BYTES: usize = 16 << 20;

/// Rows that take no more memory than this are read once and kept.
const KEPT_BYTES: usize = 32 << 20;

/// The same past `FEW_COLUMNS`, where a fit may take hundreds of passes.
const KEPT_WIDE_BYTES: usize = 512 << 20;

pub struct Passes {
    design: Design,
    dealer: Option<Dealer>,
    /// It has no rows, only their shape.
    empty: Window,
    /// The table that was read first, and the lanes, whose dictionaries last from pass to pass.
    state: Mutex<(Table, Vec<Lane>)>,
}

#[derive(Clone)]
struct Lane {
    frame: Frame,
    layout: Layout,
    dealer: Option<Dealer>,
    /// With the numbers of their blocks.
    done: Vec<(usize, Window)>,
}

/// The rows of some of the dealer's parts.
#[derive(Clone)]
struct Selection {
    passes: Arc<Passes>,
    is_taken: Vec<bool>,
    rows: usize,
    sample: Sample,
}

/// The share of the rows to draw, and its seed.
type Sample = Option<(f64, u64)>;

impl Passes {
    pub fn new(
        table: Table,
        found: &Digested,
        weights: Option<&str>,
        dealer: Option<Dealer>,
        threads: Threads<'_>,
    ) -> Result<Self> {
        let (header, design) = (table.header(), found.design.clone());
        let frame = Frame::new(&header, &design, Dictionary::all_closed(&found.levels))?;
        let frame = frame.with_response(&header, &design.response, weights)?;
        let layout = Layout::fixed(&design, &found.predictors, &frame);
        let empty = Window::new(&design, &layout, weights.is_some());
        // A single lane sees the rows in order.
        let count = if dealer.is_some() { 1 } else { threads.count() };
        let lanes = vec![Lane { frame, layout, dealer: None, done: Vec::new() }; count];
        Ok(Self { design, dealer, empty, state: Mutex::new((table, lanes)) })
    }

    /// Every row, where there is no dealer. There are about so many.
    pub fn into_source(self, rows: usize) -> impl perpend::Source + Send {
        Selection { passes: Arc::new(self), is_taken: vec![true], rows, sample: None }
    }

    /// The `rows` of the parts taken: in memory if they are few, and otherwise streamed.
    pub fn select(
        self: &Arc<Self>,
        is_taken: Vec<bool>,
        rows: usize,
        digest: Option<Digest>,
        threads: Threads<'_>,
    ) -> perpend::Result<Box<dyn Data>> {
        let selection = Selection { passes: Arc::clone(self), is_taken, rows, sample: None };
        let room = if self.empty.columns() > FEW_COLUMNS { KEPT_WIDE_BYTES } else { KEPT_BYTES };
        if rows.saturating_mul(self.empty.row_bytes()) <= room {
            let mut all = self.empty.with_room_for(rows);
            let add = |piece: &Window| {
                all.append(piece, 0..piece.rows());
                Ok(true)
            };
            self.each_piece(&selection.is_taken, None, threads, add).map_err(to_solver)?;
            let (x, y, weights) = all.into_parts()?;
            return Ok(Box::new(OwnedArrays::new(x, Arc::new(y), weights)?));
        }
        Ok(Box::new(match digest {
            Some(digest) => Streamed::digested(selection, digest, threads)?,
            None => Streamed::new(selection, threads)?,
        }))
    }

    /// Visits the rows of the parts taken, or a sample, block by block while `visit` returns true.
    pub fn each_piece(
        &self,
        is_taken: &[bool],
        sample: Sample,
        threads: Threads<'_>,
        mut visit: impl FnMut(&Window) -> perpend::Result<bool>,
    ) -> Result<bool> {
        const BLOCKS_PER_ROUND: usize = 2;
        let (first, lanes) = &mut *lock(&self.state);
        let mut table = first.reopen()?;
        lanes
            .iter_mut()
            .for_each(|lane| (lane.dealer, lane.done) = (self.dealer.clone(), Vec::new()));
        while !table.is_finished() {
            table.deal(BLOCKS_PER_ROUND * lanes.len(), lanes, threads, |lane, block| {
                self.read(lane, block, is_taken, sample)
            })?;
            let mut done = Vec::from_iter(lanes.iter_mut().flat_map(|lane| lane.done.drain(..)));
            done.sort_by_key(|(index, _)| *index);
            for (_, piece) in done {
                if !visit(&piece)? {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn read(
        &self,
        lane: &mut Lane,
        block: &Block,
        is_taken: &[bool],
        sample: Sample,
    ) -> Result<()> {
        let (Lane { frame, layout, dealer, done }, Passes { design, empty, .. }) = (lane, self);
        let lot = |(share, seed)| Holdout::new("the sample", share, seed ^ block.index as u64);
        let mut sample = sample.map(lot).transpose()?;
        let mut piece = empty.with_room_for(block.rows());
        for batch in frame.read(block, design.terms.len())? {
            let mut taken = Vec::with_capacity(batch.rows().len());
            for (index, &row) in batch.rows().iter().enumerate() {
                let part = dealer.as_mut().map_or(Ok(0), |dealer| dealer.next_part(block, row))?;
                let is_taken = is_taken[part] && sample.as_mut().is_none_or(Holdout::takes_next);
                taken.extend(is_taken.then_some(index));
            }
            let y = batch.evaluate(&design.response)?;
            piece.push(&layout.terms(design, &batch)?, &y, batch.weights(), &taken);
        }
        done.push((block.index, piece));
        Ok(())
    }
}

impl perpend::Source for Selection {
    fn pass(
        &self,
        batch: usize,
        threads: Threads<'_>,
        visit: &mut dyn FnMut(Arrays<'_>) -> perpend::Result<bool>,
    ) -> perpend::Result<bool> {
        let empty = &self.passes.empty;
        let height = WINDOW_BYTES.div_ceil(empty.row_bytes()).next_multiple_of(batch);
        let mut window = empty.with_room_for(height);
        let fill = |piece: &Window| {
            let mut taken = 0;
            while taken < piece.rows() {
                let end = piece.rows().min(taken + height - window.rows());
                window.append(piece, std::mem::replace(&mut taken, end)..end);
                if window.rows() == height && !window.empty_into(visit)? {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        let wants_more = self
            .passes
            .each_piece(&self.is_taken, self.sample, threads, fill)
            .map_err(to_solver)?;
        Ok(wants_more && (window.rows() == 0 || window.empty_into(visit)?))
    }

    fn sample(
        &self,
        seed: u64,
        threads: Threads<'_>,
        visit: &mut dyn FnMut(Arrays<'_>) -> perpend::Result<bool>,
    ) -> perpend::Result<bool> {
        let share = 0.95 * WINDOW_BYTES as f64 / (self.rows * self.passes.empty.row_bytes()) as f64;
        Self { sample: Some((share, seed)), ..self.clone() }.pass(1, threads, visit)
    }
}

fn to_solver(error: Error) -> perpend::Error {
    match error {
        Error::Solver(error) => error,
        other => perpend::Error::caller(other),
    }
}
