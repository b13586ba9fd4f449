//! Many problems of one shape, solved side by side and differentiated.

mod active;
mod adjoint;
mod face;
mod loss;
mod pull_back;

use std::ops::Range;

pub use loss::LossSlopes;

use crate::data::Prefetch;
use crate::{
    Constraint, Dense, Error, Fit, Limits, Matrix, Problem, Result, Settings, Specification,
    Threads, Unknown,
};

/// What may differ between the problems of a stack. A vector is a column, and a number is 1 × 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// The design.
    X,
    /// The target.
    Y,
    /// The weight of each row.
    Weights,
    /// The strength of the lasso.
    L1,
    /// The strength of the ridge.
    L2,
    /// One lower bound for all coefficients, or one for each.
    Lower,
    /// Upper bounds, likewise.
    Upper,
    /// The sum of the coefficients.
    SumTo,
    /// The matrix of the equalities.
    EqualityRows,
    /// Their right side.
    EqualityLimits,
    /// The matrix of the inequalities.
    InequalityRows,
    /// Their upper limits.
    InequalityLimits,
}

impl Input {
    /// Every input, with the word that users type and the number of axes that it has in one problem.
    pub const ALL: [(Self, &'static str, usize); 12] = [
        (Self::X, "X", 2),
        (Self::Y, "y", 1),
        (Self::Weights, "weights", 1),
        (Self::L1, "l1", 0),
        (Self::L2, "l2", 0),
        (Self::Lower, "lower", 1),
        (Self::Upper, "upper", 1),
        (Self::SumTo, "sum_to", 0),
        (Self::EqualityRows, "A_eq", 2),
        (Self::EqualityLimits, "b_eq", 1),
        (Self::InequalityRows, "A_ub", 2),
        (Self::InequalityLimits, "b_ub", 1),
    ];

    /// The matrices of constraints, each with its right side.
    const SYSTEMS: [(Self, Self); 2] = [
        (Self::EqualityRows, Self::EqualityLimits),
        (Self::InequalityRows, Self::InequalityLimits),
    ];

    fn is_constraint(self) -> bool {
        !matches!(self, Self::X | Self::Y | Self::Weights | Self::L1 | Self::L2)
    }

    fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

/// Problems of one shape. Each input is one matrix that all share, or one for each.
///
/// ```
/// use perpend::{Input, Matrix, Settings, Specification, Stack};
///
/// let targets = vec![Matrix::column(&[2.0, 4.0]), Matrix::column(&[-1.0, -2.0])];
/// let stack = Stack::new([
///     (Input::X, vec![Matrix::column(&[1.0, 2.0])]),
///     (Input::Y, targets),
///     (Input::Lower, vec![Matrix::column(&[0.0])]),
/// ])?;
/// let fits = stack.solve(&Specification::default(), &Settings::default())?;
/// assert_eq!([fits[0].coef[0], fits[1].coef[0]], [2.0, 0.0]);
/// # Ok::<(), perpend::Error>(())
/// ```
pub struct Stack<'a> {
    /// Empty for an input that was left out.
    layers: [Vec<Matrix<'a>>; Input::ALL.len()],
    count: usize,
}

/// The input that holds a constraint's limit, and its row there.
type Origin = (Input, usize);

impl<'a> Stack<'a> {
    /// X and y are required. Checks that the sizes agree.
    pub fn new(inputs: impl IntoIterator<Item = (Input, Vec<Matrix<'a>>)>) -> Result<Self> {
        let mut stack = Self { layers: Default::default(), count: 1 };
        for (input, layers) in inputs {
            let (name, found, count) = (input.name(), layers.len(), stack.count);
            let shape = |layer: &Matrix<'_>| (layer.rows(), layer.columns());
            if found == 0 || layers.iter().any(|layer| shape(layer) != shape(&layers[0])) {
                return Err(Error::Shape(format!("{name} must hold problems, all of one shape")));
            }
            if found != 1 && count != 1 && found != count {
                return Err(Error::Shape(format!(
                    "{name} holds {found} problems, but the stack has {count}"
                )));
            }
            (stack.layers[input as usize], stack.count) = (layers, count.max(found));
        }
        stack.check_shapes().map(|()| stack)
    }

    fn check_shapes(&self) -> Result<()> {
        let shape = |input| self.layer(input, 0).map(|it| (it.rows(), it.columns()));
        let (Some((_, columns)), Some((_, 1))) = (shape(Input::X), shape(Input::Y)) else {
            return Err(Error::Shape("each problem of a stack needs X, and one target".into()));
        };
        for (input, name, axes) in Input::ALL {
            if shape(input).is_some_and(|it| axes < 2 && it.1 != 1 || axes == 0 && it.0 != 1) {
                return Err(Error::Shape(format!("{name} has too many values for one problem")));
            }
        }
        for (a, b) in Input::SYSTEMS {
            let (rows, limits) = (a.name(), b.name());
            let problem = match (shape(a), shape(b)) {
                (None, None) => continue,
                (Some(a), Some(_)) if a.1 != columns => {
                    format!("{rows} has {} columns, but there are {columns} coefficients", a.1)
                }
                (Some(a), Some(b)) if a.0 != b.0 => {
                    format!("{rows} has {} rows, but {limits} has {} values", a.0, b.0)
                }
                (Some(_), Some(_)) => continue,
                _ => format!("{rows} and {limits} must be given together"),
            };
            return Err(Error::Shape(problem));
        }
        Ok(())
    }

    /// The number of problems.
    pub fn count(&self) -> usize {
        self.count
    }

    /// The number of coefficients of each.
    pub fn columns(&self) -> usize {
        self.layers[Input::X as usize][0].columns()
    }

    /// One fit for each problem. `common` holds for all, but for the penalties that are inputs.
    pub fn solve(&self, common: &Specification, settings: &Settings<'_>) -> Result<Vec<Fit>> {
        self.solve_keeping(common, settings, |fit| fit)
    }

    /// What `keep` takes from each fit. The memory of the rest serves the next problem.
    pub fn solve_keeping<R: Send>(
        &self,
        common: &Specification,
        settings: &Settings<'_>,
        keep: impl Fn(Fit) -> R + Sync,
    ) -> Result<Vec<R>> {
        let (ranges, threads) = self.share_out(settings.threads);
        let each = &Settings { threads, ..*settings };
        let solve = |k| {
            threads.check()?;
            self.with_problem(k, common, |problem, _| problem.solve_with(each)).map(&keep)
        };
        let parts = settings.threads.map(ranges, |ks| ks.map(solve).collect::<Result<Vec<_>>>());
        Ok(parts.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The constraints of problem k: those of its own inputs, and then the common ones.
    pub fn constraints(&self, k: usize, common: &Specification) -> Vec<Constraint> {
        self.traced_constraints(k, common).0
    }

    fn traced_constraints(
        &self,
        k: usize,
        common: &Specification,
    ) -> (Vec<Constraint>, Vec<Origin>) {
        let limits = |input| {
            let each = self.vector(input, k)?;
            Some(if let [all] = each[..] { Limits::All(all) } else { Limits::Each(each) })
        };
        let plain = [
            (limits(Input::Lower).map(Constraint::lower), Input::Lower),
            (limits(Input::Upper).map(Constraint::upper), Input::Upper),
            (self.number(Input::SumTo, k).map(Constraint::sum_to), Input::SumTo),
        ];
        let mut all: (Vec<_>, Vec<_>) =
            plain.into_iter().filter_map(|(made, input)| Some((made?, (input, 0)))).unzip();
        for (rows, limits) in Input::SYSTEMS {
            let (Some(a), Some(b)) = (self.layer(rows, k), self.layer(limits, k)) else { continue };
            all.extend((0..a.rows()).map(|i| {
                let terms = (0..a.columns()).map(|j| (Unknown::Coefficient(j), a.get(i, j)));
                let (label, upper) = (format!("{}[{i}]", rows.name()), b.get(i, 0));
                let lower = if rows == Input::EqualityRows { upper } else { f64::NEG_INFINITY };
                (Constraint::linear(label, terms.collect(), lower, upper), (limits, i))
            }));
        }
        all.0.extend_from_slice(&common.constraints);
        all
    }

    /// Hands `work` problem k, and where its first constraints come from.
    fn with_problem<R>(
        &self,
        k: usize,
        common: &Specification,
        work: impl FnOnce(&Problem<'_>, &[Origin]) -> Result<R>,
    ) -> Result<R> {
        let (weights, (constraints, origins)) =
            (self.vector(Input::Weights, k), self.traced_constraints(k, common));
        self.layers[Input::X as usize]
            .get(k + 1)
            .into_iter()
            .for_each(|&next| Prefetch::whole(next));
        let found = self.rows(k).and_then(|rows| {
            let rows = weights.as_ref().map_or(Ok(rows), |weights| rows.weighted(weights))?;
            let problem = (common.problem(&rows).subject_to(&constraints))
                .l1(self.number(Input::L1, k).unwrap_or(common.l1))
                .l2(self.number(Input::L2, k).unwrap_or(common.l2));
            work(&problem, &origins)
        });
        found.map_err(|error| if self.count > 1 { in_problem(k, error) } else { error })
    }

    /// The problems of each thread, and the threads that each problem gets.
    fn share_out<'t>(&self, threads: Threads<'t>) -> (Vec<Range<usize>>, Threads<'t>) {
        let (rows, columns) = (self.layers[Input::X as usize][0].rows(), self.columns());
        let work = (rows + 200).saturating_mul(columns + 20).saturating_mul(columns + 20);
        let ranges = Vec::from_iter(threads.ranges(self.count, work));
        let each = if ranges.len() > 1 { threads.single() } else { threads };
        (ranges, each)
    }

    fn rows(&self, k: usize) -> Result<Dense<'a>> {
        let (x, y) = self.layer(Input::X, k).zip(self.layer(Input::Y, k)).ok_or(Error::NoRows)?;
        Dense::new(x, y)
    }

    fn layer(&self, input: Input, k: usize) -> Option<Matrix<'a>> {
        let layers = &self.layers[input as usize];
        layers.get(k).or(layers.first()).copied()
    }

    fn vector(&self, input: Input, k: usize) -> Option<Vec<f64>> {
        self.layer(input, k).map(|layer| (0..layer.rows()).map(|i| layer.get(i, 0)).collect())
    }

    fn number(&self, input: Input, k: usize) -> Option<f64> {
        self.layer(input, k).map(|layer| layer.get(0, 0))
    }
}

fn in_problem(k: usize, error: Error) -> Error {
    match error {
        Error::Infeasible { conflict, reason, relaxation } => {
            Error::Infeasible { conflict, reason: format!("in problem {k}, {reason}"), relaxation }
        }
        Error::OutOfMemory(need) => Error::OutOfMemory(format!("in problem {k}, {need}")),
        Error::Interrupted | Error::Caller(_) => error,
        _ => Error::Unsupported(format!("in problem {k}, {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lack_of_memory_keeps_its_kind() {
        let found = in_problem(3, Error::OutOfMemory("no room".into()));
        assert_eq!(found, Error::OutOfMemory("in problem 3, no room".into()));
    }
}
