//! Contracts, and the fingerprints that consumers pin.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use mathblocks_ops::runtime::{CODEC_SCHEMA, Declaration, Form, Parameter};
use serde::Serialize;

use super::{Selection, header};
use crate::hash::fingerprint;

/// What an operation promises.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Contract {
    /// `name@version`.
    pub id: &'static str,
    /// The number after the `@`.
    pub version: u32,
    /// The first of the two numbers that select it in the dispatcher.
    pub family: i32,
    /// The second.
    pub opcode: i32,
    /// How many operands it takes.
    pub arity: usize,
    /// Its rules for kinds, units, shapes and capacity.
    pub signature: String,
    /// What it computes.
    pub definition: &'static str,
    /// The data without a result, beyond an invalid operand and an overflow.
    pub invalid: &'static str,
    /// How it executes: `elementwise`, `reduction` or `general`.
    pub form: &'static str,
    /// The part that runs on one thread, if one that grows with the operands does.
    pub sequential: Option<&'static str>,
    /// `exact`, `rounded` or `stable`.
    pub accuracy: String,
    /// How its time grows.
    pub cost: &'static str,
    /// Each is `operands => result` in JSON, where `~` allows 1e-13 of the result's largest number.
    pub regression_cases: &'static [&'static str],
    /// Its contract shape.
    pub performance_case: PerformanceCase,
    /// A hash of all the above and of the source.
    pub fingerprint: String,
}

/// Small operands on which an operation must be quick.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PerformanceCase {
    /// Those of the first regression case.
    pub operands: &'static str,
    /// How many warm runs to time.
    pub iterations: u32,
    /// The most that one may take.
    pub latency_limit_microseconds: u32,
}

/// A parameter as `vector[n]<U>`.
fn notation(Parameter { kind, sizes, unit, .. }: &Parameter) -> String {
    let sizes = sizes.join(", ").replace("..=", "at most ").split_whitespace().collect::<Vec<_>>().join(" ");
    let sizes = if sizes.is_empty() { sizes } else { format!("[{sizes}]") };
    if unit.is_empty() {
        format!("{kind}{sizes}")
    } else {
        format!("{kind}{sizes}<{}>", unit.replace(' ', ""))
    }
}

impl Contract {
    #[doc(hidden)]
    pub fn signature_of(operation: &Declaration) -> String {
        let operands: Vec<_> =
            operation.operands.iter().map(|p| format!("{}: {}", p.name, notation(p))).collect();
        format!("{}({}) -> {}", operation.id, operands.join(", "), notation(&operation.result))
    }

    #[doc(hidden)]
    pub fn of(operation: &Declaration) -> Self {
        let mut contract = Self {
            id: operation.id,
            version: operation.id.rsplit('@').next().and_then(|version| version.parse().ok()).unwrap_or(0),
            family: operation.family,
            opcode: operation.opcode,
            arity: operation.operands.len(),
            signature: Self::signature_of(operation),
            definition: operation.doc.trim(),
            invalid: operation.invalid,
            form: match operation.form {
                Form::Elementwise(_) => "elementwise",
                Form::Reduction(_) => "reduction",
                Form::General => "general",
            },
            sequential: operation.sequential,
            accuracy: format!("{:?}", operation.accuracy).to_lowercase(),
            cost: operation.cost,
            regression_cases: operation.cases,
            performance_case: PerformanceCase {
                operands: operation.cases[0].split(" => ").next().unwrap_or_default(),
                iterations: 1000,
                latency_limit_microseconds: 1000,
            },
            fingerprint: String::new(),
        };
        contract.fingerprint = contract.hash(source_fingerprint());
        contract
    }

    fn hash(&self, source: &str) -> String {
        let fields = serde_json::to_string(&Self { fingerprint: String::new(), ..self.clone() });
        let parts =
            [("contract".into(), fields.expect("all keys are strings")), ("source".into(), source.into())];
        fingerprint("mathblocks operation 1", &BTreeMap::from(parts))
    }
}

