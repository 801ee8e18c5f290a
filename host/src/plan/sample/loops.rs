//! Loops whose states are scalars or short arrays, which a thread carries in registers.

use super::emitter::{Emitter, Interval, Number};
use super::path::{Length, Path};
use super::reduce::Stream;
use super::short::Short;
use super::{Lowered, Lowering, Scope, Unfit};
use crate::Node;
use crate::plan::kernel::Assignment;
use crate::program::Role;
use crate::program::loops::Loop;

/// A loop's body while it is lowered.
pub struct Body<'a> {
    definition: &'a Loop,
    scope: Scope<'a>,
}

impl Body<'_> {
    /// This step's part of a collected result.
    pub fn collected(&self, result: usize) -> Lowering<Number> {
        self.scope.number(self.definition.output(result - 1))
    }
}

pub struct Finished {
    /// The index, and the states that were asked for.
    results: Vec<Option<Lowered>>,
    /// How many steps ran. It is invalid if the loop is.
    pub steps: Number,
}

fn definition_of(node: Node<'_>) -> &Loop {
    let Role::Loop(definition) = node.role() else { unreachable!("the builder checked that this is a loop") };
    definition
}

/// Variables that start with this value.
fn hold(code: &mut Emitter, start: &Lowered) -> Lowering<Lowered> {
    let Lowered::Short(array) = start else { return Ok(Lowered::Number(code.variable(start.number()?))) };
    let elements = array.elements.iter().map(|&element| code.variable(element)).collect();
    // Testing the elements once a step spares doing so for each use of the state.
    let guard = array.validity(code).map(|validity| code.variable(validity));
    Ok(Lowered::Short(Short { sizes: array.sizes, elements, guard, is_covered: true }.into()))
}

fn update(
    code: &mut Emitter,
    state: &Lowered,
    next: &Lowered,
    updates: &mut Vec<Assignment>,
) -> Lowering<()> {
    match (state, next) {
        (Lowered::Short(state), Lowered::Short(next)) if state.sizes == next.sizes => {
            let guards = state.guard.zip(next.validity(code));
            let pairs = state.elements.iter().copied().zip(next.elements.iter().copied()).chain(guards);
            updates.extend(pairs.map(|(variable, next)| code.update(variable, next)));
        }
        _ => updates.push(code.update(state.number()?, next.number()?)),
    }
    Ok(())
}

fn guarded(code: &mut Emitter, state: &Lowered, guard: Option<Number>) -> Lowering<Lowered> {
    let Lowered::Short(array) = state else {
        return Ok(Lowered::Number(code.guarded(state.number()?, guard)));
    };
    let guard = code.all_valid(array.guard.into_iter().chain(guard));
    Ok(Lowered::Short(Short { guard, ..(**array).clone() }.into()))
}

/// Whether each of the body's inputs is needed: these `roots` need some, and a needed state needs those of its next value.
fn needed_inputs(definition: &Loop, mut roots: Vec<usize>, states: &[usize]) -> Vec<bool> {
    let mut is_needed = vec![false; definition.body.inputs().len()];
    let mut is_seen = vec![false; definition.body.nodes().len()];
    roots.extend(states.iter().map(|&result| definition.input(result).index()));
    while let Some(node) = roots.pop() {
        if std::mem::replace(&mut is_seen[node], true) {
            continue;
        }
        let node = definition.body.node(node);
        roots.extend(node.operands().map(|operand| operand.index()));
        if let Role::Input(position) = node.role() {
            is_needed[position] = true;
            roots
                .extend((1..=definition.states).contains(&position).then(|| definition.output(position - 1)));
        }
    }
    is_needed
}

