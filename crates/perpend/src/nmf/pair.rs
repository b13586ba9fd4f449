//! Both factors, and one iteration on them: the best H, a push past it, and the best W for that.
//!
//! The push is the extrapolation of Ang and Gillis (2019), on H alone. So W is always the best for
//! its H, and the gain of the next H measures how far the pair is from stationary.

use std::rc::Rc;

use faer::{Mat, Scale, unzip, zip};

use super::half::{Half, Halves};
use super::source::{Side, Source};
use crate::Result;

pub struct Pair {
    /// Shared with the pair before, until it changes.
    pub w: Rc<Mat<f64>>,
    /// H', with a row for each column of V.
    pub h: Mat<f64>,
    pub loss: f64,
    /// The share of the last move of H by which it is pushed on.
    pub push: f64,
    /// The push that last failed, which is forgotten in time.
    ceiling: f64,
    /// H' before the push.
    unpushed: Mat<f64>,
}

impl Pair {
    /// With a W of zero. `energy` is |V|² / 2.
    pub fn new(rows: usize, h: Mat<f64>, energy: f64, halves: &Halves<'_>) -> Self {
        let w = Mat::zeros(rows, h.ncols());
        let loss = energy + halves.penalty(&w, &h);
        Self { w: w.into(), unpushed: h.clone(), h, loss, push: 0.5, ceiling: 1.0 }
    }

    pub fn best_h(&self, v: Source<'_>, halves: &Halves<'_>) -> Result<Half> {
        halves.solve(v, Side::Columns, &self.h, &self.w)
    }

    pub fn with_best_w(self, v: Source<'_>, halves: &Halves<'_>) -> Result<Self> {
        let Half { best, gain, .. } = halves.solve(v, Side::Rows, &self.w, &self.h)?;
        Ok(Self { w: best.into(), loss: self.loss - gain, ..self })
    }

    /// The next pair, whose loss is lower. `next` is from [`best_h`](Self::best_h).
    pub fn advance(&self, v: Source<'_>, next: &Half, halves: &Halves<'_>) -> Result<Self> {
        let pushed = zip!(&next.best, &self.unpushed)
            .map(|unzip!(now, before)| (now + self.push * (now - before)).max(0.0));
        let bold = self.moved_to(pushed, next, halves).with_best_w(v, halves)?;
        if bold.loss < self.loss {
            let (push, ceiling) =
                ((1.1 * self.push).min(self.ceiling), (1.05 * self.ceiling).min(1.0));
            return Ok(Self { push, ceiling, ..bold });
        }
        let plain = self.moved_to(next.best.clone(), next, halves).with_best_w(v, halves)?;
        Ok(Self { push: self.push / 1.5, ceiling: self.push, ..plain })
    }

    fn moved_to(&self, h: Mat<f64>, next: &Half, halves: &Halves<'_>) -> Self {
        let loss = self.loss + next.change(&self.h, &h);
        let mut moved =
            Self { w: Rc::clone(&self.w), h, loss, unpushed: next.best.clone(), ..*self };
        // Only a penalty decides how a component's size is shared, and alternation finds that slowly.
        if halves.l1 > 0.0 || halves.l2 > 0.0 {
            let before = halves.penalty(&moved.w, &moved.h);
            moved.balance(halves);
            moved.loss += (halves.penalty(&moved.w, &moved.h) - before).min(0.0);
        }
        moved
    }

    /// Shares the size of each component between W and H, so that these penalties are least.
    pub fn balance(&mut self, halves: &Halves<'_>) {
        for j in 0..self.w.ncols() {
            let share = halves.balance(&self.w, &self.h, j);
            let factors = [
                (Rc::make_mut(&mut self.w), share),
                (&mut self.h, 1.0 / share),
                (&mut self.unpushed, 1.0 / share),
            ];
            for (factor, by) in factors {
                let mut column = factor.col_mut(j);
                column *= Scale(by);
            }
        }
    }
}
