//! The steps that one kernel of a graph runs, and the memory that the kernel needs for itself.

use mathblocks_ops::runtime::interpreter::{Formula, Instruction, TILE};
use mathblocks_ops::runtime::repeat::{Call, Repetitions};

use crate::plan::kernel::Kernel;
use crate::plan::{Step, Work};
use crate::worker::device::launch::Code;
use crate::worker::device::needs::Need;

/// A step, and the memory that it gets.
#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub step: &'a Step,
    pub need: Need,
}

impl<'a> Member<'a> {
    pub fn chain(self) -> Option<&'a Kernel> {
        if let Work::Chain(chain) = &self.step.work { Some(chain) } else { None }
    }
}

/// Steps that do not depend on each other, and run in one kernel.
pub struct Group<'a> {
    pub members: Vec<Member<'a>>,
    pub code: Code,
    pub blocks: usize,
    /// Whether all blocks run one step together. Otherwise each block takes whole steps.
    pub is_one_team: bool,
}

impl Group<'_> {
    /// The words of working memory for one block, unless the code is that of a single step.
    pub fn buffer_words(&self) -> usize {
        let words = |member: &Member| match member.chain() {
            Some(chain) => (chain.registers - chain.loads.len()) * TILE,
            None => Call::WORDS + member.need.room.scratch_words,
        };
        self.members.iter().map(words).max().unwrap_or(0).next_multiple_of(16)
    }

    /// The working memory of the whole kernel.
    pub fn scratch_bytes(&self) -> usize {
        match self.code {
            Code::Step(_) => 8 * self.members[0].need.room.scratch_words,
            _ => (8 * self.buffer_words()).saturating_mul(self.blocks),
        }
    }

    /// Whether its blocks exchange anything, which they do through a workspace.
    pub fn needs_workspace(&self) -> bool {
        self.is_one_team && self.blocks > 1
    }

    /// At least the size of the kernel's descriptors.
    pub fn descriptor_bytes(&self) -> usize {
        let tables: usize = self.members.iter().map(|member| 8 * member.step.operands.len()).sum();
        if let Code::Step(_) = self.code {
            return tables;
        }
        let links = |member: &Member| member.chain().map_or(0, |chain| chain.body.len());
        let instructions: usize = self.members.iter().map(links).sum();
        let formulas = self.members.len() * size_of::<Formula>();
        size_of::<Repetitions>() + tables + formulas + instructions * size_of::<Instruction>()
    }
}
