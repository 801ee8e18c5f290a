//! Moving values into a device's memory and out of it.

use std::ops::Range;

use bytemuck::Pod;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::Stop;

use super::allocator::Allocator;
use super::launch::{Address, OperandTable};
use crate::plan::invalid_reason;
use crate::value::buffer::{Buffer, copy};
use crate::{Result, Type, Value};

pub const SLOT_BYTES: usize = size_of::<Slot>();

/// The offsets of a value's two parts in the arena.
#[derive(Clone, Default)]
pub struct ValueOffsets {
    pub slot: usize,
    pub payload: Range<usize>,
    /// The address of a payload that lies outside the arena.
    pub outside: Option<u64>,
}

impl ValueOffsets {
    /// Memory of its own for this value.
    pub fn take(allocator: &mut Allocator, value: &Value) -> Self {
        let slot = allocator.take(SLOT_BYTES).start;
        let payload = allocator.take(value.payload().len().next_multiple_of(8));
        Self { slot, payload, outside: value.device_payload().map(|payload| payload.address) }
    }

    /// The address of the payload, if the arena is at `base`.
    pub fn payload_address(&self, base: u64) -> u64 {
        self.outside.unwrap_or(base + self.payload.start as u64)
    }
}

/// The host's copy of a part of an arena, on its way up.
pub struct Image<'a> {
    pub bytes: &'a mut [u8],
    /// The offset in the arena at which it starts.
    pub origin: usize,
    /// The arena's device address.
    pub base: u64,
}

impl Image<'_> {
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        copy(bytes, &mut self.bytes[offset - self.origin..][..bytes.len()]);
    }

    pub fn write_value(&mut self, offsets: &ValueOffsets, value: &Value) {
        let inside = self.base + offsets.payload.start as u64;
        let data_pointer = value.device_payload().map_or(inside, |payload| payload.address);
        let slot = Slot { data_pointer, ..value.slot() };
        self.write(offsets.slot, bytemuck::bytes_of(&slot));
        self.write(offsets.payload.start, value.payload());
    }
}

/// What kernels read to learn their work, such as tables of operands. They are put together on the
/// host, for a known device address.
pub struct Descriptors {
    address: u64,
    pub bytes: Vec<u8>,
}

impl Descriptors {
    pub fn at(address: u64) -> Self {
        Self { address, bytes: Vec::new() }
    }

    /// Adds items whose size is a multiple of 8, and gives the address of the first.
    pub fn add<T: Pod>(&mut self, items: impl IntoIterator<Item = T>) -> Address<T> {
        let address = Address::in_arena(self.address, self.bytes.len());
        items.into_iter().for_each(|item| self.bytes.extend_from_slice(bytemuck::bytes_of(&item)));
        address
    }

    pub fn add_table(&mut self, slots: impl ExactSizeIterator<Item = Address<Slot>>) -> OperandTable {
        let table =
            OperandTable { first: Address::in_arena(self.address, self.bytes.len()), len: slots.len() };
        self.add(slots.map(Address::get));
        table
    }

    /// The item at an address.
    pub fn read<T: Pod>(&self, address: Address<T>) -> T {
        bytemuck::pod_read_unaligned(&self.bytes[(address.get() - self.address) as usize..][..size_of::<T>()])
    }
}

/// The slot at the start of `bytes`.
pub fn read_slot(bytes: &[u8]) -> Slot {
    bytemuck::pod_read_unaligned(&bytes[..SLOT_BYTES])
}

/// The value whose slot and payload start these downloads, or `None` if it has outgrown its room.
pub fn read_value(ty: &Type, slot: &[u8], payload: &[u8]) -> Result<Option<Value>> {
    let slot = read_slot(slot);
    if let Some(Stop::Outgrown(_)) = Stop::of(&slot) {
        return Ok(None);
    }
    Ok(Some(match invalid_reason(&slot)? {
        Some(reason) => Value::invalid_like(ty, reason),
        None => Value::from_slot(
            ty,
            &slot,
            Buffer::copy_of(&payload[..slot.count as usize * ty.kind().element_bytes()])?,
        ),
    }))
}
