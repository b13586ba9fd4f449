//! The proximal step of all constraints and the lasso together:
//! the x that minimises Σ (x − v)² / (2 · step) + Σ lasso · |x| + the price of soft rows.
//!
//! Coefficients that constraints tie together form a group, whose coupling finds the joint answer.

use super::ball::{L1Ball, L2Ball};
use super::chain::Chain;
use super::plane::Plane;
use super::psd::Psd;
use super::rows::Rows;
use super::{Projection, Set};
use crate::constraint::{Feasible, Linear, Member, clamp};
use crate::{Error, Result};

/// A larger basis would take gigabytes, and hours.
const LARGEST_BASIS: usize = 100_000_000;

/// What applies to each value on its own.
#[derive(Clone, Copy)]
pub struct Terms<'a> {
    pub lower: &'a [f64],
    pub upper: &'a [f64],
    pub lasso: &'a [f64],
    pub steps: &'a [f64],
}

#[derive(Clone, Copy)]
pub struct Term {
    pub lower: f64,
    pub upper: f64,
    pub lasso: f64,
    pub step: f64,
}

impl Terms<'_> {
    #[inline(always)]
    pub fn each(self) -> impl Iterator<Item = Term> + Clone {
        let all = self.lower.iter().zip(self.upper).zip(self.lasso).zip(self.steps);
        all.map(|(((&lower, &upper), &lasso), &step)| Term { lower, upper, lasso, step })
    }

    /// The answer where nothing ties the values together.
    #[inline(always)]
    pub fn place_all(self, point: &mut [f64]) {
        for (value, term) in point.iter_mut().zip(self.each()) {
            *value = clamp(shrink(*value, term.step * term.lasso), term.lower, term.upper);
        }
    }
}

/// Moves `value` toward zero by `threshold`, and no further.
#[inline(always)]
pub fn shrink(value: f64, threshold: f64) -> f64 {
    value - clamp(value, -threshold, threshold)
}

/// A constraint on several values.
pub trait Coupling: Send {
    fn apply(&mut self, point: &mut [f64], terms: Terms<'_>) -> Result<()>;
}

impl Coupling for Projection {
    fn apply(&mut self, point: &mut [f64], _: Terms<'_>) -> Result<()> {
        // A step that has overflowed is the method's fault, and not for the caller to see.
        if point.iter().all(|value| value.is_finite()) {
            Projection::apply(self, point)
        } else {
            Ok(())
        }
    }
}

pub struct Prox {
    own: Separable,
    /// Whether there is nothing to do.
    is_identity: bool,
    groups: Vec<Group>,
    /// The entries of the largest basis that a projection onto several rows may need.
    pub basis: usize,
}

struct Separable {
    lower: Vec<f64>,
    upper: Vec<f64>,
    lasso: Vec<f64>,
}

struct Group {
    columns: Vec<usize>,
    own: Separable,
    coupling: Box<dyn Coupling>,
    needs_common_step: bool,
    values: Vec<f64>,
    steps: Vec<f64>,
}

impl Separable {
    #[inline(always)]
    fn terms<'a>(&'a self, steps: &'a [f64]) -> Terms<'a> {
        Terms { lower: &self.lower, upper: &self.upper, lasso: &self.lasso, steps }
    }

    fn is_trivial(&self, j: usize) -> bool {
        (self.lower[j], self.upper[j], self.lasso[j]) == (f64::NEG_INFINITY, f64::INFINITY, 0.0)
    }
}

impl Prox {
    /// For as many unknowns as `lasso` has entries: the columns, and perhaps the intercept.
    /// It refuses constraints whose joint projection is not known.
    pub fn new(feasible: &Feasible, lasso: Vec<f64>) -> Result<Self> {
        let (lower, upper) = (0..lasso.len()).map(|j| feasible.region.bounds_of(j)).unzip();
        let mut prox = Self::separable(Separable { lower, upper, lasso });
        let mut is_taken = vec![false; prox.own.lasso.len()];
        for (columns, rows) in connected(feasible.all_rows(), is_taken.len()) {
            columns.iter().for_each(|&j| is_taken[j] = true);
            prox.add_rows(columns, rows);
        }
        if prox.basis > LARGEST_BASIS {
            return Err(Error::unsupported(
                "these rows tie too many coefficients together for an exact projection; use the \
                 method \"admm\" or \"auto\"",
            ));
        }
        for Member { label, set, columns } in &feasible.members {
            let is_plain = set.needs_common_step();
            let clashes = |&j: &usize| {
                std::mem::replace(&mut is_taken[j], true) || is_plain && !prox.own.is_trivial(j)
            };
            if columns.iter().any(clashes) {
                return Err(Error::unsupported(format!(
                    "there is no joint projection onto `{label}` and the other constraints or \
                     penalty on its coefficients; use the method \"admm\" or \"auto\""
                )));
            }
            let coupling: Box<dyn Coupling> = match set {
                Set::L1Ball { radius } => Box::new(L1Ball::new(columns.len(), *radius)),
                Set::L2Ball { radius } => Box::new(L2Ball { radius: *radius }),
                Set::Custom(projection) => Box::new(projection.clone()),
                _ => Box::new(Psd::new(columns.len().isqrt())),
            };
            prox.add(columns.clone(), coupling, is_plain);
        }
        Ok(prox)
    }

    /// For the coefficients alone, without a lasso.
    pub fn plain(feasible: &Feasible) -> Result<Self> {
        Self::new(feasible, vec![0.0; feasible.columns()])
    }

