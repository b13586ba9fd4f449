//! Whether linear rows contradict each other and, if so, the least that their limits must move.
//!
//! Both questions go to the dual active-set method, on balanced rows and columns. It can only call
//! rows contradictory by finding a combination of them that reads 0 ≥ 1.

use super::{FEASIBLE, Linear, Price, Region};
use crate::linalg::{Extended, Real, reciprocal_power_of_two};
use crate::polyhedron::{Cost, Diagonal, Line, Polyhedron};
use crate::set::{Coupling, Plane, Terms};
use crate::{Result, Threads};

/// With more unknowns, projections onto one row after another look for a feasible point first.
const FEW_UNKNOWNS: usize = 2000;
const MOST_ROUNDS: usize = 300;

/// Rows that contradict each other, though none is redundant to that.
pub(super) struct Contradiction {
    /// Each row with its factor in the combination. Past the rows come the bounds of each unknown.
    pub rows: Vec<(usize, f64)>,
    /// By how much the combination fails.
    pub gap: f64,
}

pub(super) fn find(
    region: &Region,
    rows: &[Linear],
    threads: Threads<'_>,
) -> Result<Option<Contradiction>> {
    if rows.iter().all(|row| row.price.is_some()) {
        return Ok(None);
    }
    let size = region.lower.len() + 1;
    let meets_all = |point: &[f64]| {
        let is_met = |row: &Linear| row.sum(|j| point[j]).breach(row.lower, row.upper) <= FEASIBLE;
        rows.iter().all(|row| row.price.is_some() || is_met(row))
            && region.violation(&point[..size - 1], point[size - 1]) <= FEASIBLE
    };
    let bounds = || (0..size).map(|unknown| region.bounds_of(unknown));
    let mut point = Vec::from_iter(bounds().map(|(lower, upper)| super::clamp(0.0, lower, upper)));
    if meets_all(&point) {
        return Ok(None);
    }
    let open = |row: &Linear| Linear { lower: -f64::INFINITY, upper: f64::INFINITY, ..row.clone() };
    let hard = rows.iter().map(|row| if row.price.is_some() { open(row) } else { row.clone() });
    let own = |(j, (lower, upper))| Linear { terms: vec![(j, 1.0)], lower, upper, price: None };
    let all: Vec<Linear> = hard.chain(bounds().enumerate().map(own)).collect();
    // The exact method keeps a vector for each bound that it meets, so on many unknowns it comes last.
    for _ in (0..MOST_ROUNDS).take_while(|_| size > FEW_UNKNOWNS) {
        threads.check()?;
        all[..rows.len()].iter().try_for_each(|row| approach(row, region, &mut point))?;
        if meets_all(&point) {
            return Ok(None);
        }
    }
    let units = units(&all, size);
    if nearest::<f64>(&all, &units, 1.0, threads)?.is_ok_and(|point| meets_all(&point)) {
        return Ok(None);
    }
    Ok(nearest::<Extended>(&all, &units, 1.0, threads)?.err())
}

/// Moves the point to the nearest one within the bounds that meets the row.
fn approach(row: &Linear, region: &Region, point: &mut [f64]) -> Result<()> {
    let sum = row.sum(|j| point[j]);
    if sum.breach(row.lower, row.upper) <= 0.1 * FEASIBLE {
        return Ok(());
    }
    let (columns, factors): (Vec<usize>, Vec<f64>) = row.terms.iter().copied().unzip();
    let (lower, upper): (Vec<f64>, Vec<f64>) = columns.iter().map(|&j| region.bounds_of(j)).unzip();
    let (lasso, steps) = (&vec![0.0; columns.len()], &vec![1.0; columns.len()]);
    let mut values = Vec::from_iter(columns.iter().map(|&j| point[j]));
    let terms = Terms { lower: &lower, upper: &upper, lasso, steps };
    Plane { factors, lower: row.lower, upper: row.upper }.apply(&mut values, terms)?;
    columns.iter().zip(values).for_each(|(&j, value)| point[j] = value);
    Ok(())
}

/// How far each row must move, with the least sum, for some point to meet them all.
pub(super) fn least_moves(rows: &[Linear], size: usize, threads: Threads<'_>) -> Result<Vec<f64>> {
    let soft = |row: &Linear| Linear { price: Some(Price::Linear(1.0)), ..row.clone() };
    let units = units(rows, size);
    // A slack costs so much more than distance from zero that distance only breaks ties.
    let limits = rows.iter().flat_map(|row| [row.lower, row.upper]).filter(|it| it.is_finite());
    let reach = 1e14 * limits.fold(0.0, |largest: f64, limit| largest.max(limit.abs()));
    let found =
        nearest::<Extended>(&Vec::from_iter(rows.iter().map(soft)), &units, reach, threads)?;
    let Ok(point) = found else { return Ok(Vec::new()) };
    let moved = |row: &Linear| match row.sum(|j| point[j]).breach(row.lower, row.upper) {
        ..=FEASIBLE => 0.0,
        _ => row.slack(|j| point[j]),
    };
    Ok(rows.iter().map(moved).collect())
}

/// The point that minimises the price of the rows plus Σ (x / unit)² / (2 · `reach`).
fn nearest<T: Real>(
    rows: &[Linear],
    units: &[f64],
    reach: f64,
    threads: Threads<'_>,
) -> Result<Result<Vec<f64>, Contradiction>> {
    let line = |row: &Linear| Line::<T>::new(&row.terms, |j| units[j], Cost::of_row(row));
    let mut polyhedron = Polyhedron::new(rows.iter().map(line).collect(), units.len());
    polyhedron.blur = 1e-13;
    let (metric, mut point) =
        (Diagonal(vec![reach.sqrt(); units.len()]), vec![T::ZERO; units.len()]);
    for _ in 0..2 {
        let gradient: Vec<T> = point.iter().map(|z| z.times(1.0 / reach)).collect();
        if let Some(ray) = polyhedron.minimise(&metric, &mut point, &gradient, threads)? {
            let scaled = |&(row, share): &(usize, f64)| (row, share * polyhedron.scale_of(row));
            let rows = ray.lines.iter().map(scaled).collect();
            return Ok(Err(Contradiction { rows, gap: ray.gap }));
        }
    }
    Ok(Ok(point.iter().zip(units).map(|(z, unit)| z.to_f64() * unit).collect()))
}

/// A unit for each unknown that brings the factors of the rows near each other, by balancing the
/// geometric means of rows and columns in turn.
fn units(rows: &[Linear], size: usize) -> Vec<f64> {
    let rows: Vec<Vec<(usize, f64)>> = (rows.iter().filter(|row| row.terms.len() > 1))
        .map(|row| row.terms.iter().map(|&(j, factor)| (j, exponent(factor))).collect())
        .collect();
    let mut logs = vec![0.0; size];
    for _ in 0..4 {
        let mut sums = vec![(0.0, 0.0); size];
        for row in &rows {
            let level = row.iter().map(|&(j, log)| log - logs[j]).sum::<f64>() / row.len() as f64;
            row.iter().for_each(|&(j, log)| sums[j] = (sums[j].0 + log - level, sums[j].1 + 1.0));
        }
        logs = sums.iter().map(|&(sum, count)| sum / f64::max(count, 1.0)).collect();
    }
    logs.iter().map(|log| reciprocal_power_of_two(log.exp2())).collect()
}

fn exponent(factor: f64) -> f64 {
    (factor.abs().to_bits() >> 52) as f64 - 1023.0
}
