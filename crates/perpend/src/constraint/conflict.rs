//! Finds labels whose constraints cannot hold together, though they can without any one of them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::region::least_term;
use super::restriction::{Label, Restriction, is_empty};
use super::{Constraint, Equality, FEASIBLE, Sum, Unknown};
use crate::Error;

type Labelled<'a> = (Label<'a>, Restriction);

struct Conflict<'a> {
    labels: HashSet<Label<'a>>,
    reason: String,
}

/// The error for constraints that are known to contradict each other.
#[cold]
pub(super) fn explain(constraints: &[Constraint], columns: usize, has_intercept: bool) -> Error {
    let mut all = Vec::new();
    for constraint in constraints {
        let gathered = constraint.restrictions(columns, has_intercept, |label, restriction| {
            all.push((label, restriction));
            Ok(())
        });
        if let Err(error) = gathered {
            return error;
        }
    }
    let Conflict { mut labels, reason } =
        minimal(&all.iter().collect::<Vec<_>>()).unwrap_or_else(|| {
            Conflict::new(all.iter().map(|entry| entry.0), "no point meets them all".into())
        });
    let in_order = all.iter().map(|entry| entry.0).filter(|label| labels.remove(label));
    Error::Infeasible { conflict: in_order.map(|label| label.to_string()).collect(), reason }
}

impl<'a> Conflict<'a> {
    fn new(labels: impl IntoIterator<Item = Label<'a>>, reason: String) -> Self {
        Self { labels: labels.into_iter().collect(), reason }
    }
}

fn minimal<'a>(all: &[&Labelled<'a>]) -> Option<Conflict<'a>> {
    let Some(clash) = direct_clash(all) else {
        return [1.0, -1.0].into_iter().find_map(|sign| unreachable_total(all, sign));
    };
    // One of two labels may stand for several rows, which already conflict among themselves.
    let alone = |entry: &&Labelled<'a>| {
        minimal(&all.iter().copied().filter(|other| other.0 == entry.0).collect::<Vec<_>>())
    };
    let mut unchecked = clash.labels.clone();
    let suspects = all.iter().filter(|entry| clash.labels.len() > 1 && unchecked.remove(&entry.0));
    let single = suspects.filter_map(alone).next();
    single.or(Some(clash))
}

/// A conflict between at most two restrictions.
fn direct_clash<'a>(all: &[&Labelled<'a>]) -> Option<Conflict<'a>> {
    let mut tightest = BTreeMap::new();
    let mut first_equality = None;
    for &&(label, ref restriction) in all {
        match *restriction {
            Restriction::Bounds(unknown, lower, upper) => {
                let (low, high) =
                    tightest.entry(unknown).or_insert(((lower, label), (upper, label)));
                if lower > low.0 {
                    *low = (lower, label);
                }
                if upper < high.0 {
                    *high = (upper, label);
                }
                if is_empty(low.0, high.0) {
                    let reason =
                        format!("no number is at least {:?} and at most {:?}", low.0, high.0);
                    return Some(Conflict::new([low.1, high.1], reason));
                }
            }
            Restriction::Equality(ref equality) => {
                let (first_label, first) = *first_equality.get_or_insert((label, equality));
                if first.agrees_with(equality) == Some(false) {
                    return Some(Conflict::new(
                        [first_label, label],
                        "one sum has two totals".into(),
                    ));
                }
            }
            Restriction::Impossible => {
                return Some(Conflict::new([label], "it is never true".into()));
            }
        }
    }
    None
}

/// The labels that keep `sign` times the equality's sum above its total, if any do. Each label is
/// dropped in turn, and put back if the rest can reach the total.
fn unreachable_total<'a>(all: &[&Labelled<'a>], sign: f64) -> Option<Conflict<'a>> {
    let equalities = all.iter().filter_map(|(label, restriction)| match restriction {
        Restriction::Equality(equality) => Some((*label, equality)),
        _ => None,
    });
    let (stating_it, equalities): (Vec<Label>, Vec<&Equality>) = equalities.unzip();
    let &Equality { factors, total } = equalities.first()?;

    // The least value that each label allows each term, and the terms that each label limits.
    let mut floors = vec![Vec::new(); factors.len()];
    let mut limited: HashMap<Label, Vec<usize>> = HashMap::new();
    for &&(label, ref restriction) in all {
        let columns = limited.entry(label).or_default();
        if let Restriction::Bounds(Unknown::Coefficient(column), lower, upper) = *restriction {
            if floors[column].iter().all(|&(other, _)| other != label) {
                columns.push(column);
            }
            floors[column].push((label, least_term(sign * factors[column], (lower, upper))));
        }
    }
    let least_of = |columns: &[usize], kept: &HashSet<Label>| {
        Sum::of(columns.iter().map(|&column| {
            let open = least_term(factors[column], (f64::NEG_INFINITY, f64::INFINITY));
            let floors = floors[column].iter().filter(|floor| kept.contains(&floor.0));
            floors.fold(open, |least, floor| least.max(floor.1))
        }))
    };
    let too_high = |least: Sum| least.excess_over(sign * total) > FEASIBLE;

    let mut kept: HashSet<Label> = limited.keys().copied().collect();
    let mut least = least_of(&(0..factors.len()).collect::<Vec<_>>(), &kept);
    if !too_high(least) {
        return None;
    }
    for (label, columns) in all.iter().rev().filter_map(|entry| limited.remove_entry(&entry.0)) {
        let before = least_of(&columns, &kept);
        kept.remove(&label);
        let after = least_of(&columns, &kept);
        let without = Sum {
            value: least.value + (after.value - before.value),
            size: least.size + (after.size - before.size),
        };
        if too_high(without) && stating_it.iter().any(|label| kept.contains(label)) {
            least = without;
        } else {
            kept.insert(label);
        }
    }
    let side = if sign > 0.0 { "least" } else { "most" };
    // Thirteen digits show any real shortfall, and hide the rounding of the sum.
    let reach = sign * least.value + 0.0;
    let reach: f64 = format!("{reach:.12e}").parse().unwrap_or(reach);
    let reason = format!("the sum must be {total:?}, but the bounds make it at {side} {reach:?}");
    Some(Conflict { labels: kept, reason })
}
