//! The arena of some formulas. Their steps run level by level, and a level reuses the memory of
//! values that earlier levels read last.
//!
//! | part | copied |
//! | --- | --- |
//! | inputs | up, on an update |
//! | constants, the slots of intermediates | up, once |
//! | the slots of outputs | up once, and down with each execution |
//! | the payloads of outputs | down, with each execution |
//! | the payloads of intermediates, frames, the workspace | never |
//! | the kernels' orders | up, once |

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use mathblocks_ops::Slot;

use super::kernels::{Group, groups};
use crate::device::arena::{Cursor, Place, SLOT_BYTES, Sheet, WORKSPACE_BYTES, put, read_slot, read_value};
use crate::device::driver::{Kernel, Queue};
use crate::device::rooms::Need;
use crate::device::{Counters, DeviceWorker};
use crate::plan::Step;
use crate::{Population, Program, Result, Type, Value};

pub struct Wave {
    pub formulas: Vec<usize>,
    /// The positions of its steps in the schedule, in order, and the room that each has.
    pub steps: Vec<(usize, Need)>,
    layout: Layout,
    /// The outputs of its formulas, in order. Looking them up for each execution would take longer than many kernels.
    outputs: Vec<Output>,
    queue: Box<dyn Queue>,
}

/// What one execution of a wave gave.
pub struct Results {
    /// Each formula with its outputs, or with none if one has outgrown its room.
    pub formulas: Vec<(usize, Option<Vec<Value>>)>,
    /// The host memory that those take.
    pub bytes: usize,
}

enum Output {
    /// An input or a constant, by its node.
    Given(usize),
    /// A step's result, with offsets into the downloaded bytes.
    Made { ty: Type, slot: usize, payload: usize },
}

#[derive(Default)]
pub struct Layout {
    /// By node.
    pub places: HashMap<usize, Place>,
    /// The nodes of the inputs and then of the constants, and how many are inputs.
    given: (Vec<usize>, usize),
    /// The nodes that steps make.
    made: Vec<usize>,
    inputs_end: usize,
    slots: Range<usize>,
    results: Range<usize>,
    pub frames: usize,
    pub workspace: Range<usize>,
}

/// Free blocks by their size, which is rounded up by at most an eighth so that like values can share.
#[derive(Default)]
struct Heap(HashMap<usize, Vec<Range<usize>>>);

impl Heap {
    fn take(&mut self, bytes: usize, cursor: &mut Cursor) -> Range<usize> {
        let bytes = bytes.next_multiple_of((bytes.next_power_of_two() / 16).max(16));
        self.0.get_mut(&bytes).and_then(Vec::pop).unwrap_or_else(|| cursor.take(bytes))
    }

    fn give_back(&mut self, block: Range<usize>) {
        self.0.entry(block.len()).or_default().push(block);
    }
}

impl Layout {
    /// Places the values. `uses` counts the readers of each node, and `outputs` are nodes.
    fn new(
        program: &Program,
        inputs: &[Value],
        groups: &[Group],
        outputs: &[usize],
        mut uses: Vec<u32>,
        cursor: &mut Cursor,
    ) -> Self {
        let mut given: Vec<_> =
            (0..uses.len()).filter(|&node| uses[node] > 0 && program.given(node, inputs).is_some()).collect();
        given.sort_by_key(|&node| !program.nodes()[node].is_input());
        let input_count = given.partition_point(|&node| program.nodes()[node].is_input());
        let steps = || groups.iter().flat_map(|group| &group.steps);
        let (mut places, mut inputs_end) = (HashMap::with_capacity(given.len() + steps().count()), 0);
        for (k, &node) in given.iter().enumerate() {
            places.insert(node, Place::take(cursor, program.given(node, inputs).expect("just checked")));
            inputs_end = if k < input_count { cursor.0 } else { inputs_end };
        }

        let mut is_output = vec![false; uses.len()];
        outputs.iter().for_each(|&node| is_output[node] = true);
        let (inner, outer): (Vec<_>, Vec<_>) = steps().partition(|(step, _)| !is_output[step.node]);
        let first_slot = cursor.take(SLOT_BYTES * (inner.len() + outer.len())).start;
        let (slots, first_result) = (first_slot..cursor.0, first_slot + SLOT_BYTES * inner.len());
        let made: Vec<_> = inner.iter().chain(&outer).map(|(step, _): &&(&Step, Need)| step.node).collect();
        places.extend(
            made.iter()
                .enumerate()
                .map(|(k, &node)| (node, Place { slot: first_slot + k * SLOT_BYTES, payload: 0..0 })),
        );
        let bytes = |(step, need): &(&Step, Need)| 8 * need.room.payload_words(program.kind(step.node));
        for output in outer {
            places.get_mut(&output.0.node).expect("just placed").payload = cursor.take(bytes(output));
        }
        let (results, mut heap) = (first_result..cursor.0, Heap::default());
        for level in groups.chunk_by(|a, b| a.level == b.level) {
            let steps = level.iter().flat_map(|group| &group.steps);
            for step in steps.clone().filter(|(step, _)| !is_output[step.node]) {
                places.get_mut(&step.0.node).expect("placed above").payload = heap.take(bytes(step), cursor);
            }
            for &node in steps.flat_map(|(step, _)| &step.operands) {
                uses[node] -= 1;
                if uses[node] == 0 && program.given(node, inputs).is_none() {
                    heap.give_back(places[&node].payload.clone());
                }
            }
        }
        let frames = cursor.take(groups.iter().map(Group::frame_bytes).max().unwrap_or(0)).start;
        let workspace =
            cursor.take(if groups.iter().any(|group| group.together) { WORKSPACE_BYTES } else { 0 });
        Self { places, given: (given, input_count), made, inputs_end, slots, results, frames, workspace }
    }

