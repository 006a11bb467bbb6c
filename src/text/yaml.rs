//! YAML that users write, with mistakes reported by file and line.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::failure::{Failure, Result};

fn failure(file: &Path, error: &serde_saphyr::Error) -> Failure {
    // Only the cause: the quoted source around it may hold a credential.
    let cause = error.without_snippet().to_string();
    Failure::config(
        file,
        error.location().map(|location| location.line() as usize),
        cause.lines().next().unwrap_or_default(),
    )
}

pub fn parse<T: DeserializeOwned>(file: &Path, bytes: &[u8]) -> Result<T> {
    serde_saphyr::from_str(&super::decode(bytes)).map_err(|error| failure(file, &error))
}

pub fn parse_all<T: DeserializeOwned>(file: &Path, bytes: &[u8]) -> Result<Vec<T>> {
    serde_saphyr::from_multiple(&super::decode(bytes)).map_err(|error| failure(file, &error))
}
