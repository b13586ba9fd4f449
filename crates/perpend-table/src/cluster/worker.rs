//! The work on one partition, and on the shards that it leaves.

use std::collections::BTreeMap;
use std::path::Path;

use arrow_array::RecordBatchReader;
use perpend::{Digest, Threads};

use super::message::{Inquiry, Plan, Request, Response, decode, encode};
use super::survey::{Survey, digest_columns};
use super::vectors::VectorColumn;
use crate::design::{Design, Variable};
use crate::expr::Expr;
use crate::rows::digest::{prepare, read};
use crate::rows::{Dealer, Digested, Frame, Passes, Window};
use crate::stored::{Provenance, every_level};
use crate::table::header::Typed;
use crate::{Error, Result, Table, grammar};

/// A shard is about this large. Each costs a question as much as one row of every column.
const SHARD_BYTES: usize = 32 << 20;

/// The digest of this many columns takes 80 MB on the wire.
const WIDEST_VECTORS: usize = 3000;

/// Some of the rows of a table that is spread over a cluster.
pub struct Partition {
    /// Its place among the others.
    number: usize,
    table: Table,
    vectors: Option<VectorColumn>,
}

/// Takes rows of one of the dealer's parts.
type Visit<'a> = &'a mut dyn FnMut(usize, &mut Window) -> Result<()>;

impl Partition {
    /// Of plain columns. To leave shards, the table must be one that can be read again.
    pub fn new(number: usize, table: Table) -> Self {
        Self { number, table: table.into_piece(), vectors: None }
    }

    /// With the predictors in a column of vectors, at `position`.
    pub fn of_vectors(
        number: usize,
        name: impl AsRef<Path>,
        stream: impl RecordBatchReader + Send + 'static,
        position: usize,
    ) -> Result<Self> {
        let (table, vectors) = VectorColumn::split(name.as_ref(), stream, position)?;
        Ok(Self { vectors: Some(vectors), ..Self::new(number, table) })
    }

    /// The response to a request of [`Cluster::read`](super::Cluster::read), or none if there are
    /// no rows; or the shards for one of [`Cluster::keep`](super::Cluster::keep).
    pub fn serve(self, request: &[u8], threads: Threads<'_>) -> Result<Vec<Vec<u8>>> {
        let response = match decode(request)? {
            Request::Shards(plan, provenance) => return self.shards(&plan, *provenance, threads),
            Request::Census(plan) => Some(self.census(&plan, threads)?),
            Request::Survey { plan, wants_digests } => {
                let survey = self.survey(&plan, wants_digests, threads)?;
                let has_rows = survey.total_rows() + survey.provenance.rows_dropped > 0;
                has_rows.then(|| Response::Survey(survey.into()))
            }
        };
        response.iter().map(encode).collect()
    }

    /// The design, with those of its bare columns that the plan knows to be text.
    fn design(&mut self, plan: &Plan, threads: Threads<'_>) -> Result<(Design, Option<Dealer>)> {
        let (formula, header) = (grammar::formula(&plan.formula)?, self.table.header());
        let mut design = formula.expand(&mut self.table, &plan.reserved(), threads)?;
        if let Some(VectorColumn { position, .. }) = self.vectors {
            let variables = Vec::from_iter(design.variables());
            if !matches!(variables[..], [Variable::Number(Expr::Column(it))] if header.find(it)? == position)
            {
                return Err(Error::Formula(format!(
                    "the vectors in `{}` must be the only term; leave them out, or assemble the \
                     other terms into them",
                    header.names[position]
                )));
            }
        }
        for variable in design.terms.iter_mut().flatten() {
            if let Some(name) = bare(variable).filter(|name| plan.texts.contains(name)) {
                *variable = Variable::Category(name.clone());
            }
        }
        let groups = plan.groups.as_deref().map(|name| header.find(name)).transpose()?;
        Ok((design, plan.dealer(self.number, groups)?))
    }

