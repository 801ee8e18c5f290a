//! Derivatives through loops, and within them.
//!
//! A loop's tangents come from a second loop, which carries a tangent beside each state that needs one. So nothing is
//! stored for the steps, and the bits are those of the steps written out.

use super::paths::{Influence, Paths};
use super::{Tangents, Variable};
use crate::error::abridged;
use crate::formula::compose::{Composer, Operand};
use crate::formula::parser::Parser;
use crate::formula::scope::body_input;
use crate::program::Role;
use crate::program::loops::Loop;
use crate::{Error, ErrorKind, NodeId, Result, Type};

/// What gets a tangent in the second loop.
#[derive(Default)]
struct Doubling {
    /// Positions among the body's inputs, in order.
    states: Vec<usize>,
    /// The same, each with its tangent outside.
    captured: Vec<(usize, Operand)>,
    /// Positions among the results.
    collected: Vec<usize>,
}

impl Composer {
    /// Adds the tangents of those `results` of a loop that have one.
    pub(super) fn add_loop_tangents(
        &mut self,
        looping: NodeId,
        results: &[NodeId],
        paths: &mut Paths,
        tangents: &mut Tangents,
        variable: &Variable,
    ) -> Result<()> {
        let node = self.builder.node(looping)?;
        let Role::Loop(definition) = node.role() else { unreachable!("it has results") };
        let operands = Vec::from_iter(node.operands());
        let given = Vec::from_iter(operands.iter().map(|operand| tangents.get(&operand.index()).copied()));
        if given[..Loop::FIRST_STATE].iter().any(Option::is_some) {
            return Err(variable.has_no_rule(node, "a bound of the loop"));
        }
        let varies = |paths: &mut Paths, result| {
            paths.loop_operands(definition, result).iter().any(|&k| given[k].is_some())
        };
        let mut wanted = Vec::new();
        let mut is_used = vec![false; operands.len()];
        for &picked in results {
            let Role::LoopResult(result) = self.builder.node(picked)?.role() else {
                unreachable!("it is a result")
            };
            if varies(paths, result) {
                paths.loop_operands(definition, result).iter().for_each(|&k| is_used[k] = true);
                wanted.push((picked, result));
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let mut doubling = Doubling::default();
        for position in (1..operands.len() - 1).filter(|position| is_used[position + 1]) {
            if position > definition.states {
                doubling.captured.extend(given[position + 1].map(|tangent| (position, tangent)));
            } else if varies(paths, position) {
                doubling.states.push(position);
            }
        }
        doubling
            .collected
            .extend(wanted.iter().map(|&(_, result)| result).filter(|&result| result > definition.states));
        doubling.collected.sort_unstable();
        doubling.collected.dedup();

        let definition = definition.clone();
        let doubled = self.add_doubled(&definition, &operands, &given, &doubling, variable)?;
        for (picked, result) in wanted {
            let position = doubling.states.iter().chain(&doubling.collected).position(|&own| own == result);
            self.make_room()?;
            let result = 1 + definition.states + position.expect("it was doubled");
            tangents.insert(picked.index(), Operand::Node(self.builder.loop_result(None, doubled, result)?));
        }
        Ok(())
    }

    /// Adds the second loop. After the index and the states, its results are the tangents of `doubling`.
    fn add_doubled(
        &mut self,
        definition: &Loop,
        operands: &[NodeId],
        given: &[Option<Operand>],
        doubling: &Doubling,
        variable: &Variable,
    ) -> Result<NodeId> {
        let (first_states, captured) = operands.split_at(Loop::FIRST_STATE + definition.states);
        let mut outer = first_states.to_vec();
        for &state in &doubling.states {
            let kind = definition.input(state).kind();
            outer.push(self.in_full(given[state + 1], operands[state + 1], kind, variable.unit)?);
        }
        outer.extend(captured);

        let mut body = self.for_body();
        let mut moved = vec![None; definition.body.nodes().len()];
        let mut seeds = Tangents::default();
        let mut declare = |body: &mut Composer, position: usize| {
            let input = definition.input(position);
            let copy = body_input(body, input.name().unwrap_or_default(), input.ty())?;
            moved[input.index()] = Some(copy);
            Ok::<_, Error>(copy)
        };
        let name_of = |result| format!("d_{}", definition.result_name(result));
        let mut inputs =
            (0..=definition.states).map(|k| declare(&mut body, k)).collect::<Result<Vec<_>>>()?;
        for &state in &doubling.states {
            let unit = body.tangent_unit(inputs[state], variable.unit)?;
            let tangent =
                body_input(&mut body, &name_of(state), Type { unit, ..definition.input(state).ty() })?;
            seeds.insert(inputs[state].index(), Operand::Node(tangent));
        }
        for position in inputs.len()..definition.body.inputs().len() {
            inputs.push(declare(&mut body, position)?);
        }
        for &(position, tangent) in &doubling.captured {
            let stand_in = match tangent {
                Operand::Node(node) => {
                    outer.push(node);
                    Operand::Node(body_input(&mut body, "tangent", self.builder.type_of(node)?)?)
                }
                number => number,
            };
            seeds.insert(inputs[position].index(), stand_in);
        }
        for node in definition.body.nodes().filter(|node| !node.is_input()) {
            body.make_room()?;
            let copy = body.builder.import(node, |operand| moved[operand].expect("operands come first"))?;
            moved[node.index()] = Some(copy);
        }

        let output = |position| moved[definition.output(position)].expect("all were copied");
        let doubled = Vec::from_iter(doubling.states.iter().chain(&doubling.collected).copied());
        let tangents =
            body.tangents(&Vec::from_iter(doubled.iter().map(|result| output(result - 1))), seeds, variable)?;
        for state in 0..definition.states {
            body.output_near(definition.result_name(1 + state), output(state))?;
        }
        for result in doubled {
            let value = output(result - 1);
            let kind =
                if result <= definition.states { definition.input(result).kind() } else { body.kind(value)? };
            let tangent = body.in_full(tangents.get(&value.index()).copied(), value, kind, variable.unit)?;
            body.output_near(&name_of(result), tangent)?;
        }
        if definition.has_condition {
            body.output_near("the condition", output(definition.collected().end))?;
        }
        self.count_body(&body);
        self.make_room()?;
        let states = definition.states + doubling.states.len();
        let definition =
            Loop { body: body.builder.finish()?, states, has_condition: definition.has_condition };
        self.builder.add_loop(None, definition, &outer)
    }

    /// Adds an output to a loop's body, under a name near to this one.
    fn output_near(&mut self, name: &str, node: NodeId) -> Result<()> {
        match self.builder.output(name, node).map(drop) {
            Err(error) if matches!(error.kind(), ErrorKind::DuplicateName(_)) => {
                self.output_near(&format!("{name}_"), node)
            }
            outcome => outcome,
        }
    }
}

impl Parser<'_> {
    /// `derivative(y, x)`, where x may come from outside the loops that are being read.
    pub(in crate::formula) fn derivative(&mut self, operands: &[Operand]) -> Result<Operand> {
        let [y, x] = self.composer.derivative_operands(operands)?;
        let mut source = x;
        let mut home = self.loops.len();
        while let Some(outer) = self.captured_at(home, source) {
            source = outer;
            home -= 1;
        }
        let variable = Variable::of(self.composer_at(home).builder.node(source)?)?;
        let tangent = self.tangent_at(self.loops.len(), y, source, &variable)?;
        self.composer.finish_derivative(y, x, tangent, &variable)
    }

    /// The outer node that a node stands for, in the body within so many loops.
    fn captured_at(&self, depth: usize, node: NodeId) -> Option<NodeId> {
        let open = &self.loops[depth.checked_sub(1)?];
        open.captured.iter().copied().find(|outer| open.stand_ins[outer] == node)
    }

    /// The tangent of a node in the body within so many loops, by an input of that body or of one around it.
    fn tangent_at(
        &mut self,
        depth: usize,
        y: NodeId,
        x: NodeId,
        variable: &Variable,
    ) -> Result<Option<Operand>> {
        let composer = self.composer_at(depth);
        if composer.builder.owns(x) {
            return composer.tangent_by(y, x, variable);
        }
        let ancestors = Paths::new(Influence::Slopes).ancestors(vec![composer.builder.node(y)?], None);
        let is_given = |node: &crate::Node| matches!(node.role(), Role::Input(position) if position > 0);
        let named = |node: crate::Node| (node.id(), abridged(node.name().unwrap_or_default(), 60));
        let mut seeds = Tangents::default();
        for (input, name) in Vec::from_iter(ancestors.into_iter().filter(is_given).map(named)) {
            let Some(outer) = self.captured_at(depth, input) else {
                return Err(ErrorKind::Unsupported(format!(
                    "within a loop, a derivative by `{}` cannot pass through the state `{name}`; \
                     `collect` the value, and take the derivative after the loop",
                    variable.name
                ))
                .into());
            };
            if let Some(tangent) = self.tangent_at(depth - 1, outer, x, variable)? {
                seeds.insert(input.index(), self.capture_within(tangent, depth)?);
            }
        }
        Ok(self.composer_at(depth).tangents(&[y], seeds, variable)?.get(&y.index()).copied())
    }
}
