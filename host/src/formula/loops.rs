//! `loop`. Its body is read into a program of its own, which takes what it uses from outside as inputs.

use super::compose::{Composer, Operand};
use super::expression::Start;
use super::parser::Parser;
use super::scope::{Local, Name, OpenLoop, body_input};
use crate::error::abridged;
use crate::program::loops::{Loop, MAX_LOOP_DEPTH, stacked};
use crate::{Error, ErrorKind, Kind, NodeId, Result, Type};

/// The name of the body's output that is the condition. No word can be spelt so.
const CONDITION: &str = "the condition";

struct State<'a> {
    name: Name<'a>,
    /// Its first value, outside the body.
    first: NodeId,
    ty: Type,
    /// The body's nodes for its value in a step, and for the next.
    current: Option<NodeId>,
    next: Option<NodeId>,
}

impl State<'_> {
    fn subject(&self) -> String {
        format!("the next `{}`, which keeps its type and shape", abridged(&self.name, 60))
    }
}

/// What the body of a loop defines.
struct Parts<'a> {
    index: Name<'a>,
    states: Vec<State<'a>>,
    collected: Vec<(Name<'a>, NodeId)>,
    condition: Option<NodeId>,
}

impl Parts<'_> {
    fn names(&self) -> impl Iterator<Item = &Name<'_>> {
        let states = self.states.iter().map(|state| &state.name);
        [&self.index].into_iter().chain(states).chain(self.collected.iter().map(|(name, _)| name))
    }
}

impl<'a> Parser<'a> {
    /// `loop t in A..B with x = ..., y = ... while C { ... }`.
    pub(super) fn loop_statement(&mut self) -> Result<()> {
        let start = self.here();
        self.scanner.expect("loop")?;
        let index = self.scanner.name()?;
        self.scanner.expect("in")?;
        let mut operands = vec![self.node()?];
        self.scanner.expect("..")?;
        operands.push(self.node()?);
        let mut parts = Parts { index, states: Vec::new(), collected: Vec::new(), condition: None };
        let mut has_state = self.scanner.eat_ahead("with");
        while has_state {
            self.scanner.next_statement();
            let name = self.new_part(&parts)?;
            let first = self.node()?;
            let ty = self.composer.builder.type_of(first)?;
            parts.states.push(State { name, first, ty, current: None, next: None });
            has_state = self.scanner.eat(",");
        }
        if self.loops.len() == MAX_LOOP_DEPTH {
            let message = format!("at most {MAX_LOOP_DEPTH} loops may lie within each other");
            return Err(self.scanner.locate(start.offset, ErrorKind::TooLarge(message).into()));
        }

        let inner = self.composer.for_body();
        let outer = std::mem::replace(&mut self.composer, inner);
        self.loops.push(OpenLoop {
            outer,
            is_in_function: self.functions.is_inside(),
            captured: Vec::new(),
            stand_ins: Default::default(),
        });
        self.names.locals.push(Local::default());
        let outer_draws = std::mem::take(&mut self.draws);
        self.body(&mut parts, start)?;
        self.names.locals.pop();
        let OpenLoop { outer, captured, .. } = self.loops.pop().expect("it was pushed above");
        let inner = std::mem::replace(&mut self.composer, outer);
        self.composer.count_body(&inner);
        let definition =
            finish_body(inner, &parts).map_err(|error| self.scanner.locate(start.offset, error))?;
        self.check_draws(&definition.body)?;
        // The loop's node, which comes next, stands for the draws of its body.
        let node = self.composer.builder.node_count();
        let inner_draws = std::mem::replace(&mut self.draws, outer_draws);
        self.draws.extend(inner_draws.into_iter().map(|(_, offset)| (node, offset)));

        operands.extend(parts.states.iter().map(|state| state.first).chain(captured));
        self.set_origin(start);
        self.add_results(definition, &operands, parts)
            .map_err(|error| self.scanner.locate(start.offset, error))
    }

    /// `name =`, with a name that the loop does not have yet.
    fn new_part(&mut self, parts: &Parts<'a>) -> Result<Name<'a>> {
        let start = self.scanner.start();
        let name = self.scanner.name()?;
        if parts.names().any(|taken| *taken == name) {
            return Err(self.scanner.locate(start, ErrorKind::DuplicateName(abridged(&name, 100)).into()));
        }
        Loop::check_result_count(parts.states.len() + parts.collected.len() + 1)
            .map_err(|error| self.scanner.locate(start, error))?;
        self.scanner.expect("=").map(|()| name)
    }

    fn body(&mut self, parts: &mut Parts<'a>, start: Start) -> Result<()> {
        self.set_origin(start);
        let mut declare = |name: &Name<'a>, ty| {
            let input = body_input(&mut self.composer, name, ty)
                .map_err(|error| self.scanner.locate(start.offset, error))?;
            self.names.bind(name.clone(), Operand::Node(input));
            Ok::<_, Error>(input)
        };
        declare(&parts.index, Type::scalar())?;
        for state in &mut parts.states {
            state.current = Some(declare(&state.name, state.ty)?);
        }
        if self.scanner.eat_ahead("while") {
            parts.condition = Some(self.node_of_type("the condition", Type::new(Kind::Boolean))?);
        }
        if !self.scanner.eat_ahead("{") {
            return Err(self.scanner.expected("`with`, `while` or `{`"));
        }
        while self.next_in_block()? {
            if self.scanner.at_keyword("next") {
                self.next(parts)?;
            } else if self.scanner.at_keyword("collect") {
                self.collect(parts)?;
            } else {
                self.refuse_assignment(parts)?;
                self.inner_statement("`name = formula`, `next`, `collect`, `loop` or `}`")?;
            }
        }
        Ok(())
    }