    fn census(mut self, plan: &Plan, threads: Threads<'_>) -> Result<Response> {
        let (mut design, dealer) = self.design(plan, threads)?;
        let (mut frame, ..) =
            prepare(&mut self.table, &mut design, plan.weights.as_deref(), threads)?;
        let mut dealer = dealer.ok_or_else(|| Error::Model("a census needs folds".into()))?;
        while let Some(block) = self.table.next_block()? {
            threads.check()?;
            for &row in frame.read(&block, 0)?.flat_map(|batch| batch.rows()) {
                dealer.next_part(&block, row)?;
            }
        }
        Ok(Response::Census(
            [(self.number, (dealer.dealt, dealer.groups.into_iter().collect()))].into(),
        ))
    }

    fn survey(mut self, plan: &Plan, wants_digests: bool, threads: Threads<'_>) -> Result<Survey> {
        let (header, (design, dealer)) = (self.table.header(), self.design(plan, threads)?);
        let bare_columns = Vec::from_iter(design.variables().filter_map(bare).cloned());
        let mut width = None;
        let found = if self.vectors.is_some() {
            let mut digests = vec![None; dealer.as_ref().map_or(1, Dealer::parts)];
            let mut found =
                self.read_vectors(plan, design, dealer, threads, &mut |part, window| {
                    let columns = *width.insert(window.columns());
                    if wants_digests && columns <= WIDEST_VECTORS {
                        let digest = digests[part].get_or_insert_with(|| Digest::new(columns, 1));
                        window.empty_into(&mut |rows| digest.update_arrays(&rows, threads))?;
                    }
                    Ok(())
                })?;
            if let Some(columns) = width.filter(|_| digests.iter().any(Option::is_some)) {
                let or_empty =
                    |digest: Option<_>| digest.unwrap_or_else(|| Digest::new(columns, 1));
                found.digests = digests.into_iter().map(or_empty).collect();
            }
            found
        } else {
            let columns = |design: &_, levels: &_| every_level(design, levels).or(Ok(Vec::new()));
            read(&mut self.table, design, plan.weights.as_deref(), dealer, true, columns, threads)?
        };

        let Digested {
            design, mut levels, rows, mut digests, rows_dropped, dropped_by_column, ..
        } = found;
        for category in design.variables().filter_map(Variable::category) {
            levels.entry(category.into()).or_default();
        }
        let mut texts = BTreeMap::new();
        let is_text = |name: &&String| !design.variables().any(|it| bare(it) == Some(name));
        for name in bare_columns.iter().filter(is_text).chain(&plan.texts) {
            texts.insert(
                name.clone(),
                matches!(header.types.get(&header.find(name)?), Some(Typed::Category)),
            );
        }
        let (formula, weights) = (plan.formula.clone(), plan.weights.clone());
        let missing = self.table.missing().to_vec();
        let provenance = Provenance {
            formula,
            weights,
            missing,
            design,
            levels,
            rows_dropped,
            dropped_by_column,
        };
        if !wants_digests || digest_columns(&provenance).is_none() {
            digests.clear();
        }
        Ok(Survey {
            partition: self.number,
            provenance,
            texts,
            is_disputed: false,
            width,
            rows,
            digests,
        })
    }

