//! An arena with a graph of kernels over it: a resident program, or one wave of a population.

mod group;
mod interpreter;
mod kernels;
mod layout;
mod staying;

use std::ops::Range;

use mathblocks_ops::Slot;

pub use group::{Group, Member};

use super::DeviceWorker;
use super::allocator::Stages;
use super::arena::{Descriptors, Image, read_slot, read_value};
use super::driver::{Counters, Queue};
use super::launch::Code;
use crate::{Program, Result, Type, Value};
use layout::Layout;
use staying::Staying;

pub struct Graph {
    /// First, because dropping it waits for the kernels, which may write to memory that the outputs hold.
    queue: Box<dyn Queue>,
    layout: Layout,
    /// These are looked up once, since doing so for each execution would take longer than many kernels.
    outputs: Vec<Output>,
    /// The elements that each of the layout's inputs was planned with.
    counts: Vec<usize>,
    /// Whether descriptors hold the addresses of payloads, as an interpreter's do.
    binds_addresses: bool,
}

/// Where to find one output after an execution.
pub enum Output {
    /// An input or a constant.
    Given { node: usize },
    /// A step's result, with offsets into the downloaded results.
    Made { node: usize, ty: Type, slot: usize, payload: usize },
    /// A step's result that stays on the device.
    Staying(Staying),
}

impl Output {
    /// Its value, or `None` if it has outgrown its room.
    pub fn read(&self, program: &Program, inputs: &[Value], results: &[u8]) -> Result<Option<Value>> {
        match *self {
            Self::Given { node } => Ok(program.given(node, inputs).cloned()),
            Self::Made { node, ty, slot, payload } => read_value(&ty, &results[slot..], &results[payload..])
                .map_err(|error| error.at(program.describe(node))),
            Self::Staying(ref staying) => staying.read(program, results),
        }
    }
}

impl Graph {
    /// Allocates the arena, uploads all that the kernels start from, and records them. Each group is
    /// one of the `stages`, and `outputs` are nodes.
    ///
    /// If it `leaves_arrays`, those among the outputs stay on the device, and each launch needs [new room](Self::renew_room) for them.
    #[allow(clippy::too_many_arguments)]
    pub fn load(
        worker: &DeviceWorker,
        program: &Program,
        inputs: &[Value],
        groups: &[Group],
        stages: &Stages,
        outputs: &[usize],
        leaves_arrays: bool,
        counters: &mut Counters,
    ) -> Result<Self> {
        let layout = Layout::new(program, inputs, groups, stages, outputs, leaves_arrays);
        let mut queue = worker.allocate(layout.bytes, layout.results.clone())?;
        let base = queue.base();
        let mut descriptors = Descriptors::at(base + layout.descriptors.start as u64);
        let kernels = Vec::from_iter(groups.iter().enumerate().map(|(stage, group)| {
            let mut launch = kernels::of(group, stage, &layout, base, &mut descriptors);
            launch.after = stages.predecessors(stage).to_vec();
            launch
        }));
        let mut staying = Vec::new();
        queue.upload(0..layout.step_slots.end, &mut |bytes| {
            bytes[layout.descriptors.start..].fill(0);
            bytes[layout.descriptors.clone()][..descriptors.bytes.len()].copy_from_slice(&descriptors.bytes);
            let image = &mut Image { bytes, origin: 0, base };
            layout.write_given(layout.inputs.iter().chain(&layout.constants), program, inputs, image);
            layout.write_step_slots(groups, image);
            staying.extend(layout.staying.iter().map(|&node| Staying::new(node, &layout, image.bytes)));
        })?;
        *counters = Counters {
            plans: counters.plans + 1,
            uploads: counters.uploads + 1,
            kernels: groups.len() as u64,
            graph_depth: stages.depth() as u64,
            widest_grid: groups.iter().map(|group| group.blocks as u64).max().unwrap_or(0),
            arena_bytes: layout.bytes as u64,
            ..*counters
        };
        queue.record(kernels)?;

        let output = |&node: &usize| match program.given(node, inputs) {
            Some(_) => Output::Given { node },
            None if let Some(found) = staying.iter().find(|staying| staying.node == node) => {
                Output::Staying(found.clone())
            }
            None => Output::Made {
                node,
                ty: program.node(node).ty(),
                slot: layout.values[node].slot - layout.results.start,
                payload: layout.values[node].payload.start - layout.results.start,
            },
        };
        let count = |&node: &usize| program.given(node, inputs).map_or(0, Value::count);
        Ok(Self {
            queue,
            outputs: outputs.iter().map(output).collect(),
            counts: layout.inputs.iter().map(count).collect(),
            binds_addresses: groups.iter().any(|group| matches!(group.code, Code::Interpreter(_))),
            layout,
        })
    }

