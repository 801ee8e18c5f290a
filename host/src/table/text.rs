//! Files as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Catalog, Error, ErrorKind, Limits, Program, Result, TextOptions};

/// A file, or standard input for `-`.
pub(super) fn open(path: &Path) -> io::Result<Box<dyn Read + Send>> {
    Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

pub(super) fn not_utf8(line: u64) -> Error {
    Error::malformed(format_args!("line {line}: this is not UTF-8 text; save the file as UTF-8"))
}

/// The text of a file, or of standard input for `-`, without a byte order mark.
///
/// # Errors
/// If it cannot be read, is not UTF-8, or has more than `limit` bytes. That message names `option`.
pub fn read_text(path: &Path, limit: usize, option: &str) -> Result<String> {
    let too_long = || format!("the file exceeds the limit of {limit} bytes, which `{option}` sets");
    if path != "-" && path.metadata()?.len() > limit as u64 {
        return Err(ErrorKind::TooLarge(too_long()).into());
    }
    let mut bytes = Vec::new();
    open(path)?.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(ErrorKind::TooLarge(too_long()).into());
    }
    let mut text = String::from_utf8(bytes).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        not_utf8(valid.split(|&byte| byte == b'\n').count() as u64)
    })?;
    text.drain(..text.len() - text.trim_start_matches('\u{feff}').len());
    Ok(text)
}

/// Reads a program in the formula language or in JSON, whichever the file holds. `align` is that of [`TextOptions`].
///
/// # Errors
/// If the file cannot be read or holds no program within the limits, or JSON is to be aligned.
pub fn read_program(path: &Path, align: bool, limits: Limits) -> Result<Program> {
    let text = read_text(path, limits.text_bytes, "--max-text-bytes")?;
    let is_json = text.trim_start().starts_with('{');
    match is_json || path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
        true if align => super::refuse!("`--align` is for formulas, and this program is JSON"),
        true => Program::from_json_within(&text, &Catalog::new(), limits),
        false => Program::from_text_with(&text, &TextOptions::default().align(align).limits(limits)),
    }
}
