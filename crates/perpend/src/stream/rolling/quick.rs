//! Solves windows in float64, one in each lane, and vouches for those whose error is small.
//!
//! The others are left `Unsolved` if their columns are surely independent, and else `Dependent`.

use pulp::{Arch, Simd, WithSimd};

use super::Windows;
use super::moments::Moments;
use super::sums::{BATCH, Sums};
use crate::constraint::{FEASIBLE, Region};
use crate::many::{BOLD_SWEEPS, Face, Hessian, Lanes, Mask, MaskedFactor};
use crate::stream::Standing;
use crate::stream::trace::Part;
use crate::{Result, Threads};

/// The lanes of more columns would take over 100 MiB for each thread.
const MOST_COLUMNS: usize = 400;

/// The largest bound on the relative error of the coefficients. Actual errors are far smaller.
const ACCURACY: f64 = 1e-9;

/// Columns are surely independent if rounding moves the least eigenvalue by under this share.
const CLEAR: f64 = 1e-4;

pub fn solve(windows: &Windows<'_>, part: &mut Part<'_>, threads: Threads<'_>) -> Result<()> {
    if windows.rows.x.columns() > MOST_COLUMNS || windows.problem.penalty.has_lasso() {
        part.standing.fill(Standing::Dependent);
        return Ok(());
    }
    let Part { rows, coef, intercept, standing } = part;
    let part = Part { rows: rows.clone(), coef, intercept, standing };
    Arch::new().dispatch(Run { windows, part, threads })
}

struct Run<'a> {
    windows: &'a Windows<'a>,
    part: Part<'a>,
    threads: Threads<'a>,
}

impl WithSimd for Run<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { windows, mut part, threads } = self;
        let (mut sums, mut group) =
            (Sums::new(simd, windows, part.rows.end), Group::new(simd, windows));
        let layout = sums.layout();
        let slots = Vec::from_iter((0..BATCH).map(|slot| slot * layout.stride()));
        while !part.rows.is_empty() {
            threads.check()?;
            let mut batch = part.split_off(part.rows.len().min(BATCH));
            let rounding = sums.rounding(windows.rolling.rows(batch.rows.end - 1).len());
            let values = sums.next_batch(batch.rows.clone());
            for slots in slots[..batch.rows.len()].chunks(Lanes::<S>::COUNT) {
                group.moments.load(values, slots, layout, &windows.problem);
                group.solve(Lanes::splat(simd, rounding), batch.split_off(slots.len()));
            }
        }
        Ok(())
    }
}

/// The windows that fill the lanes.
struct Group<'a, S: Simd> {
    simd: S,
    moments: Moments<S>,
    factor: MaskedFactor<S>,
    all_free: Vec<Lanes<S>>,
    coef: Vec<Lanes<S>>,
    probe: Vec<Lanes<S>>,
    constraints: Option<(&'a Region, Face<'a, S>)>,
    /// Whether there are no constraints but those above.
    is_whole: bool,
}

impl<'a, S: Simd> Group<'a, S> {
    #[inline(always)]
    fn new(simd: S, windows: &'a Windows<'a>) -> Self {
        let (feasible, columns) = (&windows.feasible, windows.rows.x.columns());
        let (region, all_free) = (&feasible.region, vec![Lanes::splat(simd, f64::NAN); columns]);
        let is_whole =
            feasible.is_region() && region.intercept == (f64::NEG_INFINITY, f64::INFINITY);
        let mut constraints = None;
        if is_whole && !region.is_whole_space() {
            constraints.insert((region, Face::new(simd, region))).1.held.clone_from(&all_free);
        }
        Self {
            simd,
            moments: Moments::new(simd, columns),
            factor: MaskedFactor::new(simd, columns),
            coef: all_free.clone(),
            probe: all_free.clone(),
            all_free,
            constraints,
            is_whole,
        }
    }

    #[inline(always)]
    fn solve(&mut self, rounding: Lanes<S>, part: Part<'_>) {
        if self.constraints.is_some() {
            self.moments.normalise();
        }
        self.factor.factorise(&self.moments, &self.all_free);
        let flatness = self.flatness();
        let is_clear = self.moments.is_in_range & (rounding * flatness).below(self.splat(CLEAR));
        let (slope, residual) = (self.pivot(is_clear), self.solve_freely());

        // With each column scaled to size 1, an error in the gradient grows by at most `flatness`.
        let (sizes, columns) = (&self.moments.sizes, self.coef.len());
        let (mut length, mut largest, mut least) =
            (sizes[columns], self.splat(0.0), self.splat(f64::MAX));
        for (&coef, &size) in self.coef.iter().zip(sizes) {
            length = length.plus_product(coef * coef, size);
            largest = largest.below(coef * coef).select(coef * coef, largest);
            least = size.below(least).select(size, least);
        }
        let error = flatness * flatness * slope.plus_product(rounding * rounding, length);
        // It must be small beside the noise in y or, in every column, beside the largest coefficient.
        let noise = residual.minus_product(rounding * flatness, length);
        let noise = self.splat(0.0).below(noise).select(noise, self.splat(0.0));
        let allowed = self.splat(ACCURACY * ACCURACY) * noise.plus_product(least, largest);
        let is_solved = is_clear & error.below(allowed) & Mask::splat(self.simd, self.is_whole);
        self.write(part, is_solved, is_clear);
    }

