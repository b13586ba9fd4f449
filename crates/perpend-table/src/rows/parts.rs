//! A table after its first read: the data of any of its parts, in the form that suits the method.

use std::sync::Arc;

use perpend::{Data, Digest, Threads};

use super::Passes;

pub struct Parts {
    /// The rows of each part.
    pub rows: Vec<usize>,
    /// One for each part, or none if the model is too wide for them.
    pub digests: Vec<Digest>,
    /// Present where digests are absent, or the method takes batches.
    pub passes: Option<Arc<Passes>>,
    /// Takes their place where the rows are on other machines.
    pub elsewhere: Option<Box<Select>>,
}

type Select = dyn Fn(Vec<bool>) -> perpend::Result<Box<dyn Data>>;

impl Parts {
    /// The parts taken, as rows to fit.
    pub fn to_fit(
        &self,
        is_taken: &dyn Fn(usize) -> bool,
        threads: Threads<'_>,
    ) -> perpend::Result<Box<dyn Data>> {
        if let Some(select) = &self.elsewhere {
            return select((0..self.rows.len()).map(is_taken).collect());
        }
        let digest = self.digest(is_taken, threads)?;
        let Some(passes) = &self.passes else {
            return Ok(Box::new(digest.ok_or(perpend::Error::NoRows)?));
        };
        let is_taken = Vec::from_iter((0..self.rows.len()).map(is_taken));
        let rows = self.rows.iter().zip(&is_taken).filter(|it| *it.1).map(|it| it.0).sum();
        passes.select(is_taken, rows, digest, threads)
    }

    /// One part, as rows to assess a fit on.
    pub fn to_assess(&self, part: usize, threads: Threads<'_>) -> perpend::Result<Box<dyn Data>> {
        match self.digests.get(part) {
            Some(digest) => Ok(Box::new(digest.clone())),
            None => self.to_fit(&|other| other == part, threads),
        }
    }

    fn digest(
        &self,
        is_taken: &dyn Fn(usize) -> bool,
        threads: Threads<'_>,
    ) -> perpend::Result<Option<Digest>> {
        let mut taken = self.digests.iter().enumerate().filter(|it| is_taken(it.0)).map(|it| it.1);
        let Some(mut all) = taken.next().cloned() else { return Ok(None) };
        taken.try_for_each(|part| all.merge(part, threads)).map(|()| Some(all))
    }
}
