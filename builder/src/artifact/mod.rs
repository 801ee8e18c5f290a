//! What a CUDA consumer gets: the dispatcher's PTX, its header, and a manifest of contracts.

mod contract;
mod header;

use std::collections::HashSet;

use mathblocks_ops::runtime::{Declaration, MATH_FUNCTIONS, declarations};
use serde_json::json;

pub use contract::{Contract, PerformanceCase, abi_fingerprint, source_fingerprint};

use crate::{Error, Module};

const DISPATCHER: &str = "mathblocks_operation_dispatch";

/// The operations that an artifact holds. The dispatcher treats the others as unknown.
#[derive(Clone, Debug)]
pub struct Selection(Vec<&'static Declaration>);

impl Selection {
    /// The whole catalog.
    pub fn all() -> Self {
        let mut all: Vec<_> = declarations().collect();
        all.sort_unstable_by_key(|operation| operation.id);
        Self(all)
    }

    /// The operations with these identifiers (`vector.sum@1`), names (`vector.sum`) or groups (`vector`).
    ///
    /// # Errors
    /// If one of them selects nothing.
    pub fn only(names: &[&str]) -> Result<Self, Error> {
        let selects = |name: &str, operation: &Declaration| {
            let rest = operation.id.strip_prefix(name.trim_end_matches('.'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '@']))
        };
        let mut all = Self::all().0;
        if let Some(name) = names.iter().find(|name| !all.iter().any(|operation| selects(name, operation))) {
            return Err(Error::UnknownOperation((*name).into()));
        }
        all.retain(|operation| names.iter().any(|name| selects(name, operation)));
        Ok(Self(all))
    }

    /// The dispatcher and the `math` functions, cut from the PTX of [`compile_operations`](crate::compile_operations).
    ///
    /// # Errors
    /// If that PTX lacks one of them.
    pub fn ptx(&self, operations: &str) -> Result<String, Error> {
        let symbol = |operation: &Declaration| {
            format!("mathblocks_operation_{}_{},", operation.family, operation.opcode)
        };
        let kept: HashSet<_> = self.0.iter().map(|operation| symbol(operation)).collect();
        let left_out: HashSet<_> =
            declarations().map(symbol).filter(|symbol| !kept.contains(symbol)).collect();
        // Only a call puts a comma after a function's name.
        let redirect = |word| if left_out.contains(word) { "mathblocks_operation_absent," } else { word };
        let mut redirected = String::with_capacity(operations.len());
        for piece in operations.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end();
            redirected.extend([
                if word.starts_with("mathblocks_") { redirect(word) } else { word },
                &piece[word.len()..],
            ]);
        }
        let math: Vec<_> = MATH_FUNCTIONS.iter().map(|(name, ..)| format!("mathblocks_{name}")).collect();
        Module::parse(&redirected)
            .extract(&math.iter().map(String::as_str).chain([DISPATCHER]).collect::<Vec<_>>())
    }

    /// The CUDA C++ header.
    pub fn header(&self) -> String {
        header::header(&self.0)
    }

    /// The contracts and fingerprints, as JSON.
    pub fn manifest(&self) -> String {
        let manifest = json!({
            "format": "mathblocks-manifest",
            "version": 1,
            "source_fingerprint": source_fingerprint(),
            "abi_fingerprint": abi_fingerprint(),
            "operations": self.0.iter().map(|operation| Contract::of(operation)).collect::<Vec<_>>(),
        });
        format!("{manifest:#}\n")
    }
}
