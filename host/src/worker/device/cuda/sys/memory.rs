//! Memory on the device, and memory on the host that the device can copy.

use std::ops::Range;
use std::ptr::null_mut;

use super::api::{OUT_OF_MEMORY, SUCCESS};
use super::{Context, Handle};
use crate::{Error, Result};

/// Device memory.
pub struct Memory {
    context: Context,
    address: u64,
    bytes: usize,
}

impl Memory {
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        let mut address = 0;
        let mut status = SUCCESS;
        let allocated = context.call("allocate memory", |api| {
            // SAFETY: a place for the result.
            status = unsafe { (api.cuMemAlloc_v2)(&raw mut address, bytes) };
            status
        });
        if status == OUT_OF_MEMORY {
            let mut free = 0;
            context.call("measure its memory", |api| {
                // SAFETY: places for the results.
                unsafe { (api.cuMemGetInfo_v2)(&raw mut free, &mut 0) }
            })?;
            return Err(Error::out_of_memory(bytes, free));
        }
        allocated.map(|()| Self { context: context.clone(), address, bytes })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn len(&self) -> usize {
        self.bytes
    }

    /// The address of a range of it.
    pub(super) fn part(&self, range: &Range<usize>) -> u64 {
        assert!(range.end <= self.bytes, "a copy must stay within the arena");
        self.address + range.start as u64
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: allocated in this context; the queue has waited for its stream.
        self.context.release(|api| unsafe { (api.cuMemFree_v2)(self.address) });
    }
}

/// Page-locked host memory, which the device copies without the host's help.
pub struct Pinned {
    context: Context,
    pub(super) start: Handle,
    bytes: usize,
}

impl Pinned {
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        let mut start = null_mut();
        let bytes = bytes.max(1);
        // SAFETY: a place for the result, which then holds `bytes` bytes.
        unsafe {
            context.call("pin host memory", |api| (api.cuMemAllocHost_v2)(&raw mut start, bytes))?;
            start.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self { context: context.clone(), start: Handle(start), bytes })
    }

    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: ours and initialised; whoever queues a copy keeps away until it has ended.
        unsafe { std::slice::from_raw_parts_mut(self.start.0.cast(), self.bytes) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: allocated in this context; the queue has waited for its stream.
        self.context.release(|api| unsafe { (api.cuMemFreeHost)(self.start.0) });
    }
}
