//! Where everything lies in a graph's arena.
//!
//! | part | copied |
//! | --- | --- |
//! | each input's slot and payload | up, on an update |
//! | constants, descriptors, workspaces, the slots of intermediates | up, once |
//! | the slots of outputs | up once, and down with each execution |
//! | the payloads of outputs | down, with each execution |
//! | the payloads of intermediates, and scratch | never |
//!
//! An input that is on the device already has only its slot here, as has an output that stays there.

use std::ops::Range;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{MAX_BLOCKS, workspace_words};

use super::group::{Group, Member};
use crate::worker::device::allocator::{Allocator, Stages, Temporary};
use crate::worker::device::arena::{Image, SLOT_BYTES, ValueOffsets};
use crate::worker::device::launch::Address;
use crate::{DeviceArray, Program, Value};

/// Other libraries expect the alignment of the driver's own allocations.
const ARRAY_ALIGNMENT: usize = 256;

#[derive(Default)]
pub struct Layout {
    /// By node.
    pub values: Vec<ValueOffsets>,
    /// The nodes of the inputs that are in use, in the order of their offsets.
    pub inputs: Vec<usize>,
    /// The nodes of the constants that are in use.
    pub constants: Vec<usize>,
    pub descriptors: Range<usize>,
    /// By stage.
    pub workspaces: Vec<usize>,
    /// By stage.
    pub scratch: Vec<usize>,
    /// The slots of all steps. What must be uploaded once ends here.
    pub step_slots: Range<usize>,
    /// The slots and payloads of the outputs that steps make.
    pub results: Range<usize>,
    pub bytes: usize,
    /// The nodes of the outputs that stay on the device. The offsets of their payloads are in a block of their own.
    pub staying: Vec<usize>,
    /// The size of that block.
    pub staying_bytes: usize,
}

impl Layout {
    /// Each group is one of the `stages`, and `outputs` are nodes. With `leaves_arrays`, those that can stay on the device do.
    pub fn new(
        program: &Program,
        inputs: &[Value],
        groups: &[Group],
        stages: &Stages,
        outputs: &[usize],
        leaves_arrays: bool,
    ) -> Self {
        let node_count = program.nodes().len();
        let members = || groups.iter().flat_map(|group| &group.members);
        let mut is_output = vec![false; node_count];
        outputs.iter().for_each(|&node| is_output[node] = true);
        let mut is_used = is_output.clone();
        members().flat_map(|member| &member.step.operands).for_each(|&node| is_used[node] = true);

        let allocator = &mut Allocator::default();
        let mut layout = Self { values: vec![ValueOffsets::default(); node_count], ..Self::default() };
        let given = (0..node_count).filter(|&node| is_used[node] && program.given(node, inputs).is_some());
        (layout.inputs, layout.constants) = given.partition(|&node| program.node(node).is_input());
        for &node in layout.inputs.iter().chain(&layout.constants) {
            layout.values[node] = ValueOffsets::take(allocator, given_value(program, inputs, node));
        }
        layout.descriptors = allocator.take(groups.iter().map(Group::descriptor_bytes).sum());
        layout.workspaces = share_workspaces(allocator, groups, stages);

        let (results, intermediates): (Vec<&Member>, Vec<_>) =
            members().partition(|member| is_output[member.step.node]);
        layout.step_slots = allocator.take(SLOT_BYTES * (intermediates.len() + results.len()));
        for (k, member) in intermediates.iter().chain(&results).enumerate() {
            layout.values[member.step.node].slot = layout.step_slots.start + k * SLOT_BYTES;
        }
        let block = &mut Allocator::default();
        for member in results {
            let node = member.step.node;
            let bytes = payload_bytes(program, member);
            layout.values[node].payload = if leaves_arrays && DeviceArray::holds(program.kind(node)) {
                layout.staying.push(node);
                block.take(bytes.next_multiple_of(ARRAY_ALIGNMENT))
            } else {
                allocator.take(bytes)
            };
        }
        layout.staying_bytes = block.end();
        layout.results = layout.step_slots.start + SLOT_BYTES * intermediates.len()..allocator.end();

        layout.share_temporaries(allocator, program, groups, stages, &is_output);
        Self { bytes: allocator.end().max(8), ..layout }
    }

