//! What `fit`, `solve` and `curve` print and save.

use std::path::Path;

use perpend::Settings;
use perpend_report::Report;
use perpend_table::{Model, check_outputs};

use crate::failure::Failure;
use crate::review::Evidence;
use crate::{flags, print};

/// The model is saved even if nobody reads the table, and printed even if it cannot be saved.
pub fn deliver(
    model: &Model,
    evidence: Evidence<'_>,
    saving: &flags::Saving,
    as_json: bool,
) -> Result<(), Failure> {
    let reweighted = saving.review.reweighted(model, evidence)?;
    let model = reweighted.as_ref().unwrap_or(model);
    let saved = saving.output.iter().try_for_each(|output| model.save(output));
    let analysis = saving.review.analyse(model, evidence)?;
    let drawn = saving.review.save(&analysis, evidence.search);
    let mut report = match as_json {
        true => Report { text: String::new(), json: analysis.json() },
        false => Report { text: analysis.summary(), json: ().into() },
    };
    if saving.history {
        report.json["history"] = perpend_report::history(model);
    }
    let printed = print(&report, as_json);
    saved?;
    drawn?;
    Failure::unless_solved([&model.fit]).and(printed)
}

impl flags::Saving {
    /// Catches before the read what would otherwise waste it, or destroy a file.
    pub fn check(&self, inputs: &[&Path]) -> Result<(), Failure> {
        let mut outputs = Vec::from_iter(self.output.as_deref().map(|path| ("model", path)));
        outputs.extend(self.review.outputs()?);
        Ok(check_outputs(inputs, &outputs)?)
    }

    /// The settings, with the iterates kept if any output shows them.
    pub fn adjust<'a>(&self, settings: Settings<'a>) -> Settings<'a> {
        Settings {
            keep_coef: self.keep_coef || self.review.wants_path(settings.method),
            ..settings
        }
    }
}
