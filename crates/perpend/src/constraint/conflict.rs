//! Finds labels whose constraints cannot hold together, though they can without any one of them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::region::least_term;
use super::restriction::{self, Label, Restriction, is_empty, is_rounding};
use super::{Constraint, Equality, FEASIBLE, Linear, Region, Sum, contradiction};
use crate::{Error, Result, Threads};

/// Past this many unknowns, the relaxation ends one conflict, which may not be the only one.
const MOST_UNKNOWNS_TO_RELAX: usize = 300;

type Labelled<'a> = (Label<'a>, Restriction);

struct Conflict<'a> {
    labels: HashSet<Label<'a>>,
    reason: String,
    /// One limit whose move would end this conflict.
    remedy: Option<(Label<'a>, f64)>,
}

/// The error for constraints that are known to contradict each other.
#[cold]
pub(super) fn explain(
    constraints: &[Constraint],
    columns: usize,
    has_intercept: bool,
    threads: Threads<'_>,
) -> Result<Error> {
    let mut all = Vec::new();
    restriction::for_each(constraints, columns, has_intercept, |label, it| all.push((label, it)))?;
    let found = minimal(&all.iter().collect::<Vec<_>>(), columns, threads)?;
    let everything = || Conflict::new(all.iter().map(|entry| entry.0), "no point meets them all");
    let Conflict { mut labels, reason, remedy } = found.unwrap_or_else(everything);
    let is_small = remedy.is_some() && columns <= MOST_UNKNOWNS_TO_RELAX;
    let least = if is_small { relaxation(&all, columns, threads)? } else { Vec::new() };
    let relaxation = if least.is_empty() { Vec::from_iter(remedy) } else { least };
    let in_order = all.iter().map(|entry| entry.0).filter(|label| labels.remove(label));
    Ok(Error::Infeasible {
        conflict: in_order.map(|label| label.to_string()).collect(),
        reason,
        relaxation: relaxation.iter().map(|(label, by)| (label.to_string(), tidy(*by))).collect(),
    })
}

impl<'a> Conflict<'a> {
    fn new(labels: impl IntoIterator<Item = Label<'a>>, reason: impl Into<String>) -> Self {
        Self { labels: labels.into_iter().collect(), reason: reason.into(), remedy: None }
    }
}

/// Thirteen digits show any real shortfall, and hide the rounding of a sum.
fn tidy(value: f64) -> f64 {
    format!("{value:.12e}").parse().unwrap_or(value) + 0.0
}

/// The hard linear restrictions, as rows in the user's own units.
fn hard_rows<'a: 'b, 'b>(
    all: impl Iterator<Item = &'b Labelled<'a>>,
) -> (Vec<Label<'a>>, Vec<Linear>) {
    let as_row = |(label, restriction): &Labelled<'a>| match *restriction {
        Restriction::Row(ref row) if row.price.is_none() => Some((*label, row.clone())),
        Restriction::Bounds { unknown, lower, upper, factor } => {
            let size = factor.abs();
            let (terms, lower, upper) = (vec![(unknown, size)], lower * size, upper * size);
            Some((*label, Linear { terms, lower, upper, price: None }))
        }
        _ => None,
    };
    all.filter_map(as_row).unzip()
}

/// For each label that must move, the furthest that any of its rows does.
fn relaxation<'a>(
    all: &[Labelled<'a>],
    columns: usize,
    threads: Threads<'_>,
) -> Result<Vec<(Label<'a>, f64)>> {
    let (labels, rows) = hard_rows(all.iter());
    let mut moves: Vec<(Label<'a>, f64)> = Vec::new();
    for (label, by) in
        labels.into_iter().zip(contradiction::least_moves(&rows, columns + 1, threads)?)
    {
        match moves.iter_mut().find(|known| known.0 == label) {
            Some(known) => known.1 = known.1.max(by),
            None => moves.extend((by > 0.0).then_some((label, by))),
        }
    }
    Ok(moves)
}

/// A label may stand for several rows, so one found conflict can hold a smaller one.
fn minimal<'a>(
    all: &[&Labelled<'a>],
    columns: usize,
    threads: Threads<'_>,
) -> Result<Option<Conflict<'a>>> {
    let rows = all.iter().filter(|entry| matches!(entry.1, Restriction::Row(_))).count();
    let clash = direct_clash(all);
    let total = || [1.0, -1.0].into_iter().find_map(|sign| unreachable_total(all, columns, sign));
    if let Some(conflict) = (clash.is_none() && rows == 1).then(total).flatten() {
        return Ok(Some(conflict));
    }
    let found = if clash.is_some() { clash } else { combination(all, columns, threads)? };
    let Some(conflict) = found.or_else(|| outside_ball(all)) else { return Ok(None) };

    let involved: Vec<_> =
        all.iter().copied().filter(|it| conflict.labels.contains(&it.0)).collect();
    let mut unchecked = conflict.labels.clone();
    let has_shared_labels = involved.len() > unchecked.len();
    for dropped in involved.iter().filter(|entry| has_shared_labels && unchecked.remove(&entry.0)) {
        let rest: Vec<_> = involved.iter().copied().filter(|entry| entry.0 != dropped.0).collect();
        if let Some(smaller) = minimal(&rest, columns, threads)? {
            return Ok(Some(smaller));
        }
    }
    Ok(Some(conflict))
}

