//! Gates: conditions that a sample must meet, in order, to have outputs.

use super::source::NameList;
use super::{NodeId, Program, ProgramBuilder};
use crate::{Error, ErrorKind, Kind, Result, Type};

const MAX_GATES: usize = 256;

impl ProgramBuilder {
    /// Adds a gate after the earlier ones. Where its condition is false, all outputs are invalid, and a
    /// [`Study`](crate::study::Study) counts the sample there and leaves it out.
    ///
    /// # Errors
    /// If the condition is not a boolean of this builder, or the program has 256 gates already.
    pub fn require(&mut self, name: &str, condition: NodeId) -> Result<&mut Self> {
        let found = self.type_of(condition)?;
        if found.kind != Kind::Boolean {
            return Err(Error::unfit_value("the condition of a gate", Type::new(Kind::Boolean), found));
        }
        if self.graph.gates.len() == MAX_GATES {
            return Err(ErrorKind::TooLarge(format!("a program has at most {MAX_GATES} gates")).into());
        }
        self.graph.gates.push(name, condition.index);
        Ok(self)
    }
}

impl Program {
    /// The names and conditions of the gates, in order.
    pub fn gates(&self) -> impl ExactSizeIterator<Item = (&str, NodeId)> {
        self.graph().gates.iter().map(|(name, node)| (name, self.graph().id(node)))
    }

    /// Whether the host must decide what runs next, so that it is no plain list of steps.
    pub(crate) fn runs_in_stages(&self) -> bool {
        self.has_loops() || self.gates().len() > 0
    }

    /// A builder with this program's nodes, under the same identifiers, and without its outputs and gates.
    pub(crate) fn extension(&self) -> ProgramBuilder {
        let mut builder = ProgramBuilder::new();
        builder.graph = self.graph().clone();
        builder.graph.outputs = NameList::default();
        builder.graph.gates = NameList::default();
        builder
    }
}
