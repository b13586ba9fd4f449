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

    /// Writes the slopes in each `wanted` input, problem after problem and row after row. An input
    /// that the problems share gets their sum.
    ///
    /// `solutions` holds the coefficients and then the intercept of each problem, and `upstream`
    /// the slopes in those. Where a constraint only just holds, the derivative is one-sided.
    pub fn pull_back(
        &self,
        common: &Specification,
        solutions: &[f64],
        upstream: &[f64],
        wanted: Vec<(Input, &mut [f64])>,
        threads: Threads<'_>,
    ) -> Result<()> {
        self.check_differentiable(common)?;
        let width = self.columns() + 1;
        let size = |input| self.layer(input, 0).map_or(0, |it| it.rows() * it.columns());
        let copies = |input: Input| self.layers[input as usize].len();
        if [solutions, upstream].iter().any(|all| all.len() != self.count * width)
            || wanted.iter().any(|(input, slopes)| slopes.len() != copies(*input) * size(*input))
        {
            return Err(Error::Shape("the solutions and slopes do not match the stack".into()));
        }
        let wants_holds = wanted.iter().any(|(input, _)| input.is_constraint());
        let (ranges, each) = self.share_out(threads);
        let is_shared = |(input, _): &(Input, _)| copies(*input) < self.count;
        let (mut shared, mut apart): (Vec<_>, Vec<_>) = wanted.into_iter().partition(is_shared);
        let parts = ranges.into_iter().map(|range| {
            let own = apart.iter_mut().filter_map(|(input, rest)| {
                Some((*input, rest.split_off_mut(..range.len() * size(*input))?))
            });
            (Vec::from_iter(own), range)
        });
        let totals = threads.map(parts, |(mut own, range)| {
            let mut totals = Vec::from_iter(shared.iter().map(|it| vec![0.0; it.1.len()]));
            for (position, k) in range.enumerate() {
                let mut sums = Sums::default();
                for (input, slopes) in &mut own {
                    let slopes = &mut slopes[position * size(*input)..][..size(*input)];
                    sums[*input as usize].insert(slopes).fill(0.0);
                }
                for ((input, _), total) in shared.iter().zip(&mut totals) {
                    sums[*input as usize] = Some(total);
                }
                let [point, slope] = [solutions, upstream].map(|all| &all[k * width..][..width]);
                self.with_problem(k, common, |problem, origins| {
                    let adjoint = Adjoint::of(problem, point, slope, wants_holds, each)?;
                    add_settings(&adjoint, point, origins, &mut sums);
                    add_rows(&adjoint, point, problem, sums, each)
                })?;
            }
            Ok::<_, Error>(totals)
        });
        shared.iter_mut().for_each(|(_, slopes)| slopes.fill(0.0));
        for totals in totals {
            let pairs = shared.iter_mut().zip(totals?);
            pairs.for_each(|((_, slopes), total)| f64::add_scaled(slopes, 1.0, &total));
        }
        Ok(())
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
        term: |r: f64, q: f64| [-r * q, -q, -r],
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
