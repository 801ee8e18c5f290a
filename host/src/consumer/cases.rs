//! The regression cases of the contracts, as values.

use serde_json::{Value as Json, json};

use crate::{Kind, Operation, Value};

/// The error that a `~` allows, relative to the result's largest number.
const TOLERANCE: f64 = 1e-13;

/// Operands, and the result that mathematics or an independent oracle gives for them.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegressionCase {
    /// The case as the contract has it.
    pub text: &'static str,
    /// Its operands.
    pub operands: Vec<Value>,
    /// Its result.
    pub expected: Value,
    approximate: bool,
}

/// `data` is the `value` of that kind, or for a graph `[vertices, edges]`.
fn value(kind: Kind, data: &Json) -> serde_json::Result<Value> {
    let stored = match kind {
        Kind::Graph => json!({ "kind": kind.name(), "vertices": data[0], "value": data[1] }),
        _ => json!({ "kind": kind.name(), "value": data }),
    };
    serde_json::from_str(&stored.to_string())
}

/// All its numbers in order, with `None` for a missing cell.
fn numbers(data: &Json) -> Vec<Option<f64>> {
    data.as_array().map_or_else(|| vec![data.as_f64()], |items| items.iter().flat_map(numbers).collect())
}

impl Operation {
    /// Its regression cases. The operands of the first are those of its performance case.
    pub fn regression_cases(self) -> Vec<RegressionCase> {
        let parse = |text: &'static str| -> serde_json::Result<RegressionCase> {
            let (operands, result) = text.split_once(" => ").unwrap_or_default();
            let operands: Json = serde_json::from_str(&format!("[{operands}]"))?;
            let kind = self.0.result.kind;
            let operands =
                self.0.operands.iter().enumerate().map(|(k, operand)| value(operand.kind, &operands[k]));
            let expected = match result {
                "invalid" => Value::invalid(kind),
                _ => value(kind, &serde_json::from_str(result.trim_start_matches('~'))?)?,
            };
            Ok(RegressionCase {
                text,
                operands: operands.collect::<Result<_, _>>()?,
                expected,
                approximate: result.starts_with('~'),
            })
        };
        // The tests read every case, so this cannot fail in a release.
        self.0
            .cases
            .iter()
            .map(|&text| parse(text).unwrap_or_else(|error| panic!("{}: {text}: {error}", self.id())))
            .collect()
    }
}

impl RegressionCase {
    /// Whether `actual` is the expected result: in every bit, or within the tolerance of a `~` case.
    pub fn accepts(&self, actual: &Value) -> bool {
        if !self.approximate || !actual.is_valid() || actual.ty() != self.expected.ty() {
            return *actual == self.expected;
        }
        let [expected, actual] = [&self.expected, actual].map(|value| numbers(&json!(value)["value"]));
        let bound = TOLERANCE * expected.iter().flatten().fold(0.0_f64, |largest, x| largest.max(x.abs()));
        let agree =
            |(a, b): (&Option<f64>, &Option<f64>)| a.zip(*b).map_or(a == b, |(a, b)| (a - b).abs() <= bound);
        expected.len() == actual.len() && expected.iter().zip(&actual).all(agree)
    }
}
