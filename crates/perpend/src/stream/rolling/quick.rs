//! Solves windows in float64, one in each lane, and vouches for those whose error is small.
//!
//! The others are left `Unsolved` if their columns are surely independent, and else `Dependent`.

use pulp::{Arch, Simd, WithSimd};

use super::Windows;
use super::bounded::Bounded;
use super::moments::{Form, Moments};
use super::sums::{BATCH, Layout, Sums};
use crate::many::{Lanes, Mask, MaskedFactor};
use crate::stream::trace::Part;
use crate::stream::{Standing, constrains_intercept};
use crate::{Matrix, Result, Threads};

/// The lanes of more columns would take over 100 MiB for each thread.
const MOST_COLUMNS: usize = 400;

/// The largest bound on the relative error of the coefficients. Actual errors are far smaller.
const ACCURACY: f64 = 1e-9;

/// Columns are surely independent if rounding moves the least eigenvalue by under this share.
const CLEAR: f64 = 1e-4;

pub fn solve(windows: &Windows<'_>, part: &mut Part<'_>, threads: Threads<'_>) -> Result<()> {
    part.standing.fill(Standing::Dependent);
    if windows.rows.x.columns() > MOST_COLUMNS {
        return Ok(());
    }
    let Part { rows, coef, intercept, standing } = part;
    let part = Part { rows: rows.clone(), coef, intercept, standing };
    Arch::new().dispatch(Run { windows, part, threads })
}

pub struct Run<'a> {
    pub windows: &'a Windows<'a>,
    pub part: Part<'a>,
    pub threads: Threads<'a>,
}

impl WithSimd for Run<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self { windows, mut part, threads } = self;
        let mut sums = Sums::new(simd, windows, part.rows.end);
        let (mut group, stride) =
            (Group::new(simd, windows, sums.layout()), sums.layout().stride());
        let mut forms = match windows.problem.intercept {
            true => vec![Form::Intercept],
            false if windows.feasible.is_whole_space() => vec![Form::Raw, Form::MeansApart],
            false => vec![Form::Raw],
        };
        while !part.rows.is_empty() {
            threads.check()?;
            let mut batch = part.split_off(part.rows.len().min(BATCH));
            let rounding = sums.rounding(windows.rolling.rows(batch.rows.end - 1).len());
            let values = &sums.next_batch(batch.rows.clone())[..batch.rows.len() * stride];
            for values in values.chunks(Lanes::<S>::COUNT * stride) {
                let mut entries = batch.split_off(values.len() / stride);
                group.moments.load(Matrix::row_major(values, entries.rows.len(), stride)?);
                // The form that serves stays in front.
                for _ in 0..forms.len() {
                    group.solve(forms[0], Lanes::splat(simd, rounding), &mut entries);
                    if entries.standing.iter().all(|&standing| standing == Standing::Solved) {
                        break;
                    }
                    forms.reverse();
                }
            }
        }
        Ok(())
    }
}

/// The windows that fill the lanes.
struct Group<'a, S: Simd> {
    simd: S,
    windows: &'a Windows<'a>,
    moments: Moments<S>,
    factor: MaskedFactor<S>,
    all_free: Vec<Lanes<S>>,
    coef: Vec<Lanes<S>>,
    scratch: Vec<Lanes<S>>,
    bounded: Option<Bounded<'a, S>>,
    /// Whether that takes care of every constraint, and there is no lasso.
    is_whole: bool,
}

impl<'a, S: Simd> Group<'a, S> {
    #[inline(always)]
    fn new(simd: S, windows: &'a Windows<'a>, layout: Layout) -> Self {
        let (feasible, columns) = (&windows.feasible, windows.rows.x.columns());
        let (region, all_free) = (&feasible.region, vec![Lanes::splat(simd, f64::NAN); columns]);
        let is_whole = feasible.is_region()
            && !constrains_intercept(feasible)
            && !windows.problem.penalty.has_lasso();
        Self {
            simd,
            windows,
            moments: Moments::new(simd, columns, layout),
            factor: MaskedFactor::new(simd, columns),
            coef: all_free.clone(),
            scratch: all_free.clone(),
            all_free,
            bounded: (is_whole && !region.is_whole_space()).then(|| Bounded::new(simd, region)),
            is_whole,
        }
    }

    #[inline(always)]
    fn solve(&mut self, form: Form, rounding: Lanes<S>, entries: &mut Part<'_>) {
        let zero = self.splat(0.0);
        self.moments.prepare(form, &self.windows.problem.penalty);
        if self.bounded.is_some() {
            self.moments.normalise();
        }
        self.factor.factorise(&self.moments, &self.all_free);
        let flatness = self.flatness();
        let is_clear = self.moments.is_usable & (rounding * flatness).below(self.splat(CLEAR));
        let (residual, mean_residual) = self.solve_freely(form);
        let slope = match &mut self.bounded {
            Some(bounded) => bounded.solve(&self.moments, is_clear, &mut self.coef),
            None => zero,
        };

        // With each column scaled to size 1, an error in the gradient grows by at most `flatness`.
        let sizes = &self.moments.sizes;
        let mut length = sizes[self.coef.len()].plus_product(mean_residual, mean_residual);
        for (&coef, &size) in self.coef.iter().zip(sizes) {
            length = length.plus_product(coef * coef, size);
        }
        let error = flatness * flatness * slope.plus_product(rounding * rounding, length);
        // It must be small beside the noise in y, or else beside the answer.
        let noise = residual.minus_product(rounding * flatness, length);
        let (intercept, answer) = self.measure(form);
        let allowed = self.splat(ACCURACY * ACCURACY) * answer.below(noise).select(noise, answer);
        let is_solved = is_clear & error.below(allowed) & Mask::splat(self.simd, self.is_whole);
        self.write(entries, intercept, is_solved, is_clear);
    }

