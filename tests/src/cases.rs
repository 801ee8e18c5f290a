//! The regression cases in the declarations: `operand, operand => result`.
//!
//! Each side is the JSON `value` of the declared kind; a graph is `[vertices, edges]`. The result
//! must have the same bits, or be `invalid`, or follow a `~` and agree to 1e-13 of its largest number.

use mathblocks::{Kind, Value};
use mathblocks_ops::runtime::Declaration;
use serde_json::{Value as Json, json};

const TOLERANCE: f64 = 1e-13;

/// A parsed case.
pub struct Case {
    /// Its text.
    pub text: &'static str,
    /// Its operands.
    pub operands: Vec<Value>,
    expected: Value,
    approximate: bool,
}

fn value(kind: Kind, data: &Json) -> Value {
    let stored = match kind {
        Kind::Graph => json!({ "kind": kind.name(), "vertices": data[0], "value": data[1] }),
        _ => json!({ "kind": kind.name(), "value": data }),
    };
    serde_json::from_str(&stored.to_string()).unwrap_or_else(|error| panic!("{stored}: {error}"))
}

fn numbers(data: &Json) -> Vec<f64> {
    data.as_array()
        .map_or_else(|| Vec::from_iter(data.as_f64()), |items| items.iter().flat_map(numbers).collect())
}

/// The cases of an operation.
pub fn cases(operation: &Declaration) -> impl Iterator<Item = Case> {
    operation.cases.iter().map(|&text| {
        let parse = |part: &str| {
            serde_json::from_str::<Json>(part).unwrap_or_else(|e| panic!("{}: {text}: {e}", operation.id))
        };
        let (operands, result) = text.split_once(" => ").expect("a case has an arrow");
        let operands = parse(&format!("[{operands}]"));
        let kind = operation.result.kind;
        Case {
            text,
            operands: operation
                .operands
                .iter()
                .enumerate()
                .map(|(k, operand)| value(operand.kind, &operands[k]))
                .collect(),
            expected: if result == "invalid" {
                Value::invalid(kind)
            } else {
                value(kind, &parse(result.trim_start_matches('~')))
            },
            approximate: result.starts_with('~'),
        }
    })
}

impl Case {
    /// Whether `actual` is the expected result.
    pub fn accepts(&self, actual: &Value) -> bool {
        if !self.approximate || !actual.is_valid() || actual.ty() != self.expected.ty() {
            return *actual == self.expected;
        }
        let (expected, actual) = (numbers(&json!(self.expected)["value"]), numbers(&json!(actual)["value"]));
        let bound = TOLERANCE * expected.iter().fold(0.0_f64, |largest, x| largest.max(x.abs()));
        expected.len() == actual.len() && expected.iter().zip(&actual).all(|(a, b)| (a - b).abs() <= bound)
    }
}
