//! Models as files.

mod curve1;
mod real;
mod version1;

use std::fs;
use std::io::BufReader;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Error, Model, Result, write_atomically};

const LINEAR: &str = "perpend-model";
const CURVE: &str = "perpend-curve";
const VERSION: u64 = 1;

/// What every version of the format starts with.
#[derive(Serialize)]
struct Envelope<T> {
    format: &'static str,
    version: u64,
    #[serde(flatten)]
    model: T,
}

impl Model {
    /// The text of a model file.
    pub fn to_json(&self) -> String {
        match &self.curve {
            Some(curve) => write(CURVE, curve1::Curve::new(curve, self)),
            None => write(LINEAR, version1::Model::from(self)),
        }
    }

    /// Reads the text of a model file of this or any earlier version.
    pub fn from_json(text: &str) -> Result<Self> {
        read(serde_json::from_str(text)).map_err(Error::Model)
    }

    /// Writes a model file. Whatever happens, `path` holds all of the old file or all of the new.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if self.curve.as_ref().is_some_and(|curve| curve.expr.is_none()) {
            let problem = "this curve was fitted to a function; only a formula can be saved";
            return Err(Error::Model(problem.into()));
        }
        write_atomically(path, self.to_json())
    }

    /// Reads a model file of this or any earlier version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = fs::File::open(path).map_err(Error::io(path))?;
        match serde_json::from_reader(BufReader::new(file)) {
            Err(error) if error.is_io() => Err(Error::io(path)(error.into())),
            json => read(json).map_err(|problem| Error::File { path: path.to_owned(), problem }),
        }
    }
}

fn write(format: &'static str, model: impl Serialize) -> String {
    let text = serde_json::to_string_pretty(&Envelope { format, version: VERSION, model });
    text.expect("plain structs always serialise") + "\n"
}

fn read(json: serde_json::Result<Value>) -> Result<Model, String> {
    let json =
        json.map_err(|error| format!("this is no Perpend model, or a damaged one: {error}"))?;
    if json["format"] != LINEAR && json["format"] != CURVE {
        return Err("this is not a Perpend model; `perpend fit -o` writes one".into());
    }
    let model = match json["version"].as_u64() {
        Some(1) if json["format"] == CURVE => curve1::Curve::deserialize(json)
            .map_err(|error| error.to_string())
            .and_then(curve1::Curve::restore),
        Some(1) => version1::Model::deserialize(json)
            .map_err(|error| error.to_string())
            .and_then(version1::Model::restore_linear),
        Some(version) if version > VERSION => {
            return Err(format!(
                "the model has format version {version}, from a newer Perpend; \
                 this one reads up to version {VERSION}, so upgrade it"
            ));
        }
        _ => Err("it has no valid version".into()),
    };
    model.map_err(|problem| format!("the model is damaged: {problem}"))
}
