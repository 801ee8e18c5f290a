//! Random well-typed programs, with what their operations give one by one.

use fastrand::Rng;
use mathblocks::{Kind, NodeId, Program, ProgramBuilder, Type, Value};
use mathblocks_ops::runtime::{Declaration, Form, declarations};

use crate::operands::{Data, bearable, operands};
use crate::{TestWorker, Worker, scalar, vector};

/// Which operations a program may have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mix {
    /// Element-wise ones on scalars and booleans.
    Scalars,
    /// Element-wise ones and reductions.
    Chains,
    /// Any, and panels of them.
    Everything,
    /// Those of series, and any other under a prefix for holes. These need [`inputs_with_holes`].
    Holes,
}

/// Values for the inputs `x`, `y`, `mask`, `m`, `c`, `flag` and `k`, whose vectors have this length.
pub fn inputs(rng: &mut Rng, length: usize) -> Vec<(&'static str, Value)> {
    vec![
        ("x", vector((0..length).map(|_| 0.1 + 0.8 * rng.f64()))),
        ("y", vector(Data::Random.numbers(rng, length))),
        ("mask", Value::boolean_vector(Vec::from_iter((0..length).map(|_| rng.bool()))).expect("few flags")),
        ("m", Value::matrix(4, 4, Data::Random.numbers(rng, 16)).expect("a matrix")),
        ("c", scalar(4.0 * rng.f64() - 1.0)),
        ("flag", Value::boolean(rng.bool())),
        ("k", scalar(rng.u8(1..5).into())),
    ]
}

/// The [`inputs`], and then the series `s`, `t` and `groups` of this length, and the frames `f` and `h` with about as many cells.
pub fn inputs_with_holes(rng: &mut Rng, length: usize) -> Vec<(&'static str, Value)> {
    let mut all = inputs(rng, length);
    let columns = rng.usize(2..=2 + length.isqrt());
    let rows = (length / columns).max(3);
    let mut cells = |data: Data, count| {
        let numbers = data.numbers(rng, count).into_iter();
        Vec::from_iter(numbers.map(|number| if rng.u8(..8) == 0 { f64::NAN } else { number }))
    };
    for (name, data) in [("s", Data::Random), ("groups", Data::Ties), ("t", Data::Sorted)] {
        all.push((name, Value::series(cells(data, length)).expect("a series")));
    }
    for (name, data) in [("f", Data::Ties), ("h", Data::Random)] {
        all.push((name, Value::frame(rows, columns, cells(data, rows * columns)).expect("a frame")));
    }
    all
}

/// The positions among the inputs of `k`, `groups` and `f`, which all hold small whole numbers.
const COUNT: usize = 6;
const GROUPS: usize = 8;
const FRAME_OF_GROUPS: usize = 10;

/// The kind of node that an operand takes under a prefix, if that is not its own.
fn kind_under(prefix: &str, kind: Kind, position: usize, rng: &mut Rng) -> Option<Kind> {
    let is_along_lines = prefix.starts_with("each-row:") || prefix.starts_with("each-column:");
    let with_holes = if is_along_lines { Kind::Frame } else { Kind::Series };
    match kind {
        _ if prefix == "each-cell:" => (position == 0 || rng.bool()).then_some(Kind::Series),
        Kind::Series if is_along_lines => Some(Kind::Frame),
        Kind::Vector | Kind::BooleanVector if prefix.contains("present:") || prefix.contains("by-group:") => {
            Some(with_holes)
        }
        Kind::Vector | Kind::BooleanVector if is_along_lines => Some(Kind::Matrix),
        _ => None,
    }
}

/// An operation with a prefix under which it takes series or frames.
fn operation_on_holes(rng: &mut Rng) -> (&'static Declaration, String) {
    let lines = ["", "each-row:", "each-column:"][rng.usize(..3)];
    let (prefix, first_kind) = match rng.u8(..8) {
        0..3 => ("each-cell:".into(), Kind::Scalar),
        3..6 => (lines.into(), Kind::Series),
        6 => (format!("{lines}present:"), Kind::Vector),
        _ => (format!("{lines}by-group:"), Kind::Vector),
    };
    let fits = |operation: &&Declaration| {
        operation.operands.first().is_some_and(|first| first.kind == first_kind)
            && matches!(operation.form, Form::Elementwise(_)) == (first_kind == Kind::Scalar)
    };
    (rng.choice(Vec::from_iter(declarations().filter(fits))).expect("some operation"), prefix)
}

struct Draft<'a> {
    rng: &'a mut Rng,
    builder: ProgramBuilder,
    nodes: Vec<(NodeId, Value)>,
    reference: Worker,
}

