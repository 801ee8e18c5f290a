//! What a run returns.

use serde::{Serialize, Serializer};

use crate::value::digest::Hasher;
use crate::{Digest, Program, Value};

/// The values of a program's outputs, in their order. With serde, an object from name to value.
#[derive(Clone)]
pub struct Outputs {
    program: Program,
    values: Vec<Value>,
}

impl Outputs {
    pub(crate) fn new(program: &Program, mut values: Vec<Value>) -> Self {
        program.declare_outputs(&mut values);
        Self { program: program.clone(), values }
    }

    /// The output of that name. Indexing does the same, and panics if there is none.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(output, _)| *output == name).map(|(_, value)| value)
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Value)> {
        self.program.outputs().map(|(name, _)| name).zip(&self.values)
    }

    /// A hash of all names, types and bits, whatever the order of the outputs.
    pub fn digest(&self) -> Digest {
        let mut outputs: Vec<_> = self.iter().collect();
        outputs.sort_unstable_by_key(|&(name, _)| name);
        let mut hasher = Hasher::new("mathblocks outputs 1");
        for (name, value) in outputs {
            hasher.bytes(name).value(value);
        }
        hasher.finish()
    }
}

impl std::ops::Index<&str> for Outputs {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.get(name).unwrap_or_else(|| panic!("the program has no output `{name}`"))
    }
}

impl PartialEq for Outputs {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl std::fmt::Debug for Outputs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Outputs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