    fn shards(
        mut self,
        plan: &Plan,
        whole: Provenance,
        threads: Threads<'_>,
    ) -> Result<Vec<Vec<u8>>> {
        let (mut shards, (design, dealer)) = (Vec::new(), self.design(plan, threads)?);
        let mut keep =
            |part, window: &mut Window| encode(&(part, window)).map(|it| shards.push(it));
        if self.vectors.is_some() {
            self.read_vectors(plan, design, dealer, threads, &mut keep)?;
            return Ok(shards);
        }
        let (parts, predictors) =
            (dealer.as_ref().map_or(1, Dealer::parts), whole.design.predictors(&whole.levels)?);
        let found =
            Digested { levels: whole.levels, predictors, ..Digested::of_numbers(whole.design)? };
        let passes = Passes::new(self.table, &found, plan.weights.as_deref(), dealer, threads)?;
        for part in 0..parts {
            let mut waiting: Option<Window> = None;
            let is_taken = Vec::from_iter((0..parts).map(|it| it == part));
            passes.each_piece(&is_taken, None, threads, |piece| {
                match &mut waiting {
                    Some(window) => window.append(piece, 0..piece.rows()),
                    None => waiting = Some(piece.clone()),
                }
                let mut full = waiting.take_if(|window| window.bytes() > SHARD_BYTES);
                full.as_mut()
                    .map_or(Ok(()), |it| keep(part, it))
                    .map_err(perpend::Error::caller)?;
                Ok(true)
            })?;
            waiting.filter(|it| it.rows() > 0).map_or(Ok(()), |mut it| keep(part, &mut it))?;
        }
        Ok(shards)
    }

    /// Visits the complete rows, a shard at a time, and counts them.
    fn read_vectors(
        &mut self,
        plan: &Plan,
        design: Design,
        mut dealer: Option<Dealer>,
        threads: Threads<'_>,
        visit: Visit<'_>,
    ) -> Result<Digested> {
        let (header, weights) = (self.table.header(), plan.weights.as_deref());
        let frame = Frame::new(&header, &design, Default::default())?;
        let mut frame = frame.with_response(&header, &design.response, weights)?;
        let mut rows = vec![0; dealer.as_ref().map_or(1, Dealer::parts)];
        let (mut waiting, mut width) = (vec![None; rows.len()], None);
        while let (Some(block), Some(column)) = (self.table.next_block()?, &mut self.vectors) {
            threads.check()?;
            let (position, vectors) = (column.position, column.next(&block));
            let entries: usize = vectors.iter().flatten().map(|it| it.values.len()).sum();
            for batch in frame.read(&block, 0)? {
                let y = batch.evaluate(&design.response)?;
                for (index, &row) in batch.rows().iter().enumerate() {
                    let Some(vector) = vectors[row] else { continue };
                    let width = *width.get_or_insert(vector.size);
                    vector.check(width).map_err(|why| block.cell_error(row, position, why))?;
                    let part = dealer.as_mut().map_or(Ok(0), |it| it.next_part(&block, row))?;
                    let is_sparse = 4 * entries < block.rows() * width;
                    let window = waiting[part].get_or_insert_with(|| {
                        Window::of_width(width, is_sparse, weights.is_some())
                    });
                    window.push_row(
                        vector.entries(),
                        y[index],
                        batch.weights().map_or(1.0, |it| it[index]),
                    );
                    rows[part] += 1;
                    let mut full = waiting[part].take_if(|window| window.bytes() > SHARD_BYTES);
                    full.as_mut().map_or(Ok(()), |window| visit(part, window))?;
                }
            }
        }
        for (part, window) in waiting.iter_mut().enumerate() {
            window.as_mut().map_or(Ok(()), |window| visit(part, window))?;
        }
        let dropped_by_column = frame.dropped.named(&header);
        let rows_dropped = frame.dropped.rows;
        Ok(Digested { rows, rows_dropped, dropped_by_column, ..Digested::of_numbers(design)? })
    }
}

/// The response of a shard to a request of [`Cluster::ask`](super::Cluster::ask), if it is asked.
pub fn answer(request: &[u8], shard: &[u8], threads: Threads<'_>) -> Result<Option<Vec<u8>>> {
    let (is_taken, question): Inquiry = decode(request)?;
    let (part, mut window): (usize, Window) = decode(shard)?;
    if is_taken.get(part) != Some(&true) {
        return Ok(None);
    }
    let reply = window.empty_into(&mut |rows| question.put_to(rows, threads))?;
    encode(&Response::Reply(reply)).map(Some)
}

fn bare(variable: &Variable) -> Option<&String> {
    if let Variable::Number(Expr::Column(name)) = variable { Some(name) } else { None }
}
