//! Fingerprints of named parts. The build script uses this file too.

/// The blake3 hash of `parts`, each a name and a text, in hexadecimal.
pub fn fingerprint<'a>(purpose: &str, parts: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    let mut hasher = blake3::Hasher::new_derive_key(purpose);
    for text in parts.into_iter().flat_map(|(name, text)| [name, text]) {
        hasher.update(&(text.len() as u64).to_le_bytes()).update(text.as_bytes());
    }
    hasher.finalize().to_string()
}
