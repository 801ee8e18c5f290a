//! Outputs that stay on the device. Each launch writes them to new memory, since the caller keeps the old.

use std::sync::Arc;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::Stop;

use super::layout::Layout;
use super::{Graph, Output};
use crate::plan::invalid_reason;
use crate::worker::device::arena::{SLOT_BYTES, read_slot};
use crate::worker::device::memory::Memory;
use crate::worker::device::{Counters, DeviceWorker};
use crate::{Program, Result, Value};

#[derive(Clone)]
pub struct Staying {
    pub node: usize,
    /// The slot through which its step learns its memory.
    initial: Slot,
    /// The offset of that slot in the downloaded results.
    slot: usize,
    /// The offset of its payload in `memory`.
    payload: usize,
    /// That of the last launch.
    memory: Option<Arc<Memory>>,
}

impl Staying {
    /// `image` is what the arena starts with.
    pub fn new(node: usize, layout: &Layout, image: &[u8]) -> Self {
        let offsets = &layout.values[node];
        Self {
            node,
            initial: read_slot(&image[offsets.slot..]),
            slot: offsets.slot - layout.results.start,
            payload: offsets.payload.start,
            memory: None,
        }
    }

    /// As [`Output::read`].
    pub fn read(&self, program: &Program, results: &[u8]) -> Result<Option<Value>> {
        let slot = read_slot(&results[self.slot..]);
        if let Some(Stop::Outgrown(_)) = Stop::of(&slot) {
            return Ok(None);
        }
        let ty = program.node(self.node).ty();
        if let Some(reason) = invalid_reason(&slot).map_err(|error| error.at(program.describe(self.node)))? {
            return Ok(Some(Value::invalid_like(&ty, reason)));
        }
        let sizes = [slot.rows, slot.columns].map(|size| Some(size as usize));
        let memory = self.memory.as_ref().expect("each launch has its room");
        Value::on_device(ty.with_sizes(&sizes[..ty.kind().rank()])?, memory.payload(self.payload)).map(Some)
    }
}

fn staying(outputs: &mut [Output]) -> impl Iterator<Item = &mut Staying> {
    outputs.iter_mut().filter_map(|output| if let Output::Staying(own) = output { Some(own) } else { None })
}

impl Graph {
    /// Points the outputs that stay at new memory. The last launch must have ended.
    pub fn renew_room(&mut self, worker: &DeviceWorker, counters: &mut Counters) -> Result<()> {
        if self.layout.staying.is_empty() {
            return Ok(());
        }
        // If the caller has dropped the old memory too, it can serve again.
        staying(&mut self.outputs).for_each(|output| output.memory = None);
        let memory = Memory::new(worker, self.layout.staying_bytes, |_| Ok(()))?;
        for output in staying(&mut self.outputs) {
            let slot = Slot { data_pointer: memory.address + output.payload as u64, ..output.initial };
            let start = self.layout.results.start + output.slot;
            let fill = &mut |bytes: &mut [u8]| bytes.copy_from_slice(bytemuck::bytes_of(&slot));
            self.queue.upload(start..start + SLOT_BYTES, fill)?;
            counters.uploads += 1;
            output.memory = Some(memory.clone());
        }
        Ok(())
    }
}
