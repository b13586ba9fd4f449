//! From the slopes of a function in the solutions of a stack to its slopes in the inputs.

use super::adjoint::{Adjoint, Hold};
use super::{Input, Origin, Stack, active};
use crate::data::{RowFunction, RowSlopes};
use crate::linalg::Real;
use crate::{Error, Problem, Result, Specification, Threads};

/// For each input that is wanted, where the slopes of one problem are added.
type Sums<'a> = [Option<&'a mut [f64]>; Input::ALL.len()];

impl Stack<'_> {
    /// Refuses curved sets and soft constraints, for which there are no gradients.
    pub fn check_differentiable(&self, common: &Specification) -> Result<()> {
        active::check(&common.constraints, self.columns(), common.intercept)
    }

    /// The slopes in each `wanted` input, problem after problem and row after row. An input that the
    /// problems share gets their sum.
    ///
    /// `solutions` holds the coefficients and then the intercept of each problem, and `upstream`
    /// the slopes in those. Where a constraint only just holds, the derivative is one-sided.
    pub fn pull_back(
        &self,
        common: &Specification,
        solutions: &[f64],
        upstream: &[f64],
        wanted: &[Input],
        threads: Threads<'_>,
    ) -> Result<Vec<Vec<f64>>> {
        self.check_differentiable(common)?;
        let width = self.columns() + 1;
        if [solutions, upstream].iter().any(|all| all.len() != self.count * width) {
            return Err(Error::Shape("the solutions do not match the stack".into()));
        }
        let size = |input| self.layer(input, 0).map_or(0, |it| it.rows() * it.columns());
        let is_shared = |input: Input| self.layers[input as usize].len() == 1;
        // Each thread has its own sum for a shared input.
        let (ranges, each) = self.share_out(threads);
        let copies = |input| if is_shared(input) { ranges.len() } else { self.count };
        let mut all = Vec::from_iter(wanted.iter().map(|&it| vec![0.0; copies(it) * size(it)]));
        let mut rest = Vec::from_iter(all.iter_mut().map(|slopes| &mut slopes[..]));
        let parts = ranges.iter().map(|range| {
            let length = |input| size(input) * if is_shared(input) { 1 } else { range.len() };
            let own =
                rest.iter_mut().zip(wanted).map(|(it, &input)| it.split_off_mut(..length(input)));
            (range.clone(), Vec::from_iter(own.flatten()))
        });
        let done = threads.map(parts, |(range, mut own)| {
            range.enumerate().try_for_each(|(position, k)| {
                let mut sums = Sums::default();
                for (slopes, &input) in own.iter_mut().zip(wanted) {
                    let start = if is_shared(input) { 0 } else { position * size(input) };
                    sums[input as usize] = Some(&mut slopes[start..][..size(input)]);
                }
                let [point, slope] = [solutions, upstream].map(|all| &all[k * width..][..width]);
                self.with_problem(k, common, |problem, origins| {
                    let adjoint = Adjoint::of(problem, point, slope, each)?;
                    add_settings(&adjoint, point, origins, &mut sums);
                    add_rows(&adjoint, point, problem, sums, each)
                })
            })
        });
        done.into_iter().collect::<Result<()>>()?;
        for (slopes, &input) in all.iter_mut().zip(wanted).filter(|it| is_shared(*it.1)) {
            let others = slopes.split_off(size(input));
            others.chunks(size(input).max(1)).for_each(|other| f64::add_scaled(slopes, 1.0, other));
        }
        Ok(all)
    }
}

/// The slopes in the penalties and the constraints.
fn add_settings(adjoint: &Adjoint, point: &[f64], origins: &[Origin], sums: &mut Sums<'_>) {
    let mut add = |input: Input, position: usize, slope: f64| {
        // One number may be the bound of every coefficient.
        let sum =
            sums[input as usize].as_mut().and_then(|sum| sum.get_mut(position.min(sum.len() - 1)));
        sum.into_iter().for_each(|sum| *sum += slope);
    };
    add(Input::L1, 0, adjoint.l1);
    add(Input::L2, 0, adjoint.l2);
    let columns = point.len() - 1;
    for &Hold { constraint, unknown, slope, force } in &adjoint.holds {
        let Some(&(input, row)) = origins.get(constraint) else { continue };
        add(input, if matches!(input, Input::Lower | Input::Upper) { unknown } else { row }, slope);
        for (matrix, _) in Input::SYSTEMS.into_iter().filter(|system| system.1 == input) {
            for (j, (u, b)) in adjoint.direction.iter().zip(&point[..columns]).enumerate() {
                add(matrix, row * columns + j, -force * u - slope * b);
            }
        }
    }
}

/// The slopes in X, y and the weights: those of −u · gradient, which is the mean of −r q.
fn add_rows(
    adjoint: &Adjoint,
    point: &[f64],
    problem: &Problem<'_>,
    [x, y, weights, ..]: Sums<'_>,
    threads: Threads<'_>,
) -> Result<()> {
    let function = RowFunction {
        point,
        direction: &adjoint.direction,
        term: |r, q| [-r * q, -q, -r],
        variances: adjoint.variances.as_ref().map(|(means, factors)| (&means[..], &factors[..])),
    };
    let rows = problem.data.in_memory().ok_or(Error::NoRows)?;
    function.add_slopes(&rows, RowSlopes { x, y, weights }, threads)
}

impl Problem<'_> {
    /// Refuses constraints through which no slope can be pulled back.
    pub fn check_differentiable(&self) -> Result<()> {
        active::check(self.constraints, self.data.shape().columns, self.intercept)
    }
}