    /// Places the scratch of each stage, and the payload of each intermediate.
    fn share_temporaries(
        &mut self,
        allocator: &mut Allocator,
        program: &Program,
        groups: &[Group],
        stages: &Stages,
        is_output: &[bool],
    ) {
        let scratch =
            groups.iter().enumerate().map(|(stage, group)| Temporary::new(group.scratch_bytes(), stage));
        let mut temporaries = Vec::from_iter(scratch);
        // By node: the position of its payload among the temporaries.
        let mut positions: Vec<Option<usize>> = vec![None; is_output.len()];
        for (stage, group) in groups.iter().enumerate() {
            for member in &group.members {
                for position in member.step.operands.iter().filter_map(|&node| positions[node]) {
                    temporaries[position].read_in(stage);
                }
                if !is_output[member.step.node] {
                    positions[member.step.node] = Some(temporaries.len());
                    temporaries.push(Temporary::new(payload_bytes(program, member), stage));
                }
            }
        }
        let offsets = allocator.share(stages, &temporaries);
        for member in groups.iter().flat_map(|group| &group.members) {
            if let Some(position) = positions[member.step.node] {
                let start = offsets[position];
                self.values[member.step.node].payload =
                    start..start.saturating_add(payload_bytes(program, member));
            }
        }
        self.scratch = offsets[..groups.len()].to_vec();
    }

    /// A node's slot in the arena at `base`.
    pub fn slot(&self, node: usize, base: u64) -> Address<Slot> {
        Address::in_arena(base, self.values[node].slot)
    }

    /// Writes the values of these inputs or constants.
    pub fn write_given<'a>(
        &self,
        nodes: impl IntoIterator<Item = &'a usize>,
        program: &Program,
        inputs: &[Value],
        image: &mut Image,
    ) {
        for &node in nodes {
            image.write_value(&self.values[node], given_value(program, inputs, node));
        }
    }

    /// Writes the slots through which the steps learn their memory.
    pub fn write_step_slots(&self, groups: &[Group], image: &mut Image) {
        for (group, &scratch) in groups.iter().zip(&self.scratch) {
            for Member { step, need } in &group.members {
                let offsets = &self.values[step.node];
                let slot = Slot {
                    data_pointer: image.base + offsets.payload.start as u64,
                    scratch_pointer: image.base + scratch as u64,
                    capacity: need.room.capacity as i32,
                    ..Slot::default()
                };
                image.write(offsets.slot, bytemuck::bytes_of(&slot));
            }
        }
    }
}

/// The offset of each stage's workspace. Kernels rely on how the last one left it, so it never holds anything else.
fn share_workspaces(allocator: &mut Allocator, groups: &[Group], stages: &Stages) -> Vec<usize> {
    let widest = groups.iter().filter(|group| group.needs_workspace()).map(|group| group.blocks).max();
    let bytes = 8 * workspace_words(widest.unwrap_or(1).min(MAX_BLOCKS));
    let workspace = |(stage, group): (usize, &Group)| {
        Temporary::new(if group.needs_workspace() { bytes } else { 0 }, stage)
    };
    allocator.share(stages, &Vec::from_iter(groups.iter().enumerate().map(workspace)))
}

fn given_value<'a>(program: &'a Program, inputs: &'a [Value], node: usize) -> &'a Value {
    program.given(node, inputs).expect("the node is an input or a constant")
}

fn payload_bytes(program: &Program, member: &Member) -> usize {
    8 * member.need.room.payload_words(program.kind(member.step.node))
}