    fn write_given(&self, nodes: &[usize], program: &Program, inputs: &[Value], base: u64, image: &mut [u8]) {
        for &node in nodes {
            self.places[&node].write(
                program.given(node, inputs).expect("an input or a constant"),
                base,
                image,
                0,
            );
        }
    }
}

impl Wave {
    /// Plans the formulas for these inputs and these needs of all steps, and uploads them.
    pub fn load(
        worker: &DeviceWorker,
        population: &Population,
        formulas: Vec<usize>,
        (inputs, needs): (&[Value], &[Need]),
        counters: &mut Counters,
    ) -> Result<Self> {
        let (program, schedule) = (population.joined(), population.interpreted());
        let outputs: Vec<_> = formulas
            .iter()
            .flat_map(|&formula| &schedule.outputs[population.outputs(formula)])
            .copied()
            .collect();
        let (mut uses, mut steps) = (vec![0; schedule.uses.len()], Vec::new());
        outputs.iter().for_each(|&node| uses[node] += 1);
        for (position, step) in schedule.steps.iter().enumerate().rev() {
            if uses[step.node] > 0 {
                step.operands.iter().for_each(|&node| uses[node] += 1);
                steps.push((position, needs[position]));
            }
        }
        steps.reverse();
        let groups = groups(
            worker,
            uses.len(),
            steps.iter().map(|&(position, need)| (&schedule.steps[position], need)),
        )?;
        let mut cursor = Cursor::default();
        let layout = Layout::new(program, inputs, &groups, &outputs, uses, &mut cursor);
        let orders = cursor.take(groups.iter().map(Group::order_bytes).sum());

        let mut queue = worker.allocate(cursor.0.max(8), layout.results.clone())?;
        let (base, at) = (queue.base(), |base: u64, offset: usize| base + offset as u64);
        queue.clear(layout.workspace.clone())?;
        queue.upload(0..layout.slots.end, &mut |image| {
            layout.write_given(&layout.given.0, program, inputs, base, image);
            for (step, need) in groups.iter().flat_map(|group| &group.steps) {
                let (place, capacity) = (&layout.places[&step.node], need.room.capacity as i32);
                let (data_pointer, scratch_pointer) =
                    (at(base, place.payload.start), at(base, layout.frames));
                put(
                    image,
                    0,
                    place.slot,
                    bytemuck::bytes_of(&Slot { data_pointer, scratch_pointer, capacity, ..Slot::default() }),
                );
            }
        })?;
        let mut sheet = Sheet::at(at(base, orders.start));
        let kernels: Vec<_> = groups.iter().map(|group| group.kernel(&layout, base, &mut sheet)).collect();
        queue.upload(orders.start..orders.start + sheet.bytes.len(), &mut |image| {
            image.copy_from_slice(&sheet.bytes)
        })?;
        *counters = Counters {
            plans: counters.plans + 1,
            uploads: counters.uploads + 2,
            kernels: kernels.len() as u64,
            graph_depth: kernels.len() as u64,
            widest_grid: kernels.iter().map(|kernel| kernel.blocks as u64).max().unwrap_or(0),
            arena_bytes: cursor.0 as u64,
            ..*counters
        };
        queue.record(Kernel::in_turn(kernels))?;
        let output = |node: usize| {
            let (place, origin) = (&layout.places[&node], layout.results.start);
            if program.given(node, inputs).is_some() {
                return Output::Given(node);
            }
            let ty = program.nodes()[node].ty();
            Output::Made { ty, slot: place.slot - origin, payload: place.payload.start - origin }
        };
        let outputs = outputs.into_iter().map(output).collect();
        Ok(Self { formulas, steps, layout, outputs, queue })
    }