/// A conflict between at most two restrictions.
fn direct_clash<'a>(all: &[&Labelled<'a>]) -> Option<Conflict<'a>> {
    let (mut tightest, mut divided) = (BTreeMap::new(), HashSet::new());
    for &&(label, ref restriction) in all {
        if let Restriction::Impossible = restriction {
            return Some(Conflict::new([label], "it is never true"));
        }
        let Restriction::Bounds { unknown, lower, upper, factor } = *restriction else { continue };
        let (low, high) = tightest.entry(unknown).or_insert(((lower, label), (upper, label)));
        if lower > low.0 {
            *low = (lower, label);
        }
        if upper < high.0 {
            *high = (upper, label);
        }
        divided.extend((factor.abs() != 1.0).then_some(unknown));
        if is_empty(low.0, high.0) && !(divided.contains(&unknown) && is_rounding(low.0, high.0)) {
            let reason = format!("no number is at least {:?} and at most {:?}", low.0, high.0);
            let remedy =
                Some((label, (low.0 - high.0) * factor.abs())).filter(|it| it.1.is_finite());
            return Some(Conflict { remedy, ..Conflict::new([low.1, high.1], reason) });
        }
    }
    None
}

fn combination<'a>(
    all: &[&Labelled<'a>],
    columns: usize,
    threads: Threads<'_>,
) -> Result<Option<Conflict<'a>>> {
    let (labels, rows) = hard_rows(all.iter().copied());
    let found = contradiction::find(&Region::whole_space(columns), &rows, threads)?;
    Ok(found.map(|found| {
        let strongest = found.rows.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
        let remedy = strongest.map(|&(row, factor)| (labels[row], found.gap / factor.abs()));
        let involved = found.rows.iter().map(|&(row, _)| labels[row]);
        Conflict { remedy, ..Conflict::new(involved, "a combination of them is never true") }
    }))
}

/// A ball, and the fewest bounds that keep its coefficients too far from zero.
fn outside_ball<'a>(all: &[&Labelled<'a>]) -> Option<Conflict<'a>> {
    all.iter().find_map(|(own, restriction)| {
        let Restriction::Curved(member) = restriction else { return None };
        let ((norm, radius), mut open) =
            (member.set.ball()?, HashSet::<_>::from_iter(&member.columns));
        let mut floors = Vec::from_iter(all.iter().filter_map(|(label, it)| match it {
            Restriction::Bounds { unknown, lower, upper, .. } => {
                Some((lower.max(-upper), unknown, *label))
            }
            _ => None,
        }));
        floors.sort_by(|a, b| b.0.total_cmp(&a.0));
        floors.retain(|it| it.0 > 0.0 && open.remove(it.1));
        let size = |count: usize| norm.of(floors[..count].iter().map(|it| it.0));
        let counts = Vec::from_iter(0..=floors.len());
        let needed = counts.partition_point(|&count| size(count) <= radius * (1.0 + FEASIBLE));
        let labels = floors.get(..needed)?.iter().map(|it| it.2).chain([*own]);
        let remedy = Some((*own, size(floors.len()) - radius));
        Some(Conflict { remedy, ..Conflict::new(labels, "the bounds lie outside the ball") })
    })
}

/// The labels that keep `sign` times the equality's sum above its total, if any do. Each label is
/// dropped in turn, and put back if the rest can reach the total.
fn unreachable_total<'a>(all: &[&Labelled<'a>], columns: usize, sign: f64) -> Option<Conflict<'a>> {
    let (stating_it, Equality { factors, total }) =
        all.iter().find_map(|(label, restriction)| match restriction {
            Restriction::Row(row) => Some((*label, Equality::of(row, columns)?)),
            _ => None,
        })?;

    // The least value that each label allows each term, and the terms that each label limits.
    let mut floors = vec![Vec::new(); factors.len()];
    let mut limited: HashMap<Label, Vec<usize>> = HashMap::new();
    for &&(label, ref restriction) in all {
        let columns = limited.entry(label).or_default();
        if let Restriction::Bounds { unknown: column, lower, upper, .. } = *restriction
            && column < factors.len()
        {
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
        if too_high(without) && label != stating_it {
            least = without;
        } else {
            kept.insert(label);
        }
    }
    let side = if sign > 0.0 { "least" } else { "most" };
    let reach = tidy(sign * least.value);
    let reason = format!("the sum must be {total:?}, but the bounds make it at {side} {reach:?}");
    Some(Conflict { labels: kept, reason, remedy: Some((stating_it, least.value - sign * total)) })
}
