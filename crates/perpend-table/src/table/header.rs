//! The names of a table's columns.

use std::path::{Path, PathBuf};

use crate::cell;
use crate::error::{Place, abridge, option, suggest};
use crate::grammar::spell;
use crate::{Error, IndexMap, IndexSet, Result};

pub const MOST_COLUMNS: usize = 1_000_000;

/// How messages name a file and the rows in it.
#[derive(Clone)]
pub struct Origin {
    pub path: PathBuf,
    pub place: fn(usize) -> Place,
}

impl Origin {
    pub fn new(path: &Path, place: fn(usize) -> Place) -> Self {
        Self { path: path.to_owned(), place }
    }

    pub fn error(&self, line: usize, problem: impl Into<String>) -> Error {
        Error::Row { path: self.path.clone(), place: (self.place)(line), problem: problem.into() }
    }
}

/// What a format with types says about a column, beyond what its cells show.
#[derive(Clone)]
pub enum Typed {
    Category,
    /// With the name of its type.
    Unusable(String),
}

/// `None` for a name that several columns share.
type Positions = IndexMap<String, Option<usize>>;

pub struct Header {
    pub origin: Origin,
    /// Empty for a column that has none.
    pub names: Vec<String>,
    /// By position.
    pub types: IndexMap<usize, Typed>,
    /// The texts of other lines that might have been the header, by [`fold`], with their lines.
    pub passed_over: IndexMap<String, usize>,
    positions: Positions,
    folded: Positions,
}

impl Header {
    pub fn new(origin: Origin, names: Vec<String>) -> Self {
        let (positions, folded) = (positions(&names, str::to_owned), positions(&names, fold));
        let (types, passed_over) = Default::default();
        Self { origin, names, types, passed_over, positions, folded }
    }

    /// The distinct names, in order.
    pub fn named(&self) -> impl Iterator<Item = &str> {
        self.positions.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.resolve(name).is_ok()
    }

    /// `name` as the header spells it. Case and spacing count only where they tell columns apart.
    pub fn resolve(&self, name: &str) -> Result<&str> {
        if let Some((exact, _)) = self.positions.get_key_value(name) {
            return Ok(exact);
        }
        match self.folded.get(&fold(name)) {
            Some(&Some(position)) => Ok(&self.names[position]),
            _ => {
                let problem =
                    format!("no column is named `{}`{}", abridge(name), self.advice(name));
                Err(self.error(problem))
            }
        }
    }

    /// The position of the one column called `name`, whose cells can be read.
    pub fn find(&self, name: &str) -> Result<usize> {
        let Some(position) = self.positions[self.resolve(name)?] else {
            let problem = format!("several columns are named `{}`; rename one", abridge(name));
            return Err(self.error(problem));
        };
        self.check_usable(position).map(|()| position)
    }

    pub fn find_all<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Result<Vec<usize>> {
        let distinct: Result<IndexSet<_>> = names.into_iter().map(|name| self.find(name)).collect();
        Ok(distinct?.into_iter().collect())
    }

    pub fn check_usable(&self, position: usize) -> Result<()> {
        let Some(Typed::Unusable(kind)) = self.types.get(&position) else { return Ok(()) };
        let name = &self.names[position];
        Err(self.error(format!(
            "`{name}` has the type {}, which is neither number nor text; leave it out with \"- {}\"",
            abridge(kind),
            spell(name)
        )))
    }

    /// For each column of `first`, its position here. Both must name the same columns.
    pub fn align(&self, first: &Self) -> Result<Vec<usize>> {
        if self.names == first.names {
            return Ok((0..self.names.len()).collect());
        }
        let path = first.origin.path.display();
        let differs = |name: &str, how: &str| {
            let problem = format!("the column `{}` is {how} in {path}", abridge(name));
            self.error(problem + "; the files of one table must have the same columns")
        };
        if let Some(name) = first.named().find(|name| !self.has(name)) {
            return Err(differs(name, "not here, but is"));
        }
        if let Some(name) = self.named().find(|name| !first.has(name)) {
            return Err(differs(name, "here, but not"));
        }
        // A column without a name is never asked for, so any position serves.
        let position = |name: &String| match self.resolve(name) {
            Ok(own) => self.positions[own].map_or_else(|| self.find(own), Ok),
            Err(_) => Ok(0),
        };
        first.names.iter().map(position).collect()
    }

    pub fn error(&self, problem: String) -> Error {
        Error::file(&self.origin.path, problem)
    }

    /// The likeliest reason why `name` is absent.
    fn advice(&self, name: &str) -> String {
        let is_made_up = |(position, name): (usize, &String)| *name == made_up_name(position);
        let nearest = suggest(name, self.named());
        if let Some(&line) = self.passed_over.get(&fold(name)) {
            let (place, option) = ((self.origin.place)(line), option("header_row"));
            format!("; if {place} names the columns, set {option} to {line}")
        } else if self.names.iter().enumerate().all(is_made_up) {
            format!("; no header row was found, so the columns are V1 to V{}", self.names.len())
        } else if name == made_up_name(0) || self.named().any(cell::is_numeric) {
            format!("{nearest}. If the file has no header row, set {}", option("no_header"))
        } else if self.positions.len() == 1 {
            format!("{nearest}. If the file has more than one column, set {}", option("separator"))
        } else {
            nearest
        }
    }
}

/// The name of a column in a file without a header, as in R.
pub fn made_up_name(position: usize) -> String {
    format!("V{}", position + 1)
}

/// A name without its case and spacing, or the sign of a comment before it.
pub fn fold(name: &str) -> String {
    let name = name.strip_prefix("# ").unwrap_or(name);
    cell::tidy(name.into()).split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase()
}

/// A column's name, or nothing if it is one that pandas gives to row labels.
pub fn column_name(text: &str) -> String {
    let name = cell::tidy(text.into());
    let is_index = name == "Unnamed: 0" || name.starts_with("__index_level_");
    if is_index { String::new() } else { name.into_owned() }
}

fn positions(names: &[String], key: fn(&str) -> String) -> Positions {
    let mut positions = Positions::default();
    for (position, name) in names.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
        positions.entry(key(name)).and_modify(|found| *found = None).or_insert(Some(position));
    }
    positions
}
