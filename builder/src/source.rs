//! A source tree, as it is on every machine. The build script uses this file too.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

/// The Rust files under `directory`, by their relative path, with `/` in paths and `\n` in text.
pub fn files(directory: &Path) -> io::Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(directory)? {
        let (path, name) =
            entry.map(|entry| (entry.path(), entry.file_name().to_string_lossy().into_owned()))?;
        if path.is_dir() {
            found.extend(files(&path)?.into_iter().map(|(inner, text)| (format!("{name}/{inner}"), text)));
        } else if name.ends_with(".rs") {
            found.insert(name, fs::read_to_string(path)?.replace("\r\n", "\n"));
        }
    }
    Ok(found)
}
