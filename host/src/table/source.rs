//! What the text after `--input NAME=` refers to.

use std::path::Path;

use super::csv::truth;
use super::refuse;
use crate::{Kind, Result};

pub enum Source<'a> {
    Number(f64),
    Truth(bool),
    /// JSON on the command line.
    Text(&'a str),
    /// A file, and the key of a value in it.
    Json(&'a Path, Option<&'a str>),
    Npy(&'a Path),
    /// A file, and its column or columns.
    Csv(&'a Path, Option<&'a str>),
}

/// In lower case, and empty if there is none.
fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The file that an input's source names, if any. `-` is standard input.
pub fn file_of(source: &str) -> Option<&Path> {
    match Source::parse(source, Some(Kind::Vector)).ok()? {
        Source::Json(path, _) | Source::Npy(path) | Source::Csv(path, _) => Some(path),
        _ => None,
    }
}

impl<'a> Source<'a> {
    pub fn parse(text: &'a str, kind: Option<Kind>) -> Result<Self> {
        // A path and a column's name may both hold colons.
        let splits =
            || text.match_indices(':').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
        let whole = (Path::new(text), None);
        let existing = std::iter::once(whole).chain(splits()).find(|(path, _)| path.exists());
        let is_lone = kind.is_none_or(|kind| kind.rank() == 0);
        match (text.trim().parse(), truth(text.trim())) {
            (Ok(number), _) if is_lone => return Ok(Self::Number(number)),
            (_, Some(truth)) if is_lone => return Ok(Self::Truth(truth)),
            _ if existing.is_some() => {}
            _ if text.trim_start().starts_with(['[', '{']) => return Ok(Self::Text(text)),
            _ if text.contains(':') || extension(whole.0).starts_with(char::is_alphabetic) || text == "-" => {
            }
            _ => {
                let expected = match kind {
                    Some(Kind::Scalar) => "a number",
                    Some(Kind::Boolean) => "true or false",
                    _ => "FILE.csv:COLUMN, FILE.csv, FILE.npy or JSON",
                };
                refuse!("expected {expected}, found {text:?}");
            }
        }
        let likely = || splits().find(|(path, _)| path.extension().is_some() || path.as_os_str() == "-");
        let (path, part) = existing.or_else(likely).unwrap_or(whole);
        match (extension(path).as_str(), part) {
            ("json", _) => Ok(Self::Json(path, part)),
            ("npy", None) => Ok(Self::Npy(path)),
            ("npy", Some(_)) => refuse!("{}: a .npy file has no named columns", path.display()),
            (format @ ("xlsx" | "xls" | "ods" | "parquet" | "npz" | "gz" | "zip"), _) => {
                refuse!("{}: .{format} is not read; save the data as CSV or .npy", path.display())
            }
            _ => Ok(Self::Csv(path, part)),
        }
    }
}