    fn input_nodes(&self) -> &[usize] {
        &self.layout.given.0[..self.layout.given.1]
    }

    /// Whether the arena has room for these inputs.
    pub fn fits(&self, population: &Population, inputs: &[Value]) -> bool {
        let bytes = |node| population.joined().given(node, inputs).map_or(0, |value| value.payload().len());
        self.input_nodes().iter().all(|&node| bytes(node) <= self.layout.places[&node].payload.len())
    }

    pub fn upload_inputs(
        &mut self,
        population: &Population,
        inputs: &[Value],
        counters: &mut Counters,
    ) -> Result<()> {
        let (nodes, base, layout) = (self.input_nodes().to_vec(), self.queue.base(), &self.layout);
        counters.uploads += 1;
        self.queue.upload(0..layout.inputs_end, &mut |image| {
            layout.write_given(&nodes, population.joined(), inputs, base, image)
        })
    }

    /// Downloads a part, waits, and reads it.
    fn fetch<T>(
        &mut self,
        part: Range<usize>,
        counters: &mut Counters,
        read: impl Fn(&Layout, &[Output], &[u8]) -> T,
    ) -> Result<T> {
        (counters.downloads, counters.synchronizations) =
            (counters.downloads + 1, counters.synchronizations + 1);
        counters.downloaded_bytes += part.len() as u64;
        self.queue.download(part)?;
        let mut answer = None;
        self.queue.synchronize(&mut |bytes| answer = Some(read(&self.layout, &self.outputs, bytes)))?;
        Ok(answer.expect("there was a download"))
    }

    /// Runs the wave, and downloads its outputs.
    pub fn execute(
        &mut self,
        population: &Population,
        inputs: &[Value],
        counters: &mut Counters,
    ) -> Result<Results> {
        self.queue.launch()?;
        counters.launches += 1;
        let (program, formulas) = (population.joined(), self.formulas.clone());
        self.fetch(self.layout.results.clone(), counters, |_, mut outputs, bytes| {
            // By slot. Formulas that have one array as their output share one copy of it.
            let mut arrays = HashMap::<usize, Value>::new();
            let mut read = |output: &Output| match *output {
                Output::Given(node) => Ok(program.given(node, inputs).cloned()),
                Output::Made { slot, .. } if arrays.contains_key(&slot) => Ok(arrays.get(&slot).cloned()),
                Output::Made { ty, slot, payload } => {
                    let value = read_value(&ty, &bytes[slot..], &bytes[payload..])?;
                    let array = value.as_ref().filter(|value| value.held_bytes() > 0);
                    arrays.extend(array.map(|array| (slot, array.clone())));
                    Ok(value)
                }
            };
            let mut outputs = |formula| {
                let own = outputs.split_off(..population.outputs(formula).len()).expect("each was listed");
                own.iter().map(&mut read).collect::<Result<_>>()
            };
            let formulas =
                formulas.iter().map(|&formula| Ok((formula, outputs(formula)?))).collect::<Result<_>>()?;
            Ok(Results { formulas, bytes: arrays.values().map(Value::held_bytes).sum() })
        })?
    }

    /// The slots of all steps after an execution, by node.
    pub fn slots(&mut self, counters: &mut Counters) -> Result<HashMap<usize, Slot>> {
        self.fetch(self.layout.slots.clone(), counters, |layout, _, bytes| {
            layout.made.iter().copied().zip(bytes.chunks(SLOT_BYTES).map(read_slot)).collect()
        })
    }
}
