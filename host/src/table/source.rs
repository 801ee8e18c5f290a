//! What the text after `--input NAME=` refers to.

use std::path::{Path, PathBuf};

use super::csv::truth;
use super::{folder, refuse};
use crate::{Kind, Result};

pub enum Source<'a> {
    Number(f64),
    Truth(bool),
    /// JSON on the command line.
    Text(&'a str),
    /// A file, and the key of a value in it.
    Json(&'a Path, Option<&'a str>),
    Npy(&'a Path),
    /// A CSV or Parquet file or a folder of those, and its column or columns.
    Columns(&'a Path, Option<&'a str>),
}

/// One input's part of a file with columns.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    pub input: &'a str,
    pub kind: Option<Kind>,
    /// A column's name, or several with commas between.
    pub columns: Option<&'a str>,
}

pub fn is_parquet(path: &Path) -> bool {
    matches!(&*extension(path), "parquet" | "pq" | "parq")
}

/// In lower case, and empty if there is none.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// The file that an input's source names, if any. `-` is standard input.
pub fn file_of(source: &str) -> Option<&Path> {
    match Source::parse(source, Some(Kind::Vector)).ok()? {
        Source::Json(path, _) | Source::Npy(path) | Source::Columns(path, _) => Some(path),
        _ => None,
    }
}

/// All the files that an input's source reads: [`file_of`], or those of a folder.
pub fn files_of(source: &str) -> Vec<PathBuf> {
    match file_of(source) {
        Some(path) if path.is_dir() => folder::files(path).unwrap_or_default(),
        path => Vec::from_iter(path.map(Into::into)),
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
                    _ => "FILE.csv:COLUMN, FILE.csv, FILE.parquet, FILE.npy, a folder or JSON",
                };
                refuse!("expected {expected}, found {text:?}");
            }
        }
        let likely = || splits().find(|(path, _)| path.extension().is_some() || path.as_os_str() == "-");
        let likely = || likely().or_else(|| splits().next_back());
        let (path, part) = existing.or_else(likely).unwrap_or(whole);
        match (extension(path).as_str(), part) {
            _ if path.is_dir() => Ok(Self::Columns(path, part)),
            ("json", _) => Ok(Self::Json(path, part)),
            ("npy", None) => Ok(Self::Npy(path)),
            ("npy", Some(_)) => refuse!("{}: a .npy file has no named columns", path.display()),
            (format @ ("xlsx" | "xls" | "ods" | "feather" | "arrow" | "npz" | "gz" | "zip"), _) => {
                refuse!("{}: .{format} is not read; save the data as CSV, Parquet or .npy", path.display())
            }
            _ => Ok(Self::Columns(path, part)),
        }
    }
}
