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
        for (k, (parameter, constant)) in operation.operands.iter().zip(constants).enumerate() {
            let is_line = !prefix.is_empty() && matches!(parameter.kind, Kind::Vector | Kind::BooleanVector);
            let node = match self.recent(if is_line { Kind::Matrix } else { parameter.kind }) {
                // A size that is computed from arbitrary numbers could be huge for another sample.
                _ if parameter.whole && self.rng.bool() => self.nodes.get(6).cloned(),
                node => node.filter(|_| !parameter.whole && (k == 0 || is_line || self.rng.u8(..4) > 0)),
            };
            let fits =
                |value: &Value| value.ty().sizes().iter().flatten().all(|&size| size <= operation.largest);
            chosen.push(
                node.filter(|(_, value)| fits(value))
                    .or_else(|| Some((self.builder.constant(constant.clone()).ok()?, constant)))?,
            );
        }
        let (id, (nodes, values)): (_, (Vec<_>, Vec<_>)) =
            (format!("{prefix}{}", operation.id), chosen.into_iter().unzip());
        let result = self.reference.apply(&id, &values).ok()?;
        let elements: usize = result.ty().sizes().iter().flatten().product();
        if elements > 2 * size + 64 || !result.is_valid() && self.rng.u8(..16) > 0 {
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
