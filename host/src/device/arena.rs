//! Laying out a device's memory, and moving values into it and out of it.

use std::ops::Range;

use bytemuck::Pod;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{MAX_BLOCKS, Stop, workspace_words};

use crate::plan::invalid_reason;
use crate::value::buffer::{Buffer, copy};
use crate::{Result, Type, Value};

pub const SLOT_BYTES: usize = size_of::<Slot>();
/// A workspace for a grid of any size.
pub const WORKSPACE_BYTES: usize = 8 * workspace_words(MAX_BLOCKS);

/// Hands out offsets in order.
#[derive(Default)]
pub struct Cursor(pub usize);

impl Cursor {
    /// A large block starts on a boundary that suits the GPU's memory transactions.
    pub fn take(&mut self, bytes: usize) -> Range<usize> {
        let start =
            self.0.checked_next_multiple_of(if bytes >= 1024 { 256 } else { 16 }).unwrap_or(usize::MAX);
        self.0 = start.saturating_add(bytes);
        start..self.0
    }
}

/// Where a value lies.
#[derive(Clone, Default)]
pub struct Place {
    pub slot: usize,
    pub payload: Range<usize>,
}

impl Place {
    pub fn take(cursor: &mut Cursor, value: &Value) -> Self {
        Self {
            slot: cursor.take(SLOT_BYTES).start,
            payload: cursor.take(value.payload().len().next_multiple_of(8)),
        }
    }

    /// Writes the value into `image`, which starts at the offset `origin` of the arena at `base`.
    pub fn write(&self, value: &Value, base: u64, image: &mut [u8], origin: usize) {
        let slot = Slot { data_pointer: base + self.payload.start as u64, ..value.slot() };
        put(image, origin, self.slot, bytemuck::bytes_of(&slot));
        put(image, origin, self.payload.start, value.payload());
    }
}

/// Tables and orders that are put together on the host, for a known device address.
pub struct Sheet {
    address: u64,
    pub bytes: Vec<u8>,
}

impl Sheet {
    pub fn at(address: u64) -> Self {
        Self { address, bytes: Vec::new() }
    }

    /// Adds items whose size is a multiple of 8, and gives the address of the first.
    pub fn add<T: Pod>(&mut self, items: impl IntoIterator<Item = T>) -> u64 {
        let address = self.address + self.bytes.len() as u64;
        items.into_iter().for_each(|item| self.bytes.extend_from_slice(bytemuck::bytes_of(&item)));
        address
    }

    /// The item at an address.
    pub fn read<T: Pod>(&self, address: u64) -> T {
        bytemuck::pod_read_unaligned(&self.bytes[(address - self.address) as usize..][..size_of::<T>()])
    }
}

/// Writes `bytes` at the arena's `offset` into `image`, which starts at the offset `origin`.
pub fn put(image: &mut [u8], origin: usize, offset: usize, bytes: &[u8]) {
    copy(bytes, &mut image[offset - origin..][..bytes.len()]);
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
