//! A context's loss, for candidates of one type.

use super::data::{Data, output_of};
use crate::formula::ContextText;
use crate::plan::tape::{Fragment, Residual, Source, Total};
use crate::{Error, Kind, Node, Program, Result, Type};

/// The name that a loss is written around.
pub const HOLE: &str = "candidate";

/// A program over the candidate and the context's named values.
pub struct Part {
    program: Program,
    /// The name behind each of its inputs, or none for the candidate.
    names: Vec<Option<String>>,
}

pub struct Loss {
    pub value: Part,
    /// What fitting makes small, if the context says or the loss shows it.
    pub residual: Option<Part>,
    /// The same two as parts of tapes, if they can be.
    pub total: Option<Total>,
    pub tape_residual: Option<Residual>,
}

/// Whether each node depends on the candidate.
pub fn dependents(program: &Program) -> Vec<bool> {
    program.dependents(|input| program.inputs().nth(input).is_some_and(|(name, _)| name == HOLE))
}

/// The `r` of the one `sum(r ^ 2)` or `mean(r ^ 2)` that the loss has of the candidate.
fn squared_terms(program: &Program, varies: &[bool]) -> Option<usize> {
    let is_square =
        |node: &Node| node.operation_id().is_some_and(|id| id.ends_with(".square@1")) && varies[node.index()];
    let needed = program.needed(&[output_of(program)], |_| false);
    let squares = needed.into_iter().filter_map(|node| Total::terms_of(program.node(node))).filter(is_square);
    let [only] = Vec::from_iter(squares)[..] else { return None };
    Some(only.operand(0).index())
}

impl Part {
    fn new(text: &ContextText, root: usize, varies: &[bool]) -> Self {
        let name_of = |node: usize| {
            let defined = text.names.iter().find(|&&(_, named)| named == node).map(|(name, _)| &**name);
            let node = text.program.node(node);
            node.name().filter(|_| node.is_input()).or(defined).filter(|_| !varies[node.index()])
        };
        let is_known = |node| name_of(node).is_some() && text.program.node(node).constant().is_none();
        let (program, inputs) = text.program.slice(&[root], is_known);
        Self { program, names: inputs.into_iter().map(|node| name_of(node).map(Into::into)).collect() }
    }

    /// The formula that computes it for this candidate.
    pub fn of(&self, candidate: &Program) -> Result<Program> {
        self.program.substituted(&self.names, candidate)
    }

    /// Lowers it, once all that does not depend on the candidate has been computed and added to the data.
    fn lower<T>(
        &self,
        data: &mut Data,
        lower: impl FnOnce(&Program, usize, &mut dyn FnMut(Node) -> Option<Source>) -> Option<T>,
    ) -> Result<Option<T>> {
        let Self { program, names } = self;
        let varies = program.dependents(|input| names[input].is_none());
        let is_by_rows = |node: Node| !varies[node.index()] || node.kind().rank() <= 1;
        if !program.nodes().all(is_by_rows) || !program.nodes().any(|node| node.kind().rank() == 1) {
            return Ok(None);
        }
        let hoisted = program.hoisted(&varies, |invariant| {
            let value = |((position, ty), name): ((_, Type), &Option<String>)| match name {
                Some(name) => Ok((position, data.value(name)?.clone())),
                None => Ok((position, crate::Value::invalid_like(&ty, crate::Reason::Given))),
            };
            let inputs = program.inputs().zip(names).map(value).collect::<Result<Vec<_>>>()?;
            data.worker.run(invariant, &inputs)
        })?;
        Ok(lower(&hoisted, output_of(&hoisted), &mut |node| {
            let input = hoisted.input_nodes().position(|input| input.index() == node.index());
            match input.map(|position| &names[position]) {
                Some(None) => Some(Source::Operand(0)),
                Some(Some(name)) => data.source_of(name),
                None => data.admit(node.constant()?),
            }
        }))
    }
}

impl Loss {
    /// The loss of a text that was read for candidates of this type.
    pub fn new(text: &ContextText, candidate: Type) -> Result<Self> {
        let program = &text.program;
        let varies = dependents(program);
        let root = program.node(output_of(program));
        if !varies[root.index()] {
            return Err(Error::malformed(format!("the loss does not depend on `{HOLE}`")));
        }
        if root.kind() != Kind::Scalar {
            return Err(Error::unfit("the loss", "a scalar", root.ty()));
        }
        if let Some((_, declared)) =
            program.inputs().find(|&(name, ty)| name == HOLE && !ty.admits(&candidate))
        {
            return Err(Error::unfit_value("the candidate", declared, candidate));
        }
        let named = text.names.iter().find(|(name, _)| name == "residual").map(|&(_, node)| node);
        let residual = named.or_else(|| squared_terms(program, &varies));
        Ok(Self {
            value: Part::new(text, root.index(), &varies),
            residual: residual.map(|node| Part::new(text, node, &varies)),
            total: None,
            tape_residual: None,
        })
    }

    /// Makes the parts of tapes.
    pub fn lower(&mut self, data: &mut Data) -> Result<()> {
        self.total = self.value.lower(data, |program, root, leaf| Total::of(program, root, leaf))?;
        if let Some(residual) = self.residual.as_ref().filter(|_| self.total.is_some()) {
            self.tape_residual = residual.lower(data, |program, root, leaf| {
                let kind = Some(program.kind(root)).filter(|&kind| Kind::Series.admits(kind))?;
                Some(Residual { fragment: Fragment::of(program, root, leaf)?, has_holes: kind.has_holes() })
            })?;
        }
        Ok(())
    }
}
