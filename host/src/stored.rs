//! Versioned JSON files.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Error, ErrorKind, Result};

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

/// Reads a `thing` of this format, in a version up to the `newest`. The header comes first, so that a newer file is
/// refused for its version and not for what is new in it.
pub fn read<T: DeserializeOwned>(text: &str, thing: &str, format: &str, newest: u32) -> Result<T> {
    let text = text.trim_start_matches('\u{feff}');
    let unreadable = |error| Error::malformed(format!("not a MathBlocks {thing}: {error}"));
    let header: Header = serde_json::from_str(text).map_err(unreadable)?;
    if header.format != format {
        return Err(Error::malformed(format!("the format is {:?}, not {format:?}", header.format)));
    }
    if !(1..=newest).contains(&header.version) {
        let known = if newest == 1 { "version 1".into() } else { format!("versions 1 to {newest}") };
        let message =
            format!("the {thing} has format version {}, and this release reads {known}", header.version);
        return Err(ErrorKind::Unsupported(message).into());
    }
    serde_json::from_str(text).map_err(unreadable)
}
