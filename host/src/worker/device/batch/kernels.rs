//! The kernels of a piece. All that differs between pieces is in their descriptors, so one list of launches serves all.

use std::ops::Range;

use bytemuck::Zeroable;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::repeat::{Repeated, Repetitions, form};
use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, Gathering};

use super::layout::{Layout, Storage, buffer_words};
use super::passes::{Pass, Variable};
use crate::batch::Selection;
use crate::worker::device::arena::Descriptors;
use crate::worker::device::driver::Driver;
use crate::worker::device::launch::{Address, Code, KernelLaunch, StepTask, Task};
use crate::{Kind, Result};

/// The descriptors of one piece, and the kernels that read them. Every piece of an arena has the same addresses.
pub struct PieceDescriptors {
    pub all: Descriptors,
    pub passes: Vec<Task>,
    pub aggregations: Vec<Address<ColumnSummary>>,
    pub choice: Option<Address<Choice>>,
    gatherings: Vec<Address<Gathering>>,
}

/// Some samples in one arena.
struct Piece<'a> {
    layout: &'a Layout<'a>,
    base: u64,
    /// The position of the first within the batch.
    first: u64,
    count: u64,
}

impl Piece<'_> {
    fn address(&self, offset: usize) -> u64 {
        self.base + offset as u64
    }

    /// A variable as a chain sees it.
    fn slot(&self, variable: &Variable) -> Slot {
        let data_pointer = match &self.layout.storage[variable] {
            Storage::Shared { value, offsets } => {
                return Slot {
                    scalar_value: value.word(),
                    data_pointer: self.address(offsets.payload.start),
                    ..value.slot()
                };
            }
            Storage::Index => self.layout.batch.samples.start + self.first,
            Storage::Words(records) | Storage::Arrays { slots: records, .. } => {
                records.address(self.base, self.first)
            }
        };
        Slot { data_pointer, count: self.count as i32, ..Slot::default() }
    }

    /// A variable as a repeated step sees it.
    fn repeated(&self, variable: &Variable) -> Repeated {
        let form = match &self.layout.storage[variable] {
            Storage::Shared { offsets, .. } => {
                return Repeated { address: self.address(offsets.slot), form: form::SHARED };
            }
            Storage::Arrays { .. } => form::SLOTS,
            _ if self.layout.batch.program.kind(variable.node()) == Kind::Boolean => form::BOOLEANS,
            _ => form::SCALARS,
        };
        Repeated { address: self.slot(variable).data_pointer, form }
    }

    fn describe_pass(&self, pass: &Pass, all: &mut Descriptors) -> Task {
        let (Code::Step(work) | Code::Repeat(work)) = &pass.code else { unreachable!("a pass runs steps") };
        let Some(position) = pass.repeated else {
            let slots = Vec::from_iter(pass.operands.iter().map(|operand| all.add([self.slot(operand)])));
            let operands = all.add_table(slots.into_iter());
            let output = all.add(pass.results.iter().map(|result| self.slot(result)));
            return Task::Step(StepTask { work: work.clone(), operands, output, scratch_words: 0 });
        };
        let operand =
            |k: usize| pass.operands.get(k).map(|operand| self.repeated(operand)).unwrap_or_default();
        let repetitions = Repetitions {
            count: self.count,
            arity: pass.operands.len() as u64,
            operands: std::array::from_fn(operand),
            result: self.repeated(&pass.results[0]),
            buffers: self.address(self.layout.buffers),
            buffer_words: buffer_words(&self.layout.needs[position]) as u64,
            extra: work.extra(),
            ..Repetitions::default()
        };
        Task::Repeat(work.clone(), all.add([repetitions]))
    }
}

impl PieceDescriptors {
    /// The descriptors for these positions of the batch, in the arena at `base`.
    pub fn new(layout: &Layout, base: u64, samples: &Range<u64>, selection: Option<Selection>) -> Self {
        let count = samples.end - samples.start;
        let piece = Piece { layout, base, first: samples.start, count };
        let mut all = Descriptors::at(piece.address(layout.descriptors.start));
        let passes = layout.passes.list.iter().map(|pass| piece.describe_pass(pass, &mut all)).collect();

        let words = |output: usize| piece.slot(&layout.passes.outputs[output]).data_pointer;
        let mut aggregations = Vec::new();
        for (&output, offsets) in layout.batch.aggregated.iter().zip(&layout.aggregates) {
            aggregations.push(all.add([ColumnSummary {
                column: words(output),
                count,
                edges: piece.address(offsets.edges.start),
                edge_count: offsets.edges.len() as u64 / 8,
                memory: piece.address(offsets.memory),
                ..ColumnSummary::zeroed()
            }]));
        }
        let choice = selection.map(|selection| {
            let group = Choice::group_for(layout.piece, selection.limit);
            selection.descriptor(words, count as usize, group, piece.address(layout.choice))
        });
        let choice = choice.map(|choice| all.add([choice]));
        let mut gatherings = Vec::new();
        for (download, to) in layout.gathered() {
            gatherings.push(all.add([Gathering {
                choice: choice.map_or(0, Address::get),
                count,
                from: download.from.address(base, samples.start),
                stride: download.from.stride as u64 / 8,
                words: download.from.bytes as u64 / 8,
                to: to.address(base, samples.start),
            }]));
        }
        Self { all, passes, aggregations, choice, gatherings }
    }

    /// The kernels that read these descriptors, in the order in which they run.
    pub fn kernels(&self, driver: &dyn Driver, layout: &Layout, base: u64) -> Result<Vec<KernelLaunch>> {
        let mut kernels = Vec::new();
        for (pass, task) in layout.passes.list.iter().zip(&self.passes) {
            kernels.push(KernelLaunch::new(task.clone(), layout.blocks(driver, pass)?, None));
        }
        let mut add_team = |task: Task, elements: usize| -> Result<()> {
            let blocks = driver.blocks(&task.code(), elements)?;
            kernels.push(KernelLaunch::new(
                task,
                blocks,
                Some(Address::in_arena(base, layout.workspace.start)),
            ));
            Ok(())
        };
        for &descriptor in &self.aggregations {
            add_team(Task::Summarise(descriptor), layout.piece)?;
        }
        if let Some(descriptor) = self.choice {
            add_team(Task::Choose(descriptor), layout.piece)?;
        }
        for ((download, _), &descriptor) in layout.gathered().zip(&self.gatherings) {
            add_team(Task::Gather(descriptor), layout.most_rows().saturating_mul(download.from.bytes / 8))?;
        }
        Ok(kernels)
    }
}