/// A hash of the source of all operations and of the dispatcher.
pub fn source_fingerprint() -> &'static str {
    env!("MATHBLOCKS_SOURCE_FINGERPRINT")
}

fn abi_ingredients() -> BTreeMap<String, String> {
    let entry = |operation: &&Declaration| {
        format!(
            "{} {} {} {}\n",
            operation.id,
            operation.family,
            operation.opcode,
            Contract::of(operation).fingerprint
        )
    };
    let table: String = Selection::all().0.iter().map(entry).collect();
    let ingredients = [
        ("dispatcher", header::DISPATCHER),
        ("slot", header::SLOT),
        ("edge", header::EDGE),
        ("run", header::RUN),
        ("codec schema", CODEC_SCHEMA),
        ("codec", env!("MATHBLOCKS_CODEC_FINGERPRINT")),
        ("source", source_fingerprint()),
        ("operations", &table),
    ];
    ingredients.into_iter().map(|(name, text)| (name.into(), text.into())).collect()
}

fn hash_abi(ingredients: &BTreeMap<String, String>) -> String {
    fingerprint("mathblocks abi 1", ingredients)
}

/// A hash of the dispatcher's signature, the layouts, the codec, the source, and the whole catalog's table.
pub fn abi_fingerprint() -> &'static str {
    static FINGERPRINT: LazyLock<String> = LazyLock::new(|| hash_abi(&abi_ingredients()));
    &FINGERPRINT
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ingredient_moves_an_operations_fingerprint() {
        let original = Contract::of(Selection::only(&["scalar.divide"]).unwrap().0[0]);
        let changes: [fn(&mut Contract); 14] = [
            |c| c.id = "scalar.other@1",
            |c| c.version += 1,
            |c| c.family += 1,
            |c| c.opcode += 1,
            |c| c.arity += 1,
            |c| c.signature.push('V'),
            |c| c.invalid = "",
            |c| c.form = "general",
            |c| c.sequential = Some("all"),
            |c| c.accuracy = "stable".into(),
            |c| c.regression_cases = &c.regression_cases[..2],
            |c| c.performance_case.operands = "1, 2",
            |c| c.performance_case.iterations += 1,
            |c| c.performance_case.latency_limit_microseconds -= 1,
        ];
        assert_eq!(original.hash(source_fingerprint()), original.fingerprint);
        assert_ne!(original.hash("other source"), original.fingerprint);
        for change in changes {
            let mut changed = original.clone();
            change(&mut changed);
            assert_ne!(changed.hash(source_fingerprint()), original.fingerprint, "{changed:?}");
        }
    }

    #[test]
    fn each_ingredient_moves_the_abi_fingerprint() {
        assert_eq!(hash_abi(&abi_ingredients()), abi_fingerprint());
        for name in ["dispatcher", "slot", "edge", "run", "codec schema", "codec", "source", "operations"] {
            let mut changed = abi_ingredients();
            changed.get_mut(name).expect(name).push(' ');
            assert_ne!(hash_abi(&changed), abi_fingerprint(), "{name}");
        }
    }

    #[test]
    fn the_source_fingerprint_follows_the_text_and_not_the_place() {
        let hash =
            |tree: &std::path::Path| fingerprint("mathblocks source 1", &crate::source::files(tree).unwrap());
        let copy = tempfile::tempdir().unwrap();
        crate::compiler::files::copy_operations(crate::operations_source(), copy.path()).unwrap();
        let tree = copy.path().join("src");
        let dispatcher = copy.path().join("src/consumer.rs");
        let text = std::fs::read_to_string(&dispatcher).unwrap();
        std::fs::write(&dispatcher, text.replace('\n', "\r\n")).unwrap();
        assert_eq!(hash(&tree), source_fingerprint());
        std::fs::write(&dispatcher, text + "\n").unwrap();
        assert_ne!(hash(&tree), source_fingerprint());
    }
}
