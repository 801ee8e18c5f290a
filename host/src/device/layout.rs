//! Where everything lies in a program's arena.
//!
//! | part | copied |
//! | --- | --- |
//! | each input's slot and payload | up, on an update |
//! | constants, operand tables, workspaces, the slots of intermediates | up, once |
//! | the slots of outputs | up once, and down with each execution |
//! | the payloads of outputs | down, with each execution |
//! | the payloads of intermediates, and scratch | never |

use std::ops::Range;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{MAX_BLOCKS, WORK_PER_BLOCK, workspace_words};

use super::arena::{Cursor, Place, SLOT_BYTES, put};
use super::driver::{Code, Driver, Kernel};
use super::rooms::Need;
use crate::plan::{Chain, End, Port, Step, Work};
use crate::{Program, Result, Value};

struct StepPlace {
    work: Work,
    table: usize,
    scratch: Range<usize>,
    blocks: usize,
    workspace: Option<usize>,
    /// The steps that make its operands.
    after: Vec<usize>,
}

pub struct Layout {
    /// By node.
    pub places: Vec<Place>,
    steps: Vec<StepPlace>,
    pub needs: Vec<Need>,
    /// The slots of all steps. What must be uploaded once ends here.
    pub step_slots: Range<usize>,
    /// The slots and payloads of the outputs that steps make.
    pub results: Range<usize>,
    pub bytes: usize,
}

impl Layout {
    pub fn new(driver: &dyn Driver, program: &Program, inputs: &[Value], needs: Vec<Need>) -> Result<Self> {
        let (schedule, nodes) = (program.schedule(), program.nodes());
        let (mut cursor, mut places) = (Cursor::default(), vec![Place::default(); nodes.len()]);
        for inputs_now in [true, false] {
            for (node, value) in
                given(program, inputs).filter(|&(node, _)| nodes[node].is_input() == inputs_now)
            {
                places[node] = Place::take(&mut cursor, value);
            }
        }

        let works: Vec<_> =
            schedule.steps.iter().zip(&needs).map(|(step, need)| work_of(program, step, need)).collect();
        driver.prepare(&mut works.iter().cloned().map(Code::Step))?;
        let mut maker = vec![None; nodes.len()];
        let mut steps: Vec<StepPlace> = Vec::with_capacity(needs.len());
        for (position, ((step, need), work)) in schedule.steps.iter().zip(&needs).zip(works).enumerate() {
            let mut after: Vec<usize> = step.operands.iter().filter_map(|&node| maker[node]).collect();
            after.sort_unstable();
            after.dedup();
            let (table, blocks) = (
                cursor.take(8 * step.operands.len()).start,
                driver.blocks(&Code::Step(work.clone()), need.elements)?,
            );
            steps.push(StepPlace { work, table, blocks, after, scratch: 0..0, workspace: None });
            maker[step.node] = Some(position);
        }
        let workspace_bytes =
            8 * workspace_words(steps.iter().map(|step| step.blocks.min(MAX_BLOCKS)).max().unwrap_or(1));
        let mut workspaces = Heirlooms::new(steps.len());
        for (position, step) in steps.iter_mut().enumerate() {
            let mut free = workspaces.inherit(&step.after);
            if step.blocks > 1 {
                let workspace = reuse(&mut free, workspace_bytes, &mut cursor);
                step.workspace = Some(workspace.start);
                free.push(workspace);
            }
            workspaces.leave(position, free);
        }

        let mut is_output = vec![false; nodes.len()];
        schedule.outputs.iter().for_each(|&node| is_output[node] = true);
        let first_slot = cursor.take(0).start;
        for step in schedule.steps.iter().filter(|step| !is_output[step.node]) {
            places[step.node].slot = cursor.take(SLOT_BYTES).start;
        }
        let first_result = cursor.0;
        let outputs = || schedule.steps.iter().zip(&needs).filter(|(step, _)| is_output[step.node]);
        outputs().for_each(|(step, _)| places[step.node].slot = cursor.take(SLOT_BYTES).start);
        let step_slots = first_slot..cursor.0;
        let payload_bytes = |node: usize, need: &Need| 8 * need.room.payload_words(nodes[node].ty().kind());
        outputs()
            .for_each(|(step, need)| places[step.node].payload = cursor.take(payload_bytes(step.node, need)));
        let results = first_result..cursor.0;

        let mut buffers = Heirlooms::new(steps.len());
        for (position, ((step, need), place)) in schedule.steps.iter().zip(&needs).zip(&mut steps).enumerate()
        {
            let mut free = buffers.inherit(&place.after);
            if !is_output[step.node] {
                places[step.node].payload = reuse(&mut free, payload_bytes(step.node, need), &mut cursor);
            }
            place.scratch = reuse(&mut free, 8 * need.room.scratch_words, &mut cursor);
            let read_last =
                step.operands.iter().filter(|&&node| maker[node].is_some() && schedule.uses[node] == 1);
            free.extend(read_last.map(|&node| places[node].payload.clone()).chain([place.scratch.clone()]));
            buffers.leave(position, free);
        }
        Ok(Self { places, steps, needs, step_slots, results, bytes: cursor.0.max(1) })
    }

