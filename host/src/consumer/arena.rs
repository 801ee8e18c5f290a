//! Values to and from one block of device memory.

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{Stop, check_slot, place};

use super::SlotPlan;
use crate::value::buffer::Buffer;
use crate::{Error, ErrorKind, Result, Value};

const SLOT_BYTES: usize = size_of::<Slot>();

/// Slots and their memory, for one upload and one download.
///
/// The arena starts with its slots, in the order in which they were added, so a kernel can index
/// them as an array of `MathBlockSlot`.
#[derive(Clone, Debug, Default)]
pub struct Arena {
    entries: Vec<Entry>,
    /// The bytes after the slots.
    end: usize,
}

#[derive(Clone, Debug)]
struct Entry {
    plan: SlotPlan,
    value: Option<Value>,
    /// Offsets from the end of the slots.
    payload: usize,
    scratch: usize,
}

impl Entry {
    fn payload_bytes(&self) -> usize {
        self.plan.capacity() * self.plan.ty().kind().element_bytes()
    }
}

impl Arena {
    /// An empty arena.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a slot that holds `value`, and returns its index.
    ///
    /// # Errors
    /// If the arena's size cannot be represented.
    pub fn input(&mut self, value: &Value) -> Result<usize> {
        self.add(SlotPlan::of(value), Some(value.clone()))
    }

    /// Adds a slot for a result, and returns its index. It is invalid until an operation writes it.
    ///
    /// # Errors
    /// If the arena's size cannot be represented.
    pub fn output(&mut self, plan: &SlotPlan) -> Result<usize> {
        self.add(*plan, None)
    }

    fn add(&mut self, plan: SlotPlan, value: Option<Value>) -> Result<usize> {
        let mut entry = Entry { plan, value, payload: 0, scratch: 0 };
        let too_large = || ErrorKind::TooLarge("the arena's size cannot be represented".into());
        let (payload, end) = place(self.end, entry.payload_bytes()).ok_or_else(too_large)?;
        let (scratch, end) = place(end, plan.scratch_bytes())
            .filter(|&(_, end)| end < usize::MAX / 4)
            .ok_or_else(too_large)?;
        (entry.payload, entry.scratch, self.end) = (payload, scratch, end);
        self.entries.push(entry);
        Ok(self.entries.len() - 1)
    }

    /// The bytes to allocate on the device.
    pub fn bytes(&self) -> usize {
        self.slot_bytes() + self.end
    }

    fn slot_bytes(&self) -> usize {
        self.entries.len() * SLOT_BYTES
    }

    /// An entry's slot before any operation has run.
    fn slot(&self, entry: &Entry, base: u64) -> Slot {
        let address = |offset: usize| base.wrapping_add((self.slot_bytes() + offset) as u64);
        Slot {
            data_pointer: address(entry.payload),
            scratch_pointer: address(entry.scratch),
            capacity: entry.plan.capacity() as i32,
            ..entry.value.as_ref().map_or_else(Slot::default, Value::slot)
        }
    }

    /// The arena's bytes, for an allocation at the device address `base`.
    ///
    /// # Errors
    /// If `base` is not aligned to 8 bytes, or the host has too little memory.
    pub fn encode(&self, base: u64) -> Result<Vec<u8>> {
        if !base.is_multiple_of(8) {
            return Err(Error::malformed(format!("the arena's address {base:#x} is not aligned to 8 bytes")));
        }
        let mut image =
            bytemuck::try_zeroed_vec(self.bytes()).map_err(|()| Error::out_of_memory(self.bytes(), 0))?;
        for (index, entry) in self.entries.iter().enumerate() {
            image[index * SLOT_BYTES..][..SLOT_BYTES]
                .copy_from_slice(bytemuck::bytes_of(&self.slot(entry, base)));
            let payload = entry.value.as_ref().map_or(&[][..], Value::payload);
            image[self.slot_bytes() + entry.payload..][..payload.len()].copy_from_slice(payload);
        }
        Ok(image)
    }

    /// The value in a slot of an `image` that was downloaded from `base`.
    ///
    /// # Errors
    /// If the slot is corrupt, its capacity was too small, or the dispatcher refused the call.
    pub fn decode(&self, index: usize, base: u64, image: &[u8]) -> Result<Value> {
        let entry = self
            .entries
            .get(index)
            .ok_or_else(|| Error::malformed(format!("the arena has no slot {index}")))?;
        if image.len() != self.bytes() {
            return Err(Error::malformed(format!(
                "the image has {} bytes, and the arena {}",
                image.len(),
                self.bytes()
            )));
        }
        let slot: Slot = bytemuck::pod_read_unaligned(&image[index * SLOT_BYTES..][..SLOT_BYTES]);
        let ty = entry.plan.ty();
        let room = &image[self.slot_bytes() + entry.payload..][..entry.payload_bytes()];
        let corrupt = |fault| Error::malformed(format!("slot {index} is corrupt: {fault}"));
        let payload = check_slot(ty.kind(), &slot, &self.slot(entry, base), room).map_err(corrupt)?;
        let refused = |message| Err(Error::from(message).at(format_args!("slot {index}")));
        match Stop::of(&slot) {
            None => Ok(Value::from_slot(&ty, &slot, Buffer::copy_of(payload)?)),
            Some(Stop::Invalid(reason)) => Ok(Value::invalid_like(&ty, reason)),
            Some(Stop::Outgrown(0)) => {
                refused(ErrorKind::TooLarge("an operand's capacity was too small".into()))
            }
            Some(Stop::Outgrown(count)) => refused(ErrorKind::TooLarge(format!(
                "the result needs a capacity of {count}, not {}",
                slot.capacity
            ))),
            Some(Stop::BadCall) => refused(ErrorKind::Unsupported(
                "the dispatcher has no such operation with that many inputs".into(),
            )),
            Some(Stop::Fault) => refused(ErrorKind::Internal("an operation broke its plan".into())),
        }
    }
}
