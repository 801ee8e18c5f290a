//! Which rows of its series and frames a result depends on.

use std::fmt;

use crate::catalog::{Callee, Each, Holes};
use crate::{Node, Program, Type};

/// The rows of the inputs that one row of an output depends on.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LookBack {
    /// How many earlier rows a live system must keep. `None` if it needs all, or if a width is computed.
    pub rows: Option<usize>,
    /// The node that reads later rows, if one does: a negative shift, or a statistic of a whole column.
    pub looks_ahead: Option<String>,
}

/// The offsets of the earliest and the latest row that a node's row depends on. They may be infinite.
#[derive(Clone, Copy)]
struct Span {
    earliest: f64,
    latest: f64,
    /// The node that made `latest` positive.
    culprit: usize,
}

/// The earliest and the latest row of its operands that a node reads for one of its own.
fn offsets(program: &Program, node: Node, types: &[Type]) -> [f64; 2] {
    const WHOLE_COLUMN: [f64; 2] = [f64::NEG_INFINITY, f64::INFINITY];
    let Some(Callee::BuiltIn { prefix, operation }) = node.callee() else { return WHOLE_COLUMN };
    let operand = |name: &str| {
        let position = operation.0.operands.iter().position(|parameter| parameter.name == name)?;
        Some(node.operands().nth(position)?.index())
    };
    let number = |name| operand(name).and_then(|operand| program.node(operand).constant()?.as_scalar());
    let earlier = |rows: Option<f64>| [-rows.unwrap_or(f64::INFINITY), 0.0];
    if prefix.each == Some(Each::Row)
        || prefix.holes == Some(Holes::EachCell)
        || operation.element_function().is_some()
    {
        return [0.0; 2];
    }
    match operation.name() {
        "series.from-vector"
        | "series.to-vector"
        | "frame.from-matrix"
        | "frame.to-matrix"
        | "frame.repeat-row"
        | "frame.repeat-column"
        | "frame.column-count" => [0.0; 2],
        "series.shift" => number("k").map_or(WHOLE_COLUMN, |k| [-k; 2]),
        "series.forward-fill" => earlier(number("limit")),
        "series.rolling-weighted-mean" => earlier(
            operand("weights")
                .and_then(|weights| types[weights].sizes[0])
                .map(|width| f64::from(width) - 1.0),
        ),
        name if name.starts_with("series.rolling-") => earlier(number("w").map(|width| width - 1.0)),
        name if name.starts_with("series.running-") || name == "series.exponential-moving-average" => {
            earlier(None)
        }
        _ => WHOLE_COLUMN,
    }
}

/// The look-back of each output that depends on a series or a frame. `types` are those of the nodes.
pub fn of_outputs(program: &Program, types: &[Type]) -> Vec<Option<LookBack>> {
    let mut spans: Vec<Option<Span>> = Vec::with_capacity(types.len());
    for node in program.nodes() {
        let own = Span { earliest: 0.0, latest: 0.0, culprit: node.index() };
        let widest = node.operands().filter_map(|operand| spans[operand.index()]).reduce(|one, other| Span {
            earliest: one.earliest.min(other.earliest),
            ..if other.latest > one.latest { other } else { one }
        });
        let moved = widest.map(|span| {
            let [earliest, latest] = offsets(program, node, types);
            let culprit = if span.latest > 0.0 { span.culprit } else { node.index() };
            Span { earliest: span.earliest + earliest, latest: span.latest + latest, culprit }
        });
        spans.push(moved.or((node.is_input() && node.kind().has_holes()).then_some(own)));
    }
    let look_back = |span: Span| LookBack {
        rows: span.earliest.is_finite().then(|| (-span.earliest) as usize),
        looks_ahead: (span.latest > 0.0).then(|| program.describe(span.culprit)),
    };
    program.outputs().map(|(_, id)| spans[id.index()].map(look_back)).collect()
}

impl fmt::Display for LookBack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.rows {
            Some(rows) => write!(f, "a look-back of {rows} row(s)")?,
            None => f.write_str("a look-back without a known bound")?,
        }
        self.looks_ahead.iter().try_for_each(|node| write!(f, "; it looks ahead at {node}"))
    }
}