    /// Writes the inputs and constants whose slots lie in `image`, which starts at the offset `origin`.
    pub fn write_given(
        &self,
        program: &Program,
        inputs: &[Value],
        base: u64,
        image: &mut [u8],
        origin: usize,
    ) {
        let covered = origin..origin + image.len();
        for (node, value) in
            given(program, inputs).filter(|&(node, _)| covered.contains(&self.places[node].slot))
        {
            self.places[node].write(value, base, image, origin);
        }
    }

    /// Writes the tables, workspaces and slots of the steps into `image`, which starts with the arena.
    pub fn write_steps(&self, program: &Program, base: u64, image: &mut [u8]) {
        let first_table = self.steps.first().map_or(image.len(), |step| step.table);
        image[first_table..].fill(0);
        for ((step, place), need) in program.schedule().steps.iter().zip(&self.steps).zip(&self.needs) {
            let table: Vec<u64> =
                step.operands.iter().map(|&node| base + self.places[node].slot as u64).collect();
            put(image, 0, place.table, bytemuck::cast_slice(&table));
            let slot = Slot {
                data_pointer: base + self.places[step.node].payload.start as u64,
                scratch_pointer: base + place.scratch.start as u64,
                capacity: need.room.capacity as i32,
                ..Slot::default()
            };
            put(image, 0, self.places[step.node].slot, bytemuck::bytes_of(&slot));
        }
    }

    pub fn kernels(&self, program: &Program, base: u64) -> Vec<Kernel> {
        let address = |offset: usize| base + offset as u64;
        let steps = program.schedule().steps.iter().zip(&self.steps).zip(&self.needs);
        steps
            .map(|((step, place), need)| {
                let (table, output) =
                    ((address(place.table), step.operands.len()), address(self.places[step.node].slot));
                let workspace = place.workspace.map_or(0, address);
                let kernel = Kernel::step(
                    &place.work,
                    place.blocks,
                    table,
                    output,
                    need.room.scratch_words,
                    workspace,
                );
                Kernel { after: place.after.clone(), ..kernel }
            })
            .collect()
    }
}

/// A step's work. A large element-wise operation is a chain of one link, whose generated loop streams best.
fn work_of(program: &Program, step: &Step, need: &Need) -> Work {
    if step.elementwise().is_none() || need.elements <= 8 * WORK_PER_BLOCK {
        return step.work.clone();
    }
    // Numbering the operands by position keeps the step's table, even where one is repeated.
    let arity = step.operands.len();
    let alone = Step { node: arity, work: step.work.clone(), operands: (0..arity).collect() };
    let port = |position: usize| Port::of(program.kind(step.operands[position]));
    Work::Chain(Chain::new(&[alone], &[arity], port, End::Array(program.kind(step.node))).0.into())
}

/// The inputs and constants that are in use, by node.
pub fn given<'a>(program: &'a Program, inputs: &'a [Value]) -> impl Iterator<Item = (usize, &'a Value)> {
    let used = (0..program.nodes().len()).filter(|&node| program.schedule().uses[node] > 0);
    used.filter_map(|node| Some((node, program.given(node, inputs)?)))
}

/// Memory that is free once a step has ended. Only its first successor gets it, and that one waits
/// for the step anyway, so reuse never ties independent branches together.
struct Heirlooms(Vec<Vec<Range<usize>>>);

impl Heirlooms {
    /// The largest blocks are kept; more would only slow the search.
    const KEPT: usize = 16;

    fn new(steps: usize) -> Self {
        Self(vec![Vec::new(); steps])
    }

    fn inherit(&mut self, predecessors: &[usize]) -> Vec<Range<usize>> {
        predecessors.iter().flat_map(|&step| std::mem::take(&mut self.0[step])).collect()
    }

    fn leave(&mut self, step: usize, mut free: Vec<Range<usize>>) {
        free.retain(|block| !block.is_empty());
        free.sort_unstable_by_key(|block| std::cmp::Reverse(block.len()));
        free.truncate(Self::KEPT);
        self.0[step] = free;
    }
}

/// The smallest free block that holds `bytes`, or else a new one.
fn reuse(free: &mut Vec<Range<usize>>, bytes: usize, cursor: &mut Cursor) -> Range<usize> {
    let fitting =
        (0..free.len()).filter(|&k| bytes > 0 && free[k].len() >= bytes).min_by_key(|&k| free[k].len());
    fitting.map_or_else(|| cursor.take(bytes), |k| free.swap_remove(k))
}