    /// The intercept, and the least squared error on scaled columns that could move it, or any
    /// coefficient, by as much as the largest of them.
    #[inline(always)]
    fn measure(&self, form: Form) -> (Lanes<S>, Lanes<S>) {
        let (Moments { sizes, means, is_constant, .. }, zero) = (&self.moments, self.splat(0.0));
        let (mut level, mut lever) = (means[self.coef.len()], zero);
        let (mut largest, mut least) = (zero, self.splat(f64::MAX));
        let mut has_level = Mask::splat(self.simd, form == Form::Intercept);
        for (j, &coef) in self.coef.iter().enumerate() {
            let (varies, size) = (!is_constant[j], sizes[j]);
            let mean = varies.select(means[j], zero);
            (level, lever) = (level.minus_product(coef, mean), lever + mean * mean / size);
            largest = (varies & largest.below(coef * coef)).select(coef * coef, largest);
            least = (varies & size.below(least)).select(size, least);
            has_level = has_level | is_constant[j];
        }
        let (of_coef, of_level) = (least * largest, largest.plus_product(level, level) / lever);
        let intercept = if form == Form::Intercept { level } else { zero };
        (intercept, (has_level & of_level.below(of_coef)).select(of_level, of_coef))
    }

    /// An estimate of the trace of the scaled H⁻¹, from its pivots and a vector without structure.
    #[inline(always)]
    fn flatness(&mut self) -> Lanes<S> {
        const GOLDEN: u32 = 0x9E37_79B9;
        for ((j, probe), size) in (1_u32..).zip(&mut self.scratch).zip(&self.moments.sizes) {
            let value = f64::from((j * j).wrapping_mul(GOLDEN) as i32) / f64::from(1 << 30);
            *probe = size.sqrt() * Lanes::splat(self.simd, value);
        }
        self.factor.forward(&mut self.scratch);
        let mut flatness = self.splat(0.0);
        let pivots = self.factor.inverse_pivots.iter().zip(&self.moments.sizes);
        for ((inverse, &size), &probe) in pivots.zip(&self.scratch) {
            flatness = flatness.plus_product(inverse.abs(), size.plus_product(probe, probe));
        }
        flatness
    }

    /// Sets the coefficients without constraints. It returns the mean square of the residuals and,
    /// if the means are apart, their mean.
    #[inline(always)]
    fn solve_freely(&mut self, form: Form) -> (Lanes<S>, Lanes<S>) {
        let (target, means, columns) =
            (self.moments.target(), &self.moments.means, self.coef.len());
        let (mut square, mut mean) = (target[columns], self.splat(0.0));
        self.coef.copy_from_slice(&target[..columns]);
        self.factor.forward(&mut self.coef);
        for (&value, &inverse) in self.coef.iter().zip(&self.factor.inverse_pivots) {
            square = square.minus_product(value * inverse, value);
        }
        if form == Form::MeansApart {
            // Sherman and Morrison: b = C⁻¹(c + r m), where r = (ȳ − mᵀC⁻¹c) / (1 + mᵀC⁻¹m).
            self.scratch.copy_from_slice(&means[..columns]);
            self.factor.forward(&mut self.scratch);
            let (mut gap, mut reach) = (means[columns], self.splat(1.0));
            for ((&m, &c), &inverse) in
                self.scratch.iter().zip(&self.coef).zip(&self.factor.inverse_pivots)
            {
                (gap, reach) =
                    (gap.minus_product(m * inverse, c), reach.plus_product(m * inverse, m));
            }
            mean = gap / reach;
            for (coef, &m) in self.coef.iter_mut().zip(&self.scratch) {
                *coef = coef.plus_product(mean, m);
            }
        }
        self.factor.backward(&mut self.coef);
        (square, mean)
    }

    #[inline(always)]
    fn write(
        &self,
        entries: &mut Part<'_>,
        intercept: Lanes<S>,
        is_solved: Mask<S>,
        is_clear: Mask<S>,
    ) {
        let (columns, zero, one) = (self.coef.len(), self.splat(0.0), self.splat(1.0));
        let (is_solved, is_clear) = (is_solved.select(one, zero), is_clear.select(one, zero));
        for (lane, standing) in (0..Lanes::<S>::COUNT).zip(&mut *entries.standing) {
            if is_solved.values()[lane] > 0.0 {
                (*standing, entries.intercept[lane]) = (Standing::Solved, intercept.values()[lane]);
                for (value, coef) in entries.coef[lane * columns..].iter_mut().zip(&self.coef) {
                    *value = coef.values()[lane];
                }
            } else if is_clear.values()[lane] > 0.0 && *standing == Standing::Dependent {
                *standing = Standing::Unsolved;
            }
        }
    }

    #[inline(always)]
    fn splat(&self, value: f64) -> Lanes<S> {
        Lanes::splat(self.simd, value)
    }
}