    /// An error with the cure, if a definition of a state comes next.
    fn refuse_assignment(&mut self, parts: &Parts) -> Result<()> {
        let mut ahead = self.scanner;
        match self.at_definition().then(|| ahead.name()).transpose()? {
            Some(name) if parts.states.iter().any(|state| state.name == name) => {
                let name = abridged(&name, 60);
                Err(self.scanner.fault(
                    self.scanner.offset,
                    format_args!("`{name}` is a state; write `next {name} = ...`"),
                ))
            }
            _ => Ok(()),
        }
    }

    /// An expression that must have this type.
    fn node_of_type(&mut self, subject: &str, ty: Type) -> Result<NodeId> {
        let start = self.scanner.start();
        let node = self.node()?;
        self.fit(node, start, subject, ty)
    }

    fn fit(&self, node: NodeId, start: usize, subject: &str, ty: Type) -> Result<NodeId> {
        let found = self.composer.builder.type_of(node)?;
        if ty.admits(&found) {
            Ok(node)
        } else {
            Err(self.scanner.locate(start, Error::unfit_value(subject, ty, found)))
        }
    }

    /// `next x = expression`, or `next x, y = f(x, y)`.
    fn next(&mut self, parts: &mut Parts<'a>) -> Result<()> {
        self.scanner.expect("next")?;
        if self.at_several_definitions() {
            for (start, name, value) in self.several_results()? {
                let state = self.state_without_next(parts, start, &name)?;
                let node = self.composer.node(value).map_err(|error| self.scanner.locate(start, error))?;
                state.next = Some(self.fit(node, start, &state.subject(), state.ty)?);
            }
        } else {
            let start = self.scanner.start();
            let name = self.scanner.name()?;
            let state = self.state_without_next(parts, start, &name)?;
            self.scanner.expect("=")?;
            state.next = Some(self.node_of_type(&state.subject(), state.ty)?);
        }
        self.end_inner_statement()
    }

    fn state_without_next<'p>(
        &self,
        parts: &'p mut Parts<'a>,
        start: usize,
        name: &str,
    ) -> Result<&'p mut State<'a>> {
        let shown = abridged(name, 60);
        let state = match parts.states.iter_mut().find(|state| state.name == name) {
            None => Err(format!("`{shown}` is no state of this loop; declare it after `with`")),
            Some(State { next: Some(_), .. }) => Err(format!("`{shown}` has a `next` already")),
            Some(state) => Ok(state),
        };
        state.map_err(|message| self.scanner.fault(start, message))
    }

    /// `collect name = expression`.
    fn collect(&mut self, parts: &mut Parts<'a>) -> Result<()> {
        self.scanner.expect("collect")?;
        let start = self.scanner.start();
        let name = self.new_part(parts)?;
        let node = self.node()?;
        let unfit = stacked(self.composer.builder.type_of(node)?, None).err();
        let taken = self.names.is_taken(&name).then(|| ErrorKind::DuplicateName(abridged(&name, 100)).into());
        if let Some(error) = unfit.or(taken) {
            return Err(self.scanner.locate(start, error));
        }
        parts.collected.push((name, node));
        self.end_inner_statement()
    }

    /// Adds the loop, and gives its results their names. The index and the states may take over earlier names.
    fn add_results(&mut self, definition: Loop, operands: &[NodeId], parts: Parts<'a>) -> Result<()> {
        self.composer.make_room()?;
        let node = self.composer.builder.add_loop(None, definition, operands)?;
        let states = parts.states.into_iter().map(|state| state.name);
        let names =
            [parts.index].into_iter().chain(states).chain(parts.collected.into_iter().map(|(name, _)| name));
        for (result, name) in names.enumerate() {
            self.composer.make_room()?;
            let value = self.composer.builder.loop_result(None, node, result)?;
            self.label(value, &name);
            self.names.bind(name, Operand::Node(value));
        }
        Ok(())
    }
}

fn finish_body(mut composer: Composer, parts: &Parts) -> Result<Loop> {
    if parts.states.is_empty() && parts.collected.is_empty() && parts.condition.is_none() {
        return Err(Error::malformed("a loop needs a state after `with`, a `collect` or a `while`"));
    }
    let states = parts
        .states
        .iter()
        .map(|state| (&*state.name, state.next.or(state.current).expect("it was declared")));
    let collected = parts.collected.iter().map(|(name, node)| (&**name, *node));
    for (name, node) in states.chain(collected).chain(parts.condition.map(|node| (CONDITION, node))) {
        composer.builder.output(name, node)?;
    }
    Ok(Loop {
        body: composer.builder.finish()?,
        states: parts.states.len(),
        has_condition: parts.condition.is_some(),
    })
}
