//! A digest among the inputs of a table.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use perpend::Threads;

use super::{SavedDigest, read};
use crate::error::option;
use crate::table::{Header, Origin, Reader, Undecoded};
use crate::{Error, Place, Result, Table};

/// It has no rows to give, so only what asks for its digest can use it.
pub struct DigestReader {
    header: Arc<Header>,
    digest: SavedDigest,
}

impl DigestReader {
    pub const NO_ROWS: &str = "this is a digest, and holds no rows. It serves fits that need no \
                               held-out rows, folds or batches, and must come before any table";

    pub fn new(path: &Path, bytes: impl Read) -> Result<Self> {
        let header = Arc::new(Header::new(Origin::new(path, Place::Row), Vec::new()));
        Ok(Self { header, digest: read(path, bytes)? })
    }
}

impl Reader for DigestReader {
    fn header(&self) -> Arc<Header> {
        Arc::clone(&self.header)
    }

    fn read(&mut self) -> Result<Option<Undecoded>> {
        Err(self.header.error(Self::NO_ROWS.into()))
    }

    fn is_finished(&self) -> bool {
        false
    }

    fn digest(&mut self) -> Option<&mut SavedDigest> {
        Some(&mut self.digest)
    }
}

impl Table {
    /// If the first input is a digest, merges all the others into it. Without `weights`, those of
    /// the digest hold.
    pub(crate) fn merge_digests(
        &mut self,
        formula: &str,
        weights: Option<&str>,
        threads: Threads<'_>,
    ) -> Result<Option<&SavedDigest>> {
        let header = self.header();
        let Some(mut merged) = self.digest().cloned() else { return Ok(None) };
        let Some(made_for) = merged.provenance.clone() else {
            return Err(
                header.error("this is a digest of arrays, which no formula describes".into())
            );
        };
        let weights = weights.or(made_for.weights.as_deref());
        made_for
            .check(formula, weights)
            .map_err(|why| header.error(format!("this digest has {why}")))?;

        let given = self.missing().to_vec();
        self.declare_missing(&made_for.missing);
        let mut last_digest = None;
        while let Some(mut rest) = last_digest.as_mut().unwrap_or(&mut *self).rest()? {
            threads.check()?;
            let (header, found) = (rest.header(), rest.digest().cloned());
            let (other, next) = match found {
                Some(digest) => (digest, Some(rest)),
                None => (SavedDigest::of_table(formula, weights, rest, threads)?, None),
            };
            merged.merge(&other, threads).map_err(|error| match error {
                Error::Model(problem) => header.error(problem),
                other => other,
            })?;
            last_digest = next;
        }
        let missing = merged.provenance.as_ref().map_or(&[][..], |all| &all.missing);
        if let Some(late) = given.iter().find(|spelling| !missing.contains(spelling)) {
            let option = option("missing");
            let problem =
                format!("{option} {late} comes too late: this digest was made without it");
            return Err(header.error(problem));
        }
        self.declare_missing(missing);
        Ok(self.digest().map(|first| {
            *first = merged;
            &*first
        }))
    }
}
