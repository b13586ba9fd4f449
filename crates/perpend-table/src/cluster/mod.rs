//! A regression on a table whose partitions are on other machines.
//!
//! One pass gives a survey of each partition, with its digests. Where the model is too wide for
//! those, or a gradient method is named, the workers keep their rows as shards of the design matrix,
//! and answer questions. Moving the bytes, and retrying what fails, is the [`Cluster`]'s business.

mod message;
mod survey;
mod vectors;
mod worker;

use std::mem::take;
use std::path::Path;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field, Schema};
pub use message::merge;
use message::{Census, Dealing, Plan, Request, Response, decode, encode, garbled};
use perpend::backend::{Question, Remote};
use perpend::study::{Folds, Holdout};
use perpend::{Data, Method, Settings, Threads};
use survey::Survey;
use vectors::Vectors;
pub use worker::{Partition, answer};

use crate::rows::{Parts, no_rows};
use crate::table::{Header, Origin};
use crate::{Error, Input, Model, Place, Prepared, ReadOptions, Regression, Result, Table};

/// What messages call the table.
const NAME: &str = "data";

/// Carries requests to every partition, and brings back their responses, each counted once and all
/// joined by [`merge`]. `None` is no response at all.
pub trait Cluster: Send + Sync {
    /// Each [`Partition`] serves the request.
    fn read(&self, request: &[u8]) -> perpend::Result<Option<Vec<u8>>>;

    /// The same, but what they give are shards, which stay where they are.
    fn keep(&self, request: &[u8]) -> perpend::Result<()>;

    /// Each shard gives its [`answer`].
    fn ask(&self, request: &[u8]) -> perpend::Result<Option<Vec<u8>>>;
}

impl Regression {
    /// As [`read`](Self::read), on a cluster. `names` are those of the values in a column of vectors.
    pub fn read_cluster(
        &self,
        cluster: Arc<dyn Cluster>,
        names: &[String],
        needs_rows: bool,
        settings: &Settings<'_>,
    ) -> Result<Prepared<'_>> {
        settings.check()?;
        if self.gpu.is_some() {
            return Err(Error::Model("a cluster works on its CPUs; leave out device".into()));
        }
        if needs_rows {
            let problem = "batches need the rows on one machine; on a cluster, use a full-batch \
                           method such as \"nesterov\"";
            return Err(Error::Model(problem.into()));
        }
        let header = Header::new(Origin::new(Path::new(NAME), Place::Row), Vec::new());
        let mut plan = self.plan(settings.seed)?;
        let wants_digests = !matches!(settings.method, Method::Gradient(_));
        let survey = settle(&*cluster, &mut plan, wants_digests)?;
        let provenance = survey.provenance.clone();
        let (missing, mut found) = (provenance.missing.clone(), survey.digested(names)?);
        let (rows, digests) = (take(&mut found.rows), take(&mut found.digests));
        let mut parts = Parts { rows, digests, passes: None, elsewhere: None };
        if parts.digests.is_empty() {
            cluster.keep(&encode(&Request::Shards(plan, provenance.into()))?)?;
            parts.elsewhere =
                Some(Box::new(move |is_taken| remote(Arc::clone(&cluster), is_taken)));
        }
        self.prepare(found, parts, None, (self.weights.clone(), missing), &header, settings.threads)
    }

    fn plan(&self, seed: u64) -> Result<Plan> {
        let Self { test_size, validation_size, .. } = *self;
        Holdout::new("test_size", test_size, seed)?;
        Holdout::new("validation_size", validation_size, seed)?;
        let folds = self.search.as_ref().map(|search| search.folds);
        folds.map_or(Ok(()), |folds| folds.check(usize::MAX))?;
        let dealing = Dealing {
            test_size,
            validation_size,
            seed,
            folds: folds.map(Folds::count),
            is_ordered: matches!(folds, Some(Folds::Ordered(_))),
            census: Census::new(),
        };
        Ok(Plan {
            formula: self.formula.text.clone(),
            weights: self.weights.clone(),
            groups: self.search.as_ref().and_then(|search| search.groups.clone()),
            empty: Vec::new(),
            texts: Vec::new(),
            dealing: (folds.is_some() || test_size > 0.0 || validation_size > 0.0)
                .then_some(dealing),
        })
    }

    /// Which of a table's columns, by position, the formula needs. `reserved` are weights and groups.
    pub fn columns_among(&self, names: &[String], reserved: &[&str]) -> Result<Vec<usize>> {
        let mut table = without_rows(names)?;
        let design = self.formula.formula.expand(&mut table, reserved, Threads::default())?;
        let mut positions =
            table.header().find_all(design.columns().chain(reserved.iter().copied()))?;
        positions.sort_unstable();
        Ok(positions)
    }
}

