//! Where an invalid result arose, and how that is put into words.

use std::fmt;

use crate::error::abridged;
use crate::{Kind, Reason, Value};

/// The elements of an operand that a message shows.
const SHOWN_ELEMENTS: usize = 4;

/// The node at which a result became invalid, as [`CpuWorker::diagnose`](crate::CpuWorker::diagnose)
/// finds it. It prints on one line. Positions in a value count from 0, as operations count them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The node's position in [`Program::nodes`](crate::Program::nodes).
    pub node: usize,
    /// Its name, if it has one.
    pub name: Option<String>,
    /// Its line, from 1, if the program was read from text.
    pub line: Option<usize>,
    /// If that line is in a function, the line of the call.
    pub call_line: Option<usize>,
    /// The index of each loop around it, from the outermost. `node` is then a position in the innermost body.
    pub loop_indices: Vec<(String, i64)>,
    /// What kind of node it is.
    pub culprit: Culprit,
    /// Why its value is invalid.
    pub reason: Reason,
    /// The first offending element, if the operation is element-wise on vectors.
    pub element: Option<usize>,
    /// The row of the first offending element of a matrix, or the first offending line of `each-row:`.
    pub row: Option<usize>,
    /// The same for columns.
    pub column: Option<usize>,
    /// The operands by name, cut down to that element, row or column. All of them are valid.
    pub operands: Vec<(String, Value)>,
    /// The data for which the operation has no result, if it states any beyond overflow.
    pub rule: Option<String>,
}

/// What kind of node gave an invalid value of its own.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Culprit {
    /// An input that was given an invalid value.
    Input,
    /// A constant that is invalid.
    Constant,
    /// The operation with this identifier, on valid operands.
    Operation(String),
    /// A loop itself, through its bounds or the shape of a result.
    Loop,
    /// The condition of the gate with this name, which is false.
    Gate(String),
}

impl Diagnosis {
    /// The message without the line or the node, for a caller that names the place itself.
    pub fn cause(&self) -> String {
        let operation = match &self.culprit {
            Culprit::Input => {
                return format!(
                    "the input `{}` is invalid",
                    printable(self.name.as_deref().unwrap_or_default())
                );
            }
            Culprit::Constant => return "the constant is invalid".into(),
            Culprit::Gate(name) => return format!("the gate `{}` is not passed", printable(name)),
            Culprit::Loop => "the loop".into(),
            Culprit::Operation(id) => printable(id),
        };
        let positions = [("row", self.row), ("column", self.column), ("element", self.element)];
        let positions =
            positions.iter().filter_map(|(word, position)| Some(format!("{word} {}", (*position)?)));
        let operands = self.operands.iter().map(|(name, value)| format!("{name} = {}", preview(value)));
        let rule = self.rule.as_ref().map(|rule| format!("; it is invalid if {rule}")).unwrap_or_default();
        format!("{operation}{}{}: {}{rule}", clause("at", positions), clause("with", operands), self.reason)
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.culprit, self.line, &self.name) {
            (Culprit::Input, ..) => {}
            (_, Some(line), _) => write!(f, "line {line}: ")?,
            (_, None, Some(name)) => write!(f, "node `{}`: ", printable(name))?,
            (_, None, None) => write!(f, "node {}: ", self.node)?,
        }
        self.call_line.iter().try_for_each(|line| write!(f, "in the call on line {line}: "))?;
        for (name, index) in &self.loop_indices {
            write!(f, "at {} = {index}: ", printable(name))?;
        }
        f.write_str(&self.cause())
    }
}

/// A name may be long, and may hold line breaks and escape codes.
pub(crate) fn printable(name: &str) -> String {
    abridged(name, 100).replace(char::is_control, " ")
}

/// A preposition and a list, or nothing if the list is empty.
fn clause(preposition: &str, items: impl Iterator<Item = String>) -> String {
    let list = items.collect::<Vec<_>>().join(", ");
    if list.is_empty() { list } else { format!(" {preposition} {list}") }
}

pub(crate) fn number_text(number: f64) -> String {
    let text = format!("{number:?}");
    text.strip_suffix(".0").unwrap_or(&text).into()
}

/// A lone value or a short vector in full, and otherwise the type with the range of its numbers.
pub(crate) fn preview(value: &Value) -> String {
    if let Some(number) = value.as_scalar() {
        return number_text(number);
    }
    if let Some(truth) = value.as_boolean() {
        return truth.to_string();
    }
    if let Some(z) = value.as_complex() {
        return format!("complex({}, {})", number_text(z.re), number_text(z.im));
    }
    let Some(numbers) = value.as_reals() else { return value.ty().to_string() };
    let list = |items: Vec<String>| format!("[{}]", items.join(", "));
    let row = |numbers: &[f64]| list(numbers.iter().copied().map(number_text).collect());
    match (value.kind(), value.ty().sizes[1]) {
        _ if numbers.len() > SHOWN_ELEMENTS => {
            let least = numbers.iter().copied().fold(f64::INFINITY, crate::math::minimum);
            let greatest = numbers.iter().copied().fold(f64::NEG_INFINITY, crate::math::maximum);
            format!("{} from {} to {}", value.ty(), number_text(least), number_text(greatest))
        }
        (Kind::Matrix, Some(columns)) => list(numbers.chunks(columns as usize).map(row).collect()),
        _ => row(numbers),
    }
}