impl Draft<'_> {
    /// One of the newest nodes of a kind.
    fn recent(&mut self, kind: Kind) -> Option<(NodeId, Value)> {
        let fitting: Vec<_> =
            self.nodes.iter().rev().filter(|(_, value)| value.kind() == kind).take(3).collect();
        self.rng.choice(fitting).cloned()
    }

    /// Adds the operation on recent nodes and fitting constants, unless that is ill-typed, large or, mostly, invalid.
    fn try_to_add(&mut self, operation: &Declaration, size: usize, prefix: &str) -> Option<()> {
        let constants = operands(operation, bearable(operation, size), true, Data::Random, self.rng.u64(..));
        let mut chosen = Vec::new();
        let takes_frames = prefix == "each-cell:" && self.rng.bool();
        for (k, (parameter, constant)) in operation.operands.iter().zip(constants).enumerate() {
            let other_kind = kind_under(prefix, parameter.kind, k, self.rng);
            let other_kind = other_kind.map(|kind| if takes_frames { Kind::Frame } else { kind });
            let is_line = other_kind.is_some() || parameter.kind.has_holes();
            let node = match self.recent(other_kind.unwrap_or(parameter.kind)) {
                // A size that is computed from arbitrary numbers could be huge for another sample.
                _ if parameter.whole && self.rng.bool() => self.nodes.get(COUNT).cloned(),
                node => node.filter(|_| !parameter.whole && (k == 0 || is_line || self.rng.u8(..4) > 0)),
            };
            let fits =
                |value: &Value| value.ty().sizes().iter().flatten().all(|&size| size <= operation.largest);
            chosen.push(
                node.filter(|(_, value)| fits(value))
                    .or_else(|| Some((self.builder.constant(constant.clone()).ok()?, constant)))?,
            );
        }
        if prefix.ends_with("by-group:") {
            chosen.push(self.nodes[if prefix == "by-group:" { GROUPS } else { FRAME_OF_GROUPS }].clone());
        }
        let (id, (nodes, values)): (_, (Vec<_>, Vec<_>)) =
            (format!("{prefix}{}", operation.id), chosen.into_iter().unzip());
        let result = self.reference.apply(&id, &values).ok()?;
        let elements: usize = result.ty().sizes().iter().flatten().product();
        let is_all_missing = result
            .as_cells()
            .is_some_and(|cells| !cells.is_empty() && cells.iter().all(|cell| cell.is_nan()));
        if elements > 2 * size + 64 || (is_all_missing || !result.is_valid()) && self.rng.u8(..16) > 0 {
            return None;
        }
        self.nodes.push((self.builder.apply(&id, &nodes).ok()?, result));
        Some(())
    }
}

/// A program on [`inputs`] with a few outputs, and their values from one run for each operation.
pub fn program(rng: &mut Rng, inputs: &[(&str, Value)], mix: Mix) -> (Program, Vec<Value>) {
    let mut builder = Program::builder();
    let declare = |(name, value): &(&str, Value)| {
        (builder.input(name, Type::new(value.kind())).expect("a new name"), value.clone())
    };
    let nodes = inputs.iter().map(declare).collect();
    let size = inputs[0].1.as_reals().map_or(0, <[f64]>::len);
    let mut draft = Draft { rng, builder, nodes, reference: Worker::reference() };
    let wanted = inputs.len() + draft.rng.usize(2..10);
    while draft.nodes.len() < wanted {
        if mix == Mix::Holes {
            let (operation, prefix) = operation_on_holes(draft.rng);
            draft.try_to_add(operation, size, &prefix);
            continue;
        }
        let general = mix == Mix::Everything && draft.rng.bool();
        let reduces = mix != Mix::Scalars && draft.rng.u8(..4) == 0;
        let rank = usize::from(mix != Mix::Scalars && draft.rng.u8(..5) > 0);
        let fits = |operation: &&Declaration| match operation.form {
            Form::Elementwise(_) => !general && !reduces && operation.result.kind.rank() == rank,
            Form::Reduction(_) => !general && reduces,
            Form::General => general,
        };
        let operation =
            draft.rng.choice(Vec::from_iter(declarations().filter(fits))).expect("some operation");
        let prefix =
            ["each-row:", "each-column:"].get(draft.rng.usize(..12)).filter(|_| mix == Mix::Everything);
        draft.try_to_add(operation, size, prefix.unwrap_or(&""));
    }
    let chosen = [wanted - 1, wanted - 2, draft.rng.usize(if mix == Mix::Scalars { 4 } else { 0 }..wanted)];
    for (name, position) in ["last", "second", "any"].into_iter().zip(chosen) {
        draft.builder.output(name, draft.nodes[position].0).expect("a new name");
    }
    (
        draft.builder.build().expect("there are outputs"),
        chosen.map(|position| draft.nodes[position].1.clone()).into(),
    )
}