impl Scope<'_> {
    pub(super) fn loop_result(&mut self, code: &mut Emitter, node: Node, result: usize) -> Lowering<Lowered> {
        let looping = node.operand(0);
        if result > definition_of(looping).states {
            let path = Path { length: Length::OfLoop(looping.index()) };
            return if node.kind().rank() == 1 { Ok(Lowered::Path(path)) } else { Err(Unfit::Other) };
        }
        if let Lowered::Loop(None) = self.value(looping.index()) {
            let is_read = |node: Node| match node.role() {
                Role::LoopResult(result)
                    if node.operand(0).index() == looping.index() && self.sharing.is_kept(node.index()) =>
                {
                    Some(result)
                }
                _ => None,
            };
            let wanted = self
                .program
                .nodes()
                .filter_map(is_read)
                .filter(|&result| result <= definition_of(looping).states);
            let finished = self.run_loop(code, looping, &Vec::from_iter(wanted), None)?;
            self.set(looping.index(), Lowered::Loop(Some(finished.results.into())));
        }
        let Lowered::Loop(Some(results)) = self.value(looping.index()) else {
            unreachable!("it has just run")
        };
        Ok(results[result].clone().expect("every result in use was asked for"))
    }

    /// A bound on the steps of a loop.
    pub(super) fn most_steps(&self, node: Node) -> Lowering<f64> {
        let [start, end] = [self.number(node.operand(0).index())?, self.number(node.operand(1).index())?];
        let is_invalid = [start, end].iter().any(|bound| bound.constant().is_some_and(f64::is_nan));
        match self.measured.iter().find(|(measured, _)| *measured == node.index()) {
            Some(&(_, steps)) => Ok(steps),
            None if is_invalid => Ok(0.0),
            None if (end.range.most - start.range.least).is_finite() => {
                Ok(end.range.most - start.range.least)
            }
            None => Err(if self.is_body { Unfit::Other } else { Unfit::Unbounded(node.index()) }),
        }
    }

    /// Adds a loop that gives the `wanted` results, and feeds what it collects to a stream.
    pub(super) fn run_loop(
        &self,
        code: &mut Emitter,
        node: Node,
        wanted: &[usize],
        stream: Option<&Stream>,
    ) -> Lowering<Finished> {
        let definition = definition_of(node);
        let operands = self.operands(node);
        let most_steps = self.most_steps(node)?;
        let start = code.whole_within(operands[0].number()?, -Loop::MAX_INDEX, Loop::MAX_INDEX);
        let end = code.whole_within(operands[1].number()?, -Loop::MAX_INDEX, Loop::MAX_INDEX);
        let index = code.variable(start);

        let mut roots = Vec::from_iter(
            stream.into_iter().flat_map(Stream::collected).map(|result| definition.output(result - 1)),
        );
        roots.extend(definition.condition());
        let is_needed = needed_inputs(definition, roots.clone(), wanted);
        let mut body = Body { definition, scope: Scope::of_body(&definition.body) };
        let mut states = vec![None; 1 + definition.states];
        let most = end.range.most.min(start.range.most + most_steps) - 1.0;
        body.scope.set(
            definition.input(0).index(),
            Lowered::Number(index.within(Interval { most, ..start.range })),
        );
        for position in (1..is_needed.len()).filter(|&position| is_needed[position]) {
            let mut value = operands[1 + position].clone();
            if position <= definition.states {
                value = hold(code, &value)?;
                states[position] = Some(value.clone());
                roots.push(definition.output(position - 1));
            } else if let Lowered::Path(_) = value {
                return Err(Unfit::Other);
            }
            body.scope.set(definition.input(position).index(), value);
        }
        // What depends on neither the index nor a state is computed once, ahead of the loop.
        let varies = definition.body.dependents(|position| position <= definition.states);
        let invariant = definition.body.needed(&roots, |_| false).into_iter().filter(|&node| !varies[node]);
        body.scope.lower(code, &Vec::from_iter(invariant))?;

        let goes_on = code.repeated(most_steps, |code| {
            code.builder.open_block();
            let mut goes_on = code.call("less-than", [index, end]);
            if let Some(condition) = definition.condition() {
                body.scope.lower(code, &[condition])?;
                goes_on = code.call("if", [goes_on, body.scope.number(condition)?, 0.0.into()]);
            }
            let condition = code.register(goes_on);
            let test = code.builder.test(condition);
            body.scope.lower(code, &roots)?;
            let position = code.call("subtract", [index, start]);
            let mut updates =
                stream.map_or(Ok(Vec::new()), |stream| stream.step(code, self, Some(&body), position))?;
            for (state, variables) in states[1..].iter().enumerate() {
                let Some(variables) = variables else { continue };
                update(code, variables, body.scope.value(definition.output(state)), &mut updates)?;
            }
            let next = code.call("add", [index, 1.0.into()]);
            updates.push(code.update(index, next));
            code.builder.close_block(test, updates, true);
            Ok(goes_on)
        })?;

        // The last test is invalid if a bound or the condition was.
        states[0] = Some(Lowered::Number(index));
        let results = states
            .iter()
            .map(|state| state.as_ref().map(|state| guarded(code, state, Some(goes_on))).transpose());
        let results = results.collect::<Lowering<_>>()?;
        let steps = code.call("subtract", [index, start]);
        Ok(Finished { results, steps: code.guarded(steps, Some(goes_on)) })
    }
}