    /// An estimate of the trace of the scaled H⁻¹, from its pivots and a vector without structure.
    #[inline(always)]
    fn flatness(&mut self) -> Lanes<S> {
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let mut turn = 0.0;
        for (probe, size) in self.probe.iter_mut().zip(&self.moments.sizes) {
            turn += if turn > 1.0 - 2.0 * GOLDEN { 2.0 * GOLDEN - 2.0 } else { 2.0 * GOLDEN };
            *probe = size.sqrt() * Lanes::splat(self.simd, 2.0 * turn);
        }
        self.factor.forward(&mut self.probe);
        let mut flatness = self.splat(0.0);
        let pivots = self.factor.inverse_pivots.iter().zip(&self.moments.sizes);
        for ((inverse, &size), &probe) in pivots.zip(&self.probe) {
            flatness = flatness.plus_product(inverse.abs(), size.plus_product(probe, probe));
        }
        flatness
    }

    /// The mean squared residual without constraints. If there are none, it sets the coefficients.
    #[inline(always)]
    fn solve_freely(&mut self) -> Lanes<S> {
        let (target, columns) = (self.moments.target(), self.coef.len());
        self.probe.copy_from_slice(&target[..columns]);
        self.factor.forward(&mut self.probe);
        let mut residual = target[columns];
        for (&value, &inverse) in self.probe.iter().zip(&self.factor.inverse_pivots) {
            residual = residual.minus_product(value * inverse, value);
        }
        if self.constraints.is_none() {
            self.factor.backward(&mut self.probe);
            std::mem::swap(&mut self.coef, &mut self.probe);
        }
        residual
    }

    /// Sets the coefficients under any constraints. It returns the squared length of the scaled
    /// gradient, less the part that they hold back, or NaN for a point that breaks them.
    #[inline(always)]
    fn pivot(&mut self, is_clear: Mask<S>) -> Lanes<S> {
        let (simd, zero) = (self.simd, self.splat(0.0));
        let Some((region, face)) = &mut self.constraints else { return zero };
        for (gradient, &product) in face.gradient.iter_mut().zip(self.moments.target()) {
            *gradient = -product;
        }
        for sweep in 0..2 * (self.coef.len() + BOLD_SWEEPS) {
            face.solve(&self.moments);
            let goes_on = zero.below(face.pivot(&self.moments, sweep >= BOLD_SWEEPS));
            if !(goes_on & is_clear).any() {
                break;
            }
        }
        self.coef.copy_from_slice(&face.point);

        let equality = region.equality.as_ref();
        let total = Lanes::splat(simd, equality.map_or(0.0, |it| it.total));
        let (mut length, mut shortfall, mut terms) = (zero, total, total.abs());
        for (j, (lower, upper)) in region.bounds().enumerate() {
            let factor = Lanes::splat(simd, equality.map_or(0.0, |it| it.factors[j]));
            let mut slope = face.gradient[j].plus_product(face.multiplier, factor);
            for (i, &coef) in self.coef.iter().enumerate() {
                slope = slope.plus_product(self.moments.entry(simd, j, i), coef);
            }
            let coef = self.coef[j];
            let is_held = zero.below(slope) & coef.equals(Lanes::splat(simd, lower))
                | slope.below(zero) & coef.equals(Lanes::splat(simd, upper));
            length = length + is_held.select(zero, slope * slope / self.moments.sizes[j]);
            (shortfall, terms) = (shortfall - factor * coef, terms + (factor * coef).abs());
        }
        let breaks = (terms * Lanes::splat(simd, 0.5 * FEASIBLE)).below(shortfall.abs());
        let length = breaks.select(Lanes::splat(simd, f64::NAN), length);

        // The next windows start from the face of the last, if that is sound.
        let last = Lanes::<S>::COUNT - 1;
        for held in &mut face.held {
            let is_sound = length.values()[last].is_finite();
            *held = Lanes::splat(simd, if is_sound { held.values()[last] } else { f64::NAN });
        }
        length
    }

    #[inline(always)]
    fn write(&self, part: Part<'_>, is_solved: Mask<S>, is_clear: Mask<S>) {
        let (means, columns) = (&self.moments.means, self.coef.len());
        let mut intercept = means[columns];
        for (&coef, &mean) in self.coef.iter().zip(means) {
            intercept = intercept.minus_product(coef, mean);
        }
        part.intercept.copy_from_slice(&intercept.values()[..part.rows.len()]);
        for (lane, row) in (0..Lanes::<S>::COUNT).zip(part.coef.chunks_exact_mut(columns.max(1))) {
            for (value, coef) in row.iter_mut().zip(&self.coef) {
                *value = coef.values()[lane];
            }
        }
        let number = |standing: Standing| standing as usize as f64;
        let left = is_clear.select(
            self.splat(number(Standing::Unsolved)),
            self.splat(number(Standing::Dependent)),
        );
        let numbers = is_solved.select(self.splat(number(Standing::Solved)), left);
        for (standing, &number) in part.standing.iter_mut().zip(numbers.values()) {
            *standing = Standing::ALL[number as usize];
        }
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }
}
