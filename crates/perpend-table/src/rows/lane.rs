//! One thread's share of the first pass: the levels that it has met, and a digest of each part.

use perpend::backend::WIDEST_DIGEST;
use perpend::{Dense, Digest, Matrix, Threads};

use super::window::Window;
use super::{Dealer, Frame, Layout};
use crate::Result;
use crate::design::{Design, Predictor, check_digestible};
use crate::table::Block;

/// Past this many sparse columns, passes over the rows are quicker than a digest.
pub const FEW_COLUMNS: usize = 2000;

#[derive(Clone)]
pub struct Lane {
    pub frame: Frame,
    pub layout: Layout,
    dealer: Option<Dealer>,
    may_give_up: bool,
    /// For each part.
    pub rows: Vec<usize>,
    /// Empty once the lane has given up on them.
    pub digests: Vec<Digest>,
    /// Sparse rows wait here until they outweigh the cost of updating a digest.
    waiting: Vec<Window>,
}

impl Lane {
    pub fn new(frame: Frame, dealer: Option<Dealer>, may_give_up: bool) -> Self {
        let parts = dealer.as_ref().map_or(1, Dealer::parts);
        let (rows, digests) = (vec![0; parts], vec![Digest::new(0, 1); parts]);
        let (layout, waiting) = (Layout::default(), Vec::new());
        Self { frame, layout, dealer, may_give_up, rows, digests, waiting }
    }

    pub fn absorb(&mut self, block: &Block, design: &Design, threads: Threads<'_>) -> Result<()> {
        let Self { frame, layout, dealer, digests, waiting, .. } = self;
        for batch in frame.read(block, layout.width(design))? {
            let (y, terms) = (batch.evaluate(&design.response)?, layout.terms(design, &batch)?);
            let mut hands = vec![Vec::new(); self.rows.len()];
            match dealer {
                None => hands[0].extend(0..y.len()),
                Some(dealer) => {
                    for (index, &row) in batch.rows().iter().enumerate() {
                        hands[dealer.next_part(block, row)?].push(index);
                    }
                }
            }
            self.rows.iter_mut().zip(&hands).for_each(|(rows, hand)| *rows += hand.len());

            let (columns, is_sparse) = (layout.columns(), layout.is_sparse(design));
            let digestible = check_digestible(layout.indicators());
            let is_wide = columns > if is_sparse { FEW_COLUMNS } else { WIDEST_DIGEST };
            if self.may_give_up && (is_wide || digestible.is_err()) {
                (*digests, *waiting) = (Vec::new(), Vec::new());
                continue;
            }
            digestible?;
            if is_sparse {
                waiting.resize_with(hands.len(), || {
                    Window::new(design, layout, batch.weights().is_some())
                });
                for ((window, digest), hand) in waiting.iter_mut().zip(&mut *digests).zip(hands) {
                    window.push(&terms, &y, batch.weights(), &hand);
                    if window.rows() * window.row_bytes() > (16 * columns * columns).max(1 << 20) {
                        flush(window, digest, columns, threads)?;
                    }
                }
                continue;
            }
            let rows = Dense::new(layout.spread(&terms, y.len())?, Matrix::column(&y))?;
            let rows = batch.weights().map_or(Ok(rows), |weights| rows.weighted(weights))?;
            for (digest, hand) in digests.iter_mut().zip(hands) {
                grow(digest, columns)?;
                match hand.len() {
                    0 => {}
                    all if all == y.len() => digest.update(&rows, threads)?,
                    _ => digest.update_some(&rows, &hand, threads)?,
                }
            }
        }
        Ok(())
    }

    /// The digests of these columns.
    pub fn finish(
        mut self,
        design: &Design,
        predictors: &[Predictor],
        threads: Threads<'_>,
    ) -> perpend::Result<Vec<Digest>> {
        for (window, digest) in self.waiting.iter_mut().zip(&mut self.digests) {
            flush(window, digest, self.layout.columns(), threads)?;
        }
        let position = |predictor| self.layout.position(design, predictor, &self.frame);
        let columns: Vec<_> = predictors.iter().map(position).collect();
        self.digests.into_iter().map(|digest| digest.select(&columns)).collect()
    }
}

fn flush(
    window: &mut Window,
    digest: &mut Digest,
    columns: usize,
    threads: Threads<'_>,
) -> perpend::Result<()> {
    grow(digest, columns)?;
    window.widen(columns);
    window.empty_into(&mut |rows| digest.update_arrays(&rows, threads))
}

/// Adds columns of zeros, for levels that the digest's rows did not have.
fn grow(digest: &mut Digest, columns: usize) -> perpend::Result<()> {
    let known = digest.columns();
    if columns > known {
        *digest = digest.select(&Vec::from_iter((0..columns).map(|j| (j < known).then_some(j))))?;
    }
    Ok(())
}
