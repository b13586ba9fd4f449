//! What the driver and the workers say to each other. None of it is stored.

use std::collections::BTreeMap;

use perpend::Threads;
use perpend::backend::{Question, Reply};
use perpend::study::{Folds, Holdout};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::survey::Survey;
use crate::rows::Dealer;
use crate::stored::Provenance;
use crate::{Error, IndexSet, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How every partition is to be read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub formula: String,
    pub weights: Option<String>,
    pub groups: Option<String>,
    /// Columns with no value in any partition, which are no part of `.`.
    pub empty: Vec<String>,
    /// Bare columns that some partition found to hold text.
    pub texts: Vec<String>,
    /// `None` if all rows go to one fit.
    pub dealing: Option<Dealing>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dealing {
    pub test_size: f64,
    pub validation_size: f64,
    pub seed: u64,
    pub folds: Option<usize>,
    pub is_ordered: bool,
    /// Grouped and ordered folds need to know what the other partitions hold.
    pub census: Census,
}

/// For each partition, its number of rows to fit, and their groups as they first appear.
pub type Census = BTreeMap<usize, (usize, Vec<String>)>;

/// A question for the partitions themselves.
#[derive(Serialize, Deserialize)]
pub enum Request {
    Census(Plan),
    Survey {
        plan: Plan,
        wants_digests: bool,
    },
    /// For shards of the design matrix, which the workers keep.
    Shards(Plan, Box<Provenance>),
}

/// A question for the shards of these parts.
pub type Inquiry = (Vec<bool>, Question);

#[derive(Serialize, Deserialize)]
pub enum Response {
    Census(Census),
    Survey(Box<Survey>),
    Reply(Reply),
}

impl Plan {
    /// The columns that `.` does not stand for.
    pub fn reserved(&self) -> Vec<&str> {
        self.weights.iter().chain(&self.groups).chain(&self.empty).map(String::as_str).collect()
    }

    /// Partition 0 draws the lots of a single machine, and each other its own.
    pub fn dealer(&self, partition: usize, groups: Option<usize>) -> Result<Option<Dealer>> {
        let Some(Dealing { test_size, validation_size, seed, folds, is_ordered, census }) =
            &self.dealing
        else {
            return Ok(None);
        };
        let own = seed ^ (partition as u64).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        let holdouts = [
            Holdout::new("test_size", *test_size, own)?,
            Holdout::new("validation_size", *validation_size, !own)?,
        ];
        let (kind, seed): (fn(usize) -> Folds, _) = match (groups, is_ordered) {
            (Some(_), _) => (Folds::Grouped, *seed),
            (None, true) => (Folds::Ordered, *seed),
            (None, false) => (Folds::Shuffled, own),
        };
        let rows = census.values().map(|it| it.0).sum();
        let mut dealer = Dealer::new(holdouts, folds.map(|it| (kind(it), rows, groups)), seed);
        dealer.dealt = census.range(..partition).map(|(_, it)| it.0).sum();
        dealer.groups = IndexSet::from_iter(census.values().flat_map(|it| it.1.iter().cloned()));
        Ok(Some(dealer))
    }
}

/// The response of the rows behind two others.
pub fn merge(a: &[u8], b: &[u8], threads: Threads<'_>) -> Result<Vec<u8>> {
    encode(&match (decode(a)?, decode(b)?) {
        (Response::Census(a), Response::Census(b)) => {
            Response::Census(a.into_iter().chain(b).collect())
        }
        (Response::Survey(a), Response::Survey(b)) => {
            Response::Survey(a.merged(*b, threads)?.into())
        }
        (Response::Reply(a), Response::Reply(b)) => Response::Reply(a.merged(b)?),
        _ => return Err(garbled("two responses differ in kind")),
    })
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = format!("{VERSION}\n").into_bytes();
    rmp_serde::encode::write(&mut bytes, message).map_err(garbled).map(|()| bytes)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let mut lines = bytes.splitn(2, |&byte| byte == b'\n');
    let version = String::from_utf8_lossy(lines.next().unwrap_or_default());
    if version != VERSION {
        return Err(Error::Model(format!(
            "the cluster runs Perpend {version} and {VERSION}; install one version on all of it"
        )));
    }
    rmp_serde::from_slice(lines.next().unwrap_or_default()).map_err(garbled)
}

pub fn garbled(cause: impl std::fmt::Display) -> Error {
    Error::Model(format!("a message in the cluster is garbled: {cause}"))
}
