//! Hashes of values and programs.

use std::fmt;

use crate::{Type, Value};

/// A blake3 hash, the same on every machine. It prints as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

impl Digest {
    /// The hash's bytes.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Feeds parts to a hash so that no two sequences of parts give the same bytes.
#[derive(Clone)]
pub(crate) struct Hasher(blake3::Hasher);

impl Hasher {
    pub fn new(purpose: &str) -> Self {
        Self(blake3::Hasher::new_derive_key(purpose))
    }

    pub fn number(&mut self, number: u64) -> &mut Self {
        self.0.update(&number.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.number(bytes.as_ref().len() as u64).0.update(bytes.as_ref());
        self
    }

    pub fn ty(&mut self, ty: &Type) -> &mut Self {
        self.bytes(ty.kind.name());
        for (numerator, denominator) in ty.unit.exponents() {
            self.number(numerator as u64).number(denominator as u64);
        }
        ty.sizes.iter().fold(self, |hasher, size| hasher.number(size.map_or(u64::MAX, u64::from)))
    }

    /// The type, the validity and the bits. Why a value is invalid is no part of it.
    pub fn value(&mut self, value: &Value) -> &mut Self {
        self.ty(&value.ty()).number(value.is_valid().into()).number(value.lone_bits()).bytes(value.payload())
    }

    pub fn finish(&self) -> Digest {
        Digest(self.0.finalize().into())
    }
}
