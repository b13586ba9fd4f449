//! Coordinate descent along sparse columns, each at the cost of its non-zeros.

use crate::Result;
use crate::constraint::clamp;
use crate::iterative::{Loss, Point, Space};
use crate::set::shrink;

const MOST_SWEEPS: usize = 30;

/// A sweep is quick if it gains less than this share of what the one before it gained.
const QUICK: f64 = 0.3;

/// A coefficient rests if its slope would have to change by this many of the largest moves.
const MARGIN: f64 = 1.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    WhileQuick,
    Always,
}

/// Sweeps until the gains are far below `tol`, and returns whether they all fell quickly. `None`
/// if the data has no sparse columns. There must be no constraints but bounds on the coefficients.
pub fn sweep(
    space: &Space,
    loss: &mut Loss<'_>,
    at: &mut Point,
    tol: f64,
    patience: Patience,
) -> Result<Option<bool>> {
    let (columns, threads) = (space.centre.len(), loss.threads);
    let mut x = at.x.clone();
    x[columns..].iter_mut().for_each(|level| *level -= at.gradient[columns]);
    let Some((mut sweeper, ridge)) = loss.sweeper(&x)? else { return Ok(None) };

    let (mut moving, mut left) = (Vec::from_iter(0..columns), at.loss);
    let (mut gains, mut largest, mut is_quick) = (Vec::new(), f64::INFINITY, true);
    while gains.len() < MOST_SWEEPS && (is_quick || patience == Patience::Always) {
        threads.check()?;
        let (margin, mut gain) = (MARGIN * std::mem::take(&mut largest).sqrt(), 0.0);
        moving.retain(|&j| {
            let (step, lasso, (lower, upper)) =
                (space.metric[j], space.lasso[j], space.feasible.region.bounds_of(j));
            let (from, slope) = (x[j], sweeper.slope(j, space.centre[j]) + ridge[j] * x[j]);
            let place =
                |push: f64| clamp(shrink(from - step * slope + push, step * lasso), lower, upper);
            x[j] = place(0.0);
            let change = x[j] - from;
            if change == 0.0 {
                return place(margin * step.sqrt()) != place(-margin * step.sqrt());
            }
            sweeper.follow(j, space.centre[j], change);
            let square = change * change / step;
            left += change * slope + 0.5 * square + lasso * (x[j].abs() - from.abs());
            (gain, largest) = (gain + square, square.max(largest));
            true
        });
        let ratio = gains.last().map_or(0.0, |last| gain / last);
        gains.push(gain);
        is_quick &= ratio < QUICK || gains.len() < 3;
        // The certificate weighs the slopes far more heavily than the next sweep would.
        let next = if ratio > 0.0 { gain * ratio.min(1.0) } else { gain };
        if next <= (5e-3 * tol * left.abs()).min(1e-4 * gains[0]) {
            break;
        }
    }
    at.x = x;
    space.evaluate(loss, at)?;
    Ok(Some(is_quick && gains[0] > 1e-14 * tol * at.loss))
}