    pub(super) fn monotone(size: usize, increasing: bool) -> Self {
        let (lower, upper) = (vec![f64::NEG_INFINITY; size], vec![f64::INFINITY; size]);
        let mut prox = Self::separable(Separable { lower, upper, lasso: vec![0.0; size] });
        let order = (0..size).map(|j| if increasing { j } else { size - 1 - j });
        prox.add(order.collect(), Box::new(Chain::with_capacity(size)), false);
        prox
    }

    fn separable(own: Separable) -> Self {
        let is_identity = (0..own.lasso.len()).all(|j| own.is_trivial(j));
        Self { own, is_identity, groups: Vec::new(), basis: 0 }
    }

    fn add_rows(&mut self, columns: Vec<usize>, mut rows: Vec<Linear>) {
        if let [Linear { terms, lower, upper, price: None }] = &rows[..] {
            let factors = terms.iter().map(|term| term.1).collect();
            return self.add(
                columns,
                Box::new(Plane { factors, lower: *lower, upper: *upper }),
                false,
            );
        }
        if let Some(order) = chain_order(&rows).filter(|order| order.len() == columns.len()) {
            return self.add(order, Box::new(Chain::with_capacity(columns.len())), false);
        }
        for term in rows.iter_mut().flat_map(|row| &mut row.terms) {
            term.0 = columns.partition_point(|&j| j < term.0);
        }
        let lines = rows.len() + columns.iter().filter(|&&j| !self.own.is_trivial(j)).count();
        self.basis = self.basis.max(lines.min(columns.len()) * columns.len());
        let coupling = Box::new(Rows::new(rows, columns.len()));
        self.add(columns, coupling, false);
    }

    fn add(&mut self, columns: Vec<usize>, coupling: Box<dyn Coupling>, needs_common_step: bool) {
        let pick = |all: &[f64]| columns.iter().map(|&j| all[j]).collect();
        let Separable { lower, upper, lasso } = &self.own;
        let own = Separable { lower: pick(lower), upper: pick(upper), lasso: pick(lasso) };
        let (values, steps) = (vec![0.0; columns.len()], vec![0.0; columns.len()]);
        self.groups.push(Group { columns, own, coupling, needs_common_step, values, steps });
        self.is_identity = false;
    }

    pub fn is_identity(&self) -> bool {
        self.is_identity
    }

    /// The answer for coefficient j alone.
    pub fn place(&self, j: usize, value: f64, step: f64) -> f64 {
        clamp(shrink(value, step * self.own.lasso[j]), self.own.lower[j], self.own.upper[j])
    }

    /// Gives the coefficients of each set that has only a plain projection their shortest step.
    #[inline(always)]
    pub fn equalise(&self, steps: &mut [f64]) {
        for group in self.groups.iter().filter(|group| group.needs_common_step) {
            let shortest = group.columns.iter().map(|&j| steps[j]).fold(f64::INFINITY, f64::min);
            group.columns.iter().for_each(|&j| steps[j] = shortest);
        }
    }

    /// The steps must have been [equalised](Self::equalise). Bounds and zeros are met exactly.
    #[inline(always)]
    pub fn apply(&mut self, point: &mut [f64], steps: &[f64]) -> Result<()> {
        for group in &mut self.groups {
            group.solve(point, steps)?;
        }
        self.own.terms(steps).place_all(point);
        for group in &self.groups {
            group.columns.iter().zip(&group.values).for_each(|(&j, &value)| point[j] = value);
        }
        Ok(())
    }
}

impl Group {
    fn solve(&mut self, point: &[f64], steps: &[f64]) -> Result<()> {
        for (k, &j) in self.columns.iter().enumerate() {
            (self.values[k], self.steps[k]) = (point[j], steps[j]);
        }
        self.coupling.apply(&mut self.values, self.own.terms(&self.steps))
    }
}

/// Splits rows into groups that share no unknown, each with its unknowns in order.
fn connected(rows: Vec<Linear>, size: usize) -> Vec<(Vec<usize>, Vec<Linear>)> {
    fn leader(leaders: &mut [usize], mut j: usize) -> usize {
        while leaders[j] != j {
            leaders[j] = leaders[leaders[j]];
            j = leaders[j];
        }
        j
    }
    let mut leaders = Vec::from_iter(0..size);
    for row in &rows {
        let first = leader(&mut leaders, row.terms[0].0);
        for term in &row.terms {
            let other = leader(&mut leaders, term.0);
            leaders[other] = first;
        }
    }
    let mut groups = std::collections::BTreeMap::<usize, (Vec<usize>, Vec<Linear>)>::new();
    for row in rows {
        groups.entry(leader(&mut leaders, row.terms[0].0)).or_default().1.push(row);
    }
    for j in 0..size {
        groups.entry(leader(&mut leaders, j)).and_modify(|group| group.0.push(j));
    }
    groups.into_values().collect()
}

/// The unknowns from lowest to highest, if the rows say just that, link after link.
fn chain_order(rows: &[Linear]) -> Option<Vec<usize>> {
    let link = |row: &Linear| match (&row.terms[..], row.lower, row.upper, row.price) {
        (&[(i, a), (j, b)], f64::NEG_INFINITY, 0.0, None) if a == -b => {
            Some(if a > 0.0 { [i, j] } else { [j, i] })
        }
        (&[(i, a), (j, b)], 0.0, f64::INFINITY, None) if a == -b => {
            Some(if a > 0.0 { [j, i] } else { [i, j] })
        }
        _ => None,
    };
    let mut links: Vec<[usize; 2]> = rows.iter().map(link).collect::<Option<_>>()?;
    if links.get(1).is_some_and(|second| second[1] == links[0][0]) {
        links.reverse();
    }
    let is_chain = links.windows(2).all(|pair| pair[0][1] == pair[1][0]);
    is_chain.then(|| links.iter().map(|link| link[0]).chain([links[links.len() - 1][1]]).collect())
}
