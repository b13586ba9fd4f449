//! The names that the columns of a matrix may come with, as those of a data frame do.

use crate::{Error, IndexSet, Result};

/// Whether they can name coefficients: they all differ, also from the intercept.
pub fn are_usable(names: &[String]) -> bool {
    let distinct = IndexSet::from_iter(names.iter().map(String::as_str).chain(["Intercept"]));
    distinct.len() > names.len()
}

/// Where each of the `wanted` columns is among those `given`.
pub fn positions(wanted: &[String], given: &[String]) -> Result<Vec<usize>> {
    let mut places = crate::IndexMap::default();
    for (position, name) in given.iter().enumerate() {
        places.entry(name).and_modify(|once| *once = None).or_insert(Some(position));
    }
    let find = |name: &String| match places.get(name) {
        Some(&Some(position)) => Ok(position),
        Some(None) => Err(Error::Model(format!("two columns are named `{name}`"))),
        None => Err(Error::Model(format!(
            "there is no column `{name}`, which earlier rows had; columns that have names are \
             matched by them"
        ))),
    };
    wanted.iter().map(find).collect()
}