    /// Whether the arena has room for these inputs, and the kernels will find them.
    pub fn fits(&self, program: &Program, inputs: &[Value]) -> bool {
        let Layout { inputs: nodes, values, .. } = &self.layout;
        nodes.iter().zip(&self.counts).all(|(&node, &count)| {
            let Some(value) = program.given(node, inputs) else { return true };
            let outside = value.device_payload().map(|payload| payload.address);
            value.payload().len() <= values[node].payload.len()
                && (outside.is_none() || value.count() <= count)
                && (!self.binds_addresses || outside == values[node].outside)
        })
    }

    /// Uploads the inputs from the first node that has changed to the last, in one copy. They must [fit](Self::fits).
    pub fn upload_inputs(
        &mut self,
        program: &Program,
        inputs: &[Value],
        is_changed: impl Fn(usize) -> bool,
        counters: &mut Counters,
    ) -> Result<()> {
        let layout = &self.layout;
        let Some(first) = layout.inputs.iter().position(|&node| is_changed(node)) else { return Ok(()) };
        let last = layout.inputs.iter().rposition(|&node| is_changed(node)).unwrap_or(first);
        let origin = layout.values[layout.inputs[first]].slot;
        let last_node = layout.inputs[last];
        let end = layout.values[last_node].payload.start + payload_bytes(program, inputs, last_node);
        let base = self.queue.base();
        counters.uploads += 1;
        self.queue.upload(origin..end, &mut |bytes| {
            let image = &mut Image { bytes, origin, base };
            layout.write_given(&layout.inputs[first..=last], program, inputs, image);
        })
    }

    pub fn launch(&mut self, counters: &mut Counters) -> Result<()> {
        self.queue.launch()?;
        counters.launches += 1;
        Ok(())
    }

    /// Queues a download of what the [`Output`]s read.
    pub fn download_results(&mut self, counters: &mut Counters) -> Result<()> {
        self.download(self.layout.results.clone(), counters)
    }

    fn download(&mut self, part: Range<usize>, counters: &mut Counters) -> Result<()> {
        self.queue.download(part.clone())?;
        counters.downloads += 1;
        counters.downloaded_bytes += part.len() as u64;
        Ok(())
    }

    /// Waits, and passes the outputs and each download to `read`, in order.
    pub fn synchronize(
        &mut self,
        counters: &mut Counters,
        read: &mut dyn FnMut(&[Output], &[u8]),
    ) -> Result<()> {
        counters.synchronizations += 1;
        self.queue.synchronize(&mut |bytes| read(&self.outputs, bytes))
    }

    /// The slots of the graph's values after an execution, by node.
    pub fn slots(
        &mut self,
        program: &Program,
        inputs: &[Value],
        counters: &mut Counters,
    ) -> Result<Vec<Slot>> {
        let part = self.layout.step_slots.clone();
        self.download(part.clone(), counters)?;
        let mut downloaded = Vec::new();
        self.synchronize(counters, &mut |_, bytes| downloaded = bytes.to_vec())?;
        let slot = |node: usize| match (program.given(node, inputs), self.layout.values[node].slot) {
            (Some(value), _) => value.slot(),
            (None, offset) if part.contains(&offset) => read_slot(&downloaded[offset - part.start..]),
            (None, _) => Slot::default(),
        };
        Ok((0..self.layout.values.len()).map(slot).collect())
    }
}

fn payload_bytes(program: &Program, inputs: &[Value], node: usize) -> usize {
    program.given(node, inputs).map_or(0, |value| value.payload().len())
}
