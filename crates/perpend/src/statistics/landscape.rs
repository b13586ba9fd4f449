//! The loss and the feasible region in the plane of two unknowns.
//!
//! Other unknowns that a constraint holds, or ties to more, stay as fitted. The rest follow the
//! pair at their best values, so the constrained optimum is where a contour touches the region.

use std::f64::consts::TAU;

use super::Observations;
use crate::constraint::{Feasible, Linear};
use crate::set::Norm;
use crate::{Error, Fit, Result, Threads, Unknown};

type Point = [f64; 2];

/// A circle is drawn with this many sides.
const SIDES: usize = 96;

/// The residual sum of squares is least at `free`, and rises as a quadratic around it.
#[derive(Clone, Debug)]
pub struct Landscape {
    /// The optimum of the pair without their constraints.
    pub free: Point,
    /// Their values in the fit.
    pub fitted: Point,
    /// The iterates, if they were kept.
    pub path: Vec<Point>,
    /// The standard errors at `free`, at least roughly, and their correlation.
    errors: Point,
    correlation: f64,
    /// The region is where a x + b y ≤ c for each of these.
    walls: Vec<[f64; 3]>,
}

impl Fit {
    /// It reads the `rows` only if the fit does not remember their moments.
    pub fn landscape(
        &self,
        pair: [Unknown; 2],
        rows: Option<Observations<'_>>,
        threads: Threads<'_>,
    ) -> Result<Landscape> {
        let (columns, point) = (self.columns(), self.specification().map(|_| self.unknowns(0))?);
        let (pair, feasible) = (
            pair.map(|unknown| unknown.index(columns).unwrap_or(usize::MAX)),
            self.feasible(threads)?,
        );
        if pair[0] == pair[1]
            || pair.iter().any(|&j| j >= columns + usize::from(self.has_intercept))
        {
            return Err(Error::unsupported("contours need two different unknowns of the fit"));
        }
        let mut stays = feasible.holds(&point);
        let all_rows = feasible.all_rows();
        all_rows.iter().flat_map(|row| &row.terms).for_each(|term| stays[term.0] = true);
        feasible.members.iter().flat_map(|it| &it.columns).for_each(|&j| stays[j] = true);
        let pin = |j: usize| Linear { terms: vec![(j, 1.0)], lower: 0.0, upper: 0.0, price: None };
        let pins =
            Vec::from_iter((0..=columns).filter(|j| stays[*j] && !pair.contains(j)).map(pin));

        let covariance = self.covariance_of(rows, &pins, threads)?.ok_or_else(|| {
            Error::unsupported("these contours need the rows, and at most 1000 columns")
        })?;
        let [a, b] = pair.map(|j| covariance.errors()[j]);
        if !(a > 0.0 && b > 0.0) {
            return Err(Error::unsupported(
                "the data does not determine these two, so they have no contours",
            ));
        }
        let [first, second] = pair.map(|j| covariance.root.row(j).iter());
        let correlation: f64 = first.zip(second).map(|(x, y)| (x / a) * (y / b)).sum();
        let rss = (self.outcomes[0].rss - covariance.gain()).max(0.0);
        let deviation = (rss / self.rows as f64).sqrt();
        let (of, free) = (|point: &[f64]| pair.map(|j| point[j]), covariance.optimum(self));
        let floor = 1e-6 * (free[pair[0]] / a).hypot(free[pair[1]] / b);
        Ok(Landscape {
            free: of(&free),
            fitted: of(&point),
            path: self.trail.chunks(columns + 1).map(of).collect(),
            errors: [a, b].map(|error| error * deviation.max(floor)),
            correlation: correlation.clamp(-1.0 + 1e-15, 1.0 - 1e-15),
            walls: feasible.walls(pair, &point),
        })
    }
}

impl Feasible {
    /// The constraints on the pair, with the others fixed. Of the curved sets, only balls show.
    fn walls(&self, pair: [usize; 2], point: &[f64]) -> Vec<[f64; 3]> {
        let bounds = pair.map(|j| {
            let (lower, upper) = self.region.bounds_of(j);
            Linear { terms: vec![(j, 1.0)], lower, upper, price: None }
        });
        let mut walls = Vec::new();
        for row in self.all_rows().iter().chain(&bounds).filter(|row| row.price.is_none()) {
            let [a, b] = pair.map(|own| row.sum(|j| f64::from(j == own)).value);
            let rest = row.sum(|j| if pair.contains(&j) { 0.0 } else { point[j] }).value;
            walls.extend([[a, b, row.upper - rest], [-a, -b, rest - row.lower]]);
        }
        for member in &self.members {
            let Some((norm, radius)) = member.set.ball() else { continue };
            let rest =
                norm.of(member.columns.iter().filter(|j| !pair.contains(j)).map(|&j| point[j]));
            let [a, b] = pair.map(|j| f64::from(member.columns.contains(&j)));
            let room = (radius * radius - rest * rest).max(0.0).sqrt();
            match norm {
                Norm::One => walls.extend(
                    [[a, b], [a, -b], [-a, b], [-a, -b]].map(|[a, b]| [a, b, radius - rest]),
                ),
                Norm::Two => walls.extend(circle().map(|[x, y]| [a * x, b * y, room])),
            }
        }
        walls.retain(|&[a, b, limit]| limit.is_finite() && (a != 0.0 || b != 0.0));
        walls
    }
}

impl Landscape {
    /// How many standard errors a point is from the free optimum, in the metric of the loss.
    pub fn distance(&self, point: Point) -> f64 {
        let [x, y] = [0, 1].map(|k| (point[k] - self.free[k]) / self.errors[k]);
        x.hypot((y - self.correlation * x) / (1.0 - self.correlation.powi(2)).sqrt())
    }

    /// The closed contour at that distance.
    pub fn contour(&self, distance: f64) -> Vec<Point> {
        let (along, across) = (self.correlation, (1.0 - self.correlation.powi(2)).sqrt());
        let offsets = circle().map(|[x, y]| [x, along * x + across * y]);
        offsets
            .map(|offset| [0, 1].map(|k| self.free[k] + distance * self.errors[k] * offset[k]))
            .collect()
    }

    /// The corners of the feasible part of a convex polygon; `None` if nothing limits the pair.
    pub fn region(&self, polygon: Vec<Point>) -> Option<Vec<Point>> {
        (!self.walls.is_empty())
            .then(|| self.walls.iter().fold(polygon, |it, wall| clip(&it, *wall)))
    }
}

fn circle() -> impl Iterator<Item = Point> {
    (0..=SIDES).map(|k| (TAU * k as f64 / SIDES as f64).sin_cos().into())
}

/// One step of Sutherland and Hodgman's method. An equality leaves a segment, despite rounding.
fn clip(polygon: &[Point], [a, b, limit]: [f64; 3]) -> Vec<Point> {
    let excess = |[x, y]: Point| a * x + b * y - limit - 1e-12 * ((a * x).abs() + (b * y).abs());
    let mut corners = Vec::new();
    for (&from, &to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let (before, after) = (excess(from), excess(to));
        corners.extend((before <= 0.0).then_some(from));
        if (before <= 0.0) != (after <= 0.0) {
            corners.push([0, 1].map(|k| from[k] + before / (before - after) * (to[k] - from[k])));
        }
    }
    corners
}
