//! What the names of a text stand for, in its functions and loops.

use std::borrow::Cow;

use foldhash::HashMap;

use super::compose::{Composer, Operand};
use super::parser::Parser;
use crate::error::{abridged, nearest};
use crate::{Error, ErrorKind, NodeId, Result, Type};

const PI: &str = "pi";

pub type Name<'a> = Cow<'a, str>;

/// A name's value outside any function or loop, with its place among all such definitions.
#[derive(Clone, Copy)]
struct Global {
    value: Operand,
    position: usize,
}

/// The names of one call of a function, or of one loop's body.
#[derive(Default)]
pub struct Local<'a> {
    pub names: HashMap<Name<'a>, Operand>,
    /// A function sees only the globals ahead of its definition, which are so many, and no other local names.
    pub visible_globals: Option<usize>,
}

#[derive(Default)]
pub struct Names<'a> {
    globals: HashMap<Name<'a>, Global>,
    /// The earlier values of names that loops have taken over, which earlier functions still see.
    hidden: Vec<(Name<'a>, Global)>,
    pub global_count: usize,
    /// From the outermost.
    pub locals: Vec<Local<'a>>,
}

impl<'a> Names<'a> {
    pub fn with_capacity(names: usize) -> Self {
        Self { globals: HashMap::with_capacity_and_hasher(names, Default::default()), ..Self::default() }
    }

    /// The locals that are in sight, from the innermost, and how many globals are if not all.
    fn in_sight(&self) -> (impl Iterator<Item = &Local<'a>>, Option<usize>) {
        let function = self.locals.iter().rposition(|local| local.visible_globals.is_some());
        (
            self.locals[function.unwrap_or(0)..].iter().rev(),
            function.and_then(|k| self.locals[k].visible_globals),
        )
    }

    #[inline]
    fn get(&self, name: &str) -> Option<Operand> {
        let (mut locals, visible) = self.in_sight();
        locals.find_map(|local| local.names.get(name).copied()).or_else(|| {
            let hidden =
                self.hidden.iter().rev().filter(|(hidden, _)| hidden == name).map(|(_, global)| global);
            let mut versions = self.globals.get(name).into_iter().chain(hidden);
            versions
                .find(|global| visible.is_none_or(|count| global.position < count))
                .map(|global| global.value)
        })
    }

    /// The names outside functions and loops, with their nodes, in the order of their definitions.
    pub fn global_nodes(&self) -> Vec<(String, NodeId)> {
        let mut globals = Vec::from_iter(&self.globals);
        globals.sort_by_key(|&(name, global)| (global.position, name));
        let node = |(name, global): (&Name, &Global)| match global.value {
            Operand::Node(node) => Some((name.to_string(), node)),
            Operand::Number(_) => None,
        };
        globals.into_iter().filter_map(node).collect()
    }

    /// A name that a loop has taken over, if there is one.
    pub fn first_hidden(&self) -> Option<&str> {
        self.hidden.first().map(|(name, _)| &**name)
    }

    /// Whether a new definition would hide this name. A function may hide the globals.
    pub fn is_taken(&self, name: &str) -> bool {
        let (mut locals, visible) = self.in_sight();
        locals.any(|local| local.names.contains_key(name))
            || visible.is_none() && self.globals.contains_key(name)
    }

    /// Gives a name this value from here on, in the innermost function or loop.
    pub fn bind(&mut self, name: Name<'a>, value: Operand) {
        match self.locals.last_mut() {
            Some(local) => _ = local.names.insert(name, value),
            None => self.bind_global(name, value, self.global_count),
        }
    }

    fn bind_global(&mut self, name: Name<'a>, value: Operand, position: usize) {
        self.global_count += 1;
        if let Some(earlier) = self.globals.insert(name.clone(), Global { value, position }) {
            // A declared input that a function uses late goes behind the definition that has hidden it.
            let hidden = if earlier.position > position {
                self.globals.insert(name.clone(), earlier)
            } else {
                Some(earlier)
            };
            self.hidden.extend(hidden.map(|hidden| (name, hidden)));
        }
    }
}

