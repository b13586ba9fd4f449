//! Intervals around predictions.

use std::str::FromStr;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par};

use super::Level;
use super::block::{blocks, load};
use super::covariance::Covariance;
use crate::linalg::Real;
use crate::{AnyMatrix, Error, Fit, Result, Threads};

/// What an interval is to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The mean of y at the row.
    Confidence,
    /// A new y there, of weight 1.
    Prediction,
}

impl FromStr for Reach {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "confidence" => Ok(Self::Confidence),
            "prediction" => Ok(Self::Prediction),
            _ => Err(Error::setting("interval", format!("{name:?}"), "confidence or prediction")),
        }
    }
}

/// Classical intervals at any rows. Under inequalities they are those of the fit without them.
#[derive(Clone, Debug)]
pub struct Band<'a> {
    fit: &'a Fit,
    covariance: Covariance,
    reach: Reach,
    /// The residual deviation times Student's quantile.
    scale: f64,
}

impl Fit {
    /// Fails where the fit has no intervals.
    pub fn band(&self, reach: Reach, level: Level, threads: Threads<'_>) -> Result<Band<'_>> {
        let refusal = |why| Error::Unsupported(format!("this fit has no {why}"));
        let covariance = match self.remembered_covariance(threads)? {
            Ok((covariance, _)) if covariance.is_identified() => covariance,
            Ok(_) => return Err(refusal("intervals: its columns depend on each other".into())),
            Err(super::Withheld::NeedsRows) => {
                return Err(refusal("moments for intervals: fit it exactly, to a digest".into()));
            }
            Err(reason) => return Err(refusal(format!("intervals: {reason}"))),
        };
        let freedom = self.rows.saturating_sub(covariance.parameters);
        let variance = (self.outcomes[0].rss - covariance.gain()).max(0.0) / freedom as f64;
        Ok(Band { fit: self, covariance, reach, scale: level.student(freedom) * variance.sqrt() })
    }
}

impl Band<'_> {
    /// The lower and the upper end at each row.
    pub fn at<'x>(
        &self,
        x: impl Into<AnyMatrix<'x>>,
        threads: Threads<'_>,
    ) -> Result<Vec<[f64; 2]>> {
        let (x, Covariance { centre, step, .. }) = (x.into(), &self.covariance);
        let (predictions, root) = (self.fit.predict(x)?, self.covariance.centred_root());
        let mut ends = Vec::with_capacity(predictions.len());
        let (mut block, mut whitened) = (Mat::new(), Mat::new());
        for rows in blocks(0..predictions.len(), centre.len()) {
            threads.check()?;
            load(x, rows.clone(), centre, &mut block);
            whitened.resize_with(root.ncols(), rows.len(), |_, _| 0.0);
            matmul(
                &mut whitened,
                Accum::Replace,
                root.transpose(),
                block.transpose(),
                1.0,
                Par::Seq,
            );
            for (k, row) in rows.enumerate() {
                let z = whitened.col_as_slice(k);
                let noise = match self.reach {
                    Reach::Confidence => 0.0,
                    Reach::Prediction => self.fit.record.variance_at(x, row),
                };
                let middle = predictions[row] + f64::dot(z, step);
                let half = self.scale * (f64::dot(z, z) + noise).sqrt();
                ends.push([middle - half, middle + half]);
            }
        }
        Ok(ends)
    }
}

impl Covariance {
    /// F for rows that are measured from the centre, and end in a 1.
    pub fn centred_root(&self) -> Mat<f64> {
        let mut root = self.root.clone();
        root.row_mut(self.centre.len()).copy_from(faer::RowRef::from_slice(&self.level));
        root
    }
}
