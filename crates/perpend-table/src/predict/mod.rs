//! A model's predictions on a table, and its R² there.

mod export;

use perpend::statistics::Band;
use perpend::{Expression, Threads};

pub use export::Keep;
pub use export::push_cell;

use crate::design::Variable;
use crate::rows::{Batch, Dictionary, Frame, Layout};
use crate::table::Block;
use crate::{Error, Model, Result, Source, Table};

impl Model {
    /// One prediction for each row, NaN where an input is missing.
    pub fn predict(&self, table: Table, threads: Threads<'_>) -> Result<Vec<f64>> {
        let mut all = Vec::new();
        self.predict_each(table, threads, |block| {
            all.extend_from_slice(block);
            Ok::<_, Error>(())
        })?;
        Ok(all)
    }

    /// Hands the predictions to `each` a block at a time and in order, in bounded memory.
    pub fn predict_each<E: From<Error>>(
        &self,
        table: Table,
        threads: Threads<'_>,
        mut each: impl FnMut(&[f64]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.stream(table, &[], threads, |lane, block| lane.all(block), |block| each(&block))
    }

    /// Both ends of the band at each row, NaN where an input is missing.
    pub fn predict_band(
        &self,
        table: Table,
        band: &Band<'_>,
        threads: Threads<'_>,
    ) -> Result<Vec<[f64; 2]>> {
        let mut all = Vec::new();
        let ends = |lane: &mut Lane<'_>, block: &Block| lane.ends(block, band, threads);
        self.stream(table, &[], threads, ends, |block| {
            all.extend(block);
            Ok::<_, Error>(())
        })?;
        Ok(all)
    }

    /// Runs `work` on all threads, on each block, and then `each` in order.
    fn stream<T: Send, E: From<Error>>(
        &self,
        mut table: Table,
        also_read: &[usize],
        threads: Threads<'_>,
        work: impl Fn(&mut Lane<'_>, &Block) -> Result<T> + Sync,
        each: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let lane = Lane::new(self, &mut table, also_read)?;
        table.in_order(lane, threads, work, each).map(drop)
    }

    pub(crate) fn table_source(&self) -> Result<&Source> {
        let problem = "this model was fitted to arrays, so it has no names to find in a table";
        self.source.as_ref().ok_or_else(|| Error::Model(problem.into()))
    }

    /// R² on the complete rows: centred with an intercept, uncentred without. The rows are weighted
    /// if the model's were, and the table has that column.
    pub fn score(&self, mut table: Table, threads: Threads<'_>) -> Result<f64> {
        let header = table.header();
        let Source { design, weights, .. } = self.table_source()?;
        let weights = weights.as_deref().filter(|name| header.has(name));
        let outcomes = header.find_all(design.response.columns().into_iter().chain(weights))?;
        let mut lane = Lane::new(self, &mut table, &outcomes)?;
        lane.frame = lane.frame.with_response(&header, &design.response, weights)?;
        let mut lanes = vec![(lane, Squares::default()); threads.count()];
        table.deal(usize::MAX, &mut lanes, threads, |(lane, squares), block| {
            lane.predict(block, |batch, predictions| {
                let (responses, weights) = (batch.evaluate(&design.response)?, batch.weights());
                for (row, (&y, prediction)) in responses.iter().zip(predictions).enumerate() {
                    let weight = weights.map_or(1.0, |weights| weights[row]);
                    let residual = weight * (y - prediction).powi(2);
                    *squares = squares.merge(Squares { weight, mean: y, centred: 0.0, residual });
                }
                Ok(())
            })
        })?;
        let parts = lanes.into_iter().map(|(_, squares)| squares).filter(|part| part.weight > 0.0);
        let all = parts.reduce(Squares::merge);
        let all = all.ok_or_else(|| header.error("there are no complete rows to score".into()))?;
        let offset = if design.intercept { 0.0 } else { all.weight * all.mean.powi(2) };
        let total = all.centred + offset;
        Ok(if total > 0.0 { 1.0 - all.residual / total } else { f64::NAN })
    }
}

#[derive(Clone)]
struct Lane<'a> {
    model: &'a Model,
    source: &'a Source,
    frame: Frame,
    layout: Layout,
    curve: Option<Expression>,
}

impl<'a> Lane<'a> {
    /// Also prepares `table` to give what the model needs, and the columns at `also_read`.
    fn new(model: &'a Model, table: &mut Table, also_read: &[usize]) -> Result<Self> {
        let (source, header) = (model.table_source()?, table.header());
        let needed = header.find_all(source.design.variables().flat_map(Variable::columns))?;
        table.select([&needed, also_read].concat())?;
        table.declare_missing(&source.missing);
        let frame = Frame::new(&header, &source.design, Dictionary::all_closed(&source.levels))?;
        let layout = Layout::fixed(&source.design, &source.predictors, &frame);
        let curve = model.curve.as_ref().and_then(|curve| curve.compile(&source.design));
        Ok(Self { model, source, frame, layout, curve })
    }

    fn all(&mut self, block: &Block) -> Result<Vec<f64>> {
        let mut all = vec![f64::NAN; block.rows()];
        self.predict(block, |batch, predictions| {
            batch.rows().iter().zip(predictions).for_each(|(&row, y)| all[row] = y);
            Ok(())
        })?;
        Ok(all)
    }

    fn ends(
        &mut self,
        block: &Block,
        band: &Band<'_>,
        threads: Threads<'_>,
    ) -> Result<Vec<[f64; 2]>> {
        let (mut all, design) = (vec![[f64::NAN; 2]; block.rows()], &self.source.design);
        for batch in self.frame.read(block, self.layout.width(design))? {
            let found = self.layout.with_matrix(design, &batch, |x| band.at(x, threads))?;
            batch.rows().iter().zip(found).for_each(|(&row, ends)| all[row] = ends);
        }
        Ok(all)
    }

    fn predict(
        &mut self,
        block: &Block,
        mut each: impl FnMut(&Batch<'_>, Vec<f64>) -> Result<()>,
    ) -> Result<()> {
        let (design, fit) = (&self.source.design, &self.model.fit);
        for batch in self.frame.read(block, self.layout.width(design))? {
            let Some(curve) = &self.curve else {
                each(&batch, self.layout.predict(fit, design, &batch)?)?;
                continue;
            };
            let inputs = crate::curve::inputs(design).map(|input| batch.evaluate(input));
            let inputs: Vec<_> = inputs.collect::<Result<_>>()?;
            let columns = Vec::from_iter(inputs.iter().map(|input| &input[..]));
            let values = curve.values(&columns, batch.rows().len(), &fit.coef)?;
            if let Some(index) = values.iter().position(|value| !value.is_finite()) {
                let problem = "the curve is not a finite number here".into();
                return Err(block.row_error(batch.rows()[index], problem));
            }
            each(&batch, values)?;
        }
        Ok(())
    }
}

/// Weighted sums of squares: of the response about its mean, and of the residuals.
#[derive(Clone, Copy, Default)]
struct Squares {
    weight: f64,
    mean: f64,
    centred: f64,
    residual: f64,
}

impl Squares {
    fn merge(self, other: Self) -> Self {
        let weight = self.weight + other.weight;
        let (shift, share) = (other.mean - self.mean, other.weight / weight);
        Self {
            weight,
            mean: self.mean + shift * share,
            centred: self.centred + other.centred + self.weight * share * shift * shift,
            residual: self.residual + other.residual,
        }
    }
}