/// A loop whose body is being read.
pub struct OpenLoop {
    /// That of the program or the body around it.
    pub outer: Composer,
    pub is_in_function: bool,
    /// The outer nodes behind the body's last inputs.
    pub captured: Vec<NodeId>,
    /// What stands for an outer node in the body.
    pub stand_ins: HashMap<NodeId, NodeId>,
}

/// Adds an input to a loop's body, under a name near to this one.
pub fn body_input(body: &mut Composer, name: &str, ty: Type) -> Result<NodeId> {
    match body.input(name, ty) {
        Err(error) if matches!(error.kind(), ErrorKind::DuplicateName(_)) => {
            body_input(body, &format!("{name}_{}", body.builder.node_count()), ty)
        }
        result => result,
    }
}

impl<'a> Parser<'a> {
    pub fn knows(&self, name: &str) -> bool {
        self.names.get(name).is_some() || self.options.inputs.contains_key(name) || name == PI
    }

    /// The value of the name that comes next.
    pub fn variable(&mut self) -> Result<Operand> {
        let start = self.scanner.start();
        let name = self.scanner.name()?;
        let value = match self.names.get(&name) {
            Some(value) => Ok(value),
            None => self.first_use(name),
        };
        value.and_then(|value| self.capture(value)).map_err(|error| self.scanner.locate(start, error))
    }

    /// The value of a name that the text has not defined.
    fn first_use(&mut self, name: Name<'a>) -> Result<Operand> {
        if let Some(&ty) = self.options.inputs.get(&*name) {
            let input = Operand::Node(self.composer_at(0).input(&name, ty)?);
            self.names.bind_global(name, input, 0);
            return Ok(input);
        }
        if name == PI {
            return Ok(Operand::Number(std::f64::consts::PI));
        }
        let locals = self.names.locals.iter().flat_map(|local| local.names.keys());
        let defined =
            self.names.globals.keys().chain(locals).map(|name| &**name).filter(|name| self.knows(name));
        let known = defined.chain(self.options.inputs.keys().map(|name| &**name));
        Err(Error::from(ErrorKind::MissingName(abridged(&name, 100))).suggesting(nearest(&name, known)))
    }

    /// A value for the innermost body, passed in through each loop that lies between.
    #[inline]
    pub fn capture(&mut self, value: Operand) -> Result<Operand> {
        self.capture_within(value, self.loops.len())
    }

    /// The composer of the body within so many of the open loops.
    pub fn composer_at(&mut self, depth: usize) -> &mut Composer {
        self.loops.get_mut(depth).map_or(&mut self.composer, |open| &mut open.outer)
    }

    /// A value for the body within so many of the open loops.
    #[inline]
    pub fn capture_within(&mut self, value: Operand, loops: usize) -> Result<Operand> {
        let Operand::Node(mut node) = value else { return Ok(value) };
        let Some(owner) = self.loops.iter().position(|open| open.outer.builder.owns(node)) else {
            return Ok(value);
        };
        for depth in owner..loops {
            let (open, inner) = self.loops[depth..].split_first_mut().expect("the depth is within the loops");
            let body = inner.first_mut().map_or(&mut self.composer, |inner| &mut inner.outer);
            if let Some(&stand_in) = open.stand_ins.get(&node) {
                node = stand_in;
                continue;
            }
            let outer = open.outer.builder.node(node)?;
            // A constant number is copied, so that the sizes which it decides are known in the body too.
            let stand_in = match outer.constant().and_then(|value| value.as_scalar()) {
                Some(number) => body.number(number, outer.ty().unit())?,
                None => body_input(body, outer.name().unwrap_or("outer"), outer.ty())
                    .inspect(|_| open.captured.push(node))?,
            };
            open.stand_ins.insert(node, stand_in);
            node = stand_in;
        }
        Ok(Operand::Node(node))
    }
}
