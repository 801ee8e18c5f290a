//! Device memory that outlives a run: our own, or another library's.

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::DeviceWorker;
use super::driver::Queue;
use crate::value::buffer::{DevicePayload, copy, zeroed};
use crate::{Error, Result};

/// The bytes of one copy, which bounds the pinned memory.
pub const COPY_BYTES: usize = 32 << 20;
/// Chains load and store pairs of doubles.
const ALIGNMENT: u64 = 16;

pub struct Memory {
    pub worker: DeviceWorker,
    pub address: u64,
    bytes: usize,
    /// Whether it holds only what values may hold. Another library that has the address may write anything there.
    is_trusted: AtomicBool,
    owner: Owner,
}

enum Owner {
    Queue(Mutex<Box<dyn Queue>>),
    Foreign { _admission: Box<dyn Send + Sync>, _owner: Box<dyn Send + Sync> },
}

fn lock(queue: &Mutex<Box<dyn Queue>>) -> MutexGuard<'_, Box<dyn Queue>> {
    queue.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Memory {
    /// So many bytes, which `fill` may write through the queue. Its commands have ended when this returns.
    pub fn new(
        worker: &DeviceWorker,
        bytes: usize,
        fill: impl FnOnce(&mut dyn Queue) -> Result<()>,
    ) -> Result<Arc<Self>> {
        let mut queue = worker.allocate(bytes.max(8), 0..0)?;
        fill(&mut *queue)?;
        queue.synchronize(&mut |_| {})?;
        Ok(Arc::new(Self {
            worker: worker.clone(),
            address: queue.base(),
            bytes,
            is_trusted: true.into(),
            owner: Owner::Queue(queue.into()),
        }))
    }

    /// Another library's memory, or a copy of it if it is not aligned for our kernels.
    ///
    /// # Safety
    /// As for [`DeviceWorker::borrow_array`].
    pub unsafe fn foreign(
        worker: &DeviceWorker,
        address: u64,
        bytes: usize,
        owner: Box<dyn Send + Sync>,
    ) -> Result<Arc<Self>> {
        if !address.is_multiple_of(8) {
            return Err(Error::malformed(format!("the address {address:#x} is not aligned for doubles")));
        }
        let admission = worker.driver.admit(address..address + bytes as u64)?;
        let memory = Self {
            worker: worker.clone(),
            address,
            bytes,
            is_trusted: false.into(),
            owner: Owner::Foreign { _admission: admission, _owner: owner },
        };
        if address.is_multiple_of(ALIGNMENT) { Ok(memory.into()) } else { memory.duplicate(0..bytes) }
    }

    /// A copy of a part, which is trusted no more than the original.
    pub fn duplicate(&self, part: Range<usize>) -> Result<Arc<Self>> {
        let copy = Self::new(&self.worker, part.len(), |queue| self.copy_to(queue, part.clone()))?;
        copy.is_trusted.store(self.is_trusted(), Ordering::Relaxed);
        Ok(copy)
    }

    /// Queues a copy of a part to the start of an arena, and waits for it.
    fn copy_to(&self, queue: &mut dyn Queue, part: Range<usize>) -> Result<()> {
        assert!(part.end <= self.bytes, "a copy must stay within the memory");
        // SAFETY: the part lies in this memory, which is borrowed until the copy has ended.
        unsafe { queue.copy_from(self.address + part.start as u64, 0..part.len()) }?;
        queue.synchronize(&mut |_| {})
    }

    pub fn is_trusted(&self) -> bool {
        self.is_trusted.load(Ordering::Relaxed)
    }

    pub fn distrust(&self) {
        self.is_trusted.store(false, Ordering::Relaxed);
    }

    /// Notes that another library gets the address, and may queue work on it.
    pub fn expose(&self) {
        self.distrust();
        if let Owner::Queue(queue) = &self.owner {
            lock(queue).expose();
        }
    }

    pub fn belongs_to(&self, worker: &DeviceWorker) -> bool {
        std::ptr::addr_eq(Arc::as_ptr(&self.worker.driver), Arc::as_ptr(&worker.driver))
    }

    /// The payload of a value that starts at this offset.
    pub fn payload(self: &Arc<Self>, offset: usize) -> DevicePayload {
        DevicePayload { address: self.address + offset as u64, memory: self.clone() }
    }

    /// Downloads a part, as words. Another library's memory has no queue, so it passes through an arena of ours.
    pub fn download(&self, part: Range<usize>) -> Result<Vec<f64>> {
        let mut words = zeroed(part.len().div_ceil(8))?;
        let bytes = &mut bytemuck::cast_slice_mut::<f64, u8>(&mut words)[..part.len()];
        for (start, to) in part.step_by(COPY_BYTES).zip(bytes.chunks_mut(COPY_BYTES)) {
            let piece = start..start + to.len();
            let mut fetch = |queue: &mut dyn Queue, range| {
                queue.download(range)?;
                queue.synchronize(&mut |from| copy(from, to))
            };
            match &self.owner {
                Owner::Queue(queue) => fetch(&mut **lock(queue), piece)?,
                Owner::Foreign { .. } => {
                    let mut queue = self.worker.driver.allocate(piece.len(), 0..0)?;
                    self.copy_to(&mut *queue, piece.clone())?;
                    fetch(&mut *queue, 0..piece.len())?;
                }
            }
        }
        Ok(words)
    }
}