impl Model {
    /// Which of a table's columns, by position, a prediction needs.
    pub fn columns_among(&self, names: &[String]) -> Result<Vec<usize>> {
        let used = self.source.iter().flat_map(|source| source.design.inputs());
        without_rows(names)?.header().find_all(used)
    }

    /// A prediction for each of a column of vectors, NaN where a value is missing.
    pub fn predict_vectors(&self, vectors: &ArrayRef) -> Result<Vec<f64>> {
        Vectors::new(vectors)?.predict(&self.fit)
    }
}

fn without_rows(names: &[String]) -> Result<Table> {
    let fields = Vec::from_iter(names.iter().map(|name| Field::new(name, DataType::Float64, true)));
    Table::new(
        [Input::batches(NAME, Schema::new(fields).into(), Vec::new())],
        &ReadOptions::default(),
    )
}

/// Surveys the partitions. Nearly always once is enough, but a partition alone may mistake a column
/// of text, and cannot know that a column is empty everywhere.
fn settle(cluster: &dyn Cluster, plan: &mut Plan, wants_digests: bool) -> Result<Survey> {
    let read = |request| cluster.read(&encode(&request)?)?.map(|it| decode(&it)).transpose();
    let lacking = |dropped: &[_], plan: &Plan| {
        Error::file(Path::new(NAME), no_rows(dropped, plan.weights.as_deref()))
    };
    loop {
        let needs_census = |it: &Dealing| it.is_ordered || plan.groups.is_some();
        if let Some(dealing) = plan.dealing.clone().filter(needs_census) {
            plan.dealing = Some(Dealing { census: Census::new(), ..dealing.clone() });
            if let Some(Response::Census(census)) = read(Request::Census(plan.clone()))? {
                plan.dealing = Some(Dealing { census, ..dealing });
            }
        }
        let Some(Response::Survey(survey)) =
            read(Request::Survey { plan: plan.clone(), wants_digests })?
        else {
            return Err(lacking(&[], plan));
        };
        let (dropped, all) = (&survey.provenance.dropped_by_column, survey.provenance.rows_dropped);
        let empty = Vec::from_iter(dropped.iter().filter(|it| it.1 == all).map(|it| it.0.clone()));
        let is_any_left =
            survey.provenance.design.inputs().any(|name| !empty.iter().any(|it| it == name));
        if survey.is_disputed && plan.texts.len() < survey.texts.len() {
            plan.texts = survey.texts.into_keys().collect();
        } else if survey.total_rows() > 0 && !survey.is_disputed {
            return Ok(*survey);
        } else if plan.empty.is_empty() && !empty.is_empty() && is_any_left {
            plan.empty = empty;
        } else {
            return Err(lacking(dropped, plan));
        }
    }
}

/// The shards of the parts that are taken, as data to fit.
fn remote(cluster: Arc<dyn Cluster>, is_taken: Vec<bool>) -> perpend::Result<Box<dyn Data>> {
    let ask = move |question: &Question| {
        let request = encode(&(&is_taken, question)).map_err(perpend::Error::caller)?;
        match decode(&cluster.ask(&request)?.ok_or(perpend::Error::NoRows)?) {
            Ok(Response::Reply(reply)) => Ok(reply),
            Ok(_) => Err(perpend::Error::caller(garbled("it is no reply"))),
            Err(error) => Err(perpend::Error::caller(error)),
        }
    };
    Ok(Box::new(Remote::new(ask)?))
}
