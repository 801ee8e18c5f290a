//! Files as text.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, ErrorKind, Result};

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
