//! The kernel of a group, and its descriptors.

use mathblocks_ops::runtime::interpreter::Formulas;
use mathblocks_ops::runtime::repeat::{Repeated, Repetitions, form};

use super::group::Group;
use super::interpreter::formula;
use super::layout::Layout;
use crate::plan::Step;
use crate::worker::device::arena::Descriptors;
use crate::worker::device::launch::{Address, Code, KernelLaunch, StepTask, Task};

/// The launch of the group that is this stage, in the arena at `base`.
pub fn of(
    group: &Group,
    stage: usize,
    layout: &Layout,
    base: u64,
    descriptors: &mut Descriptors,
) -> KernelLaunch {
    let slot = |node: usize| layout.slot(node, base);
    let first = group.members[0];
    let arity = first.step.operands.len();
    let count = group.members.len() as u64;
    let buffers = base + layout.scratch[stage] as u64;
    let buffer_words = group.buffer_words() as u64;
    let task = match &group.code {
        Code::Step(work) => Task::Step(StepTask {
            work: work.clone(),
            operands: descriptors.add_table(first.step.operands.iter().map(|&node| slot(node))),
            output: slot(first.step.node),
            scratch_words: first.need.room.scratch_words,
        }),
        Code::Repeat(work) => {
            let mut repeated = |node: &dyn Fn(&Step) -> usize| {
                let table = descriptors.add_table(group.members.iter().map(|member| slot(node(member.step))));
                Repeated { address: table.first.get(), form: form::ADDRESSES }
            };
            let repetitions = Repetitions {
                count,
                arity: arity as u64,
                result: repeated(&|step| step.node),
                operands: std::array::from_fn(|k| {
                    if k < arity { repeated(&|step| step.operands[k]) } else { Repeated::default() }
                }),
                buffers,
                buffer_words,
                extra: work.extra(),
                ..Repetitions::default()
            };
            Task::Repeat(work.clone(), descriptors.add([repetitions]))
        }
        Code::Interpreter(functions) => {
            let formulas = group.members.iter().map(|&member| formula(member, layout, base, descriptors));
            let formulas = Vec::from_iter(formulas);
            let first = descriptors.add(formulas).get();
            Task::Interpret(
                functions.clone(),
                descriptors.add([Formulas { first, count, buffers, buffer_words }]),
            )
        }
        Code::Tapes(_) | Code::Choice | Code::Gathering | Code::ColumnSummary => {
            unreachable!("only searches and batches have these")
        }
    };
    let workspace = group.needs_workspace().then(|| Address::in_arena(base, layout.workspaces[stage]));
    KernelLaunch::new(task, group.blocks, workspace)
}
