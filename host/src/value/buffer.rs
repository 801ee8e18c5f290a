//! The memory behind values, and its reuse.

use std::any::Any;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::{Error, Result};

/// Smaller buffers are left to the allocator, which reuses them well.
const MIN_POOLED_WORDS: usize = 1 << 12;
const MAX_POOLED_BUFFERS: usize = 32;
const MAX_POOLED_WORDS: usize = 1 << 27;

/// The words of a payload or of scratch. One that came from a pool goes back to it.
#[derive(Debug, Default)]
pub struct Buffer {
    pub words: Vec<f64>,
    pool: Weak<BufferPool>,
}

impl Buffer {
    /// A downloaded payload, which need not be aligned or fill its last word.
    pub fn copy_of(bytes: &[u8]) -> Result<Self> {
        let mut words = zeroed(bytes.len().div_ceil(8))?;
        copy(bytes, &mut bytemuck::cast_slice_mut(&mut words)[..bytes.len()]);
        Ok(words.into())
    }
}

/// The numbers of an array: our own, or those of a caller who lends them.
pub enum Payload {
    Owned(Buffer),
    Borrowed(Lender),
    /// The host has no words of such a value, so it never leaves the device worker that made it.
    OnDevice(DevicePayload),
}

/// Numbers in a device's memory.
#[derive(Clone)]
pub struct DevicePayload {
    pub address: u64,
    /// What keeps them there.
    pub memory: Arc<dyn Any + Send + Sync>,
}

/// The doubles that were a [value's](crate::Value::into_numbers), and may now be changed. Their memory goes back
/// to the worker that made them.
#[derive(Debug)]
pub struct Numbers {
    pub(super) buffer: Buffer,
    pub(super) len: usize,
}

impl AsMut<[f64]> for Numbers {
    fn as_mut(&mut self) -> &mut [f64] {
        &mut self.buffer.words[..self.len]
    }
}

impl Payload {
    pub fn words(&self) -> &[f64] {
        match self {
            Self::Owned(buffer) => &buffer.words,
            Self::Borrowed(lender) => lender.numbers(),
            Self::OnDevice(_) => &[],
        }
    }
}

/// An owner of numbers. It is asked for them once, since `as_ref` might answer otherwise a second time.
pub struct Lender {
    numbers: *const [f64],
    _owner: Arc<dyn AsRef<[f64]> + Send + Sync>,
}

#[allow(unsafe_code)]
// SAFETY: it stands for a shared slice and its owner, which may both be sent and shared.
unsafe impl Send for Lender {}
#[allow(unsafe_code)]
// SAFETY: as for `Send`.
unsafe impl Sync for Lender {}

impl Lender {
    pub fn new(owner: impl AsRef<[f64]> + Send + Sync + 'static) -> Self {
        let owner = Arc::new(owner);
        Self { numbers: (*owner).as_ref(), _owner: owner }
    }

    #[allow(unsafe_code)]
    pub fn numbers(&self) -> &[f64] {
        // SAFETY: the slice was borrowed from the owner, which stays alive, in its place and unchanged.
        unsafe { &*self.numbers }
    }
}

impl From<Vec<f64>> for Buffer {
    fn from(words: Vec<f64>) -> Self {
        Self { words, pool: Weak::new() }
    }
}

/// Copies to or from a device's staging memory. One thread alone would not keep up with the bus.
pub fn copy(from: &[u8], to: &mut [u8]) {
    const SHARE: usize = 1 << 20;
    if from.len() < 2 * SHARE {
        return to.copy_from_slice(from);
    }
    crate::threads::for_each(to.chunks_mut(SHARE).zip(from.chunks(SHARE)), |(to, from)| {
        to.copy_from_slice(from)
    });
}

/// Zeroed words, or an error where the system has no room for them.
pub fn zeroed(words: usize) -> Result<Vec<f64>> {
    let mut zeros =
        bytemuck::try_zeroed_vec(words).map_err(|()| Error::out_of_memory(words.saturating_mul(8), 0))?;
    prefer_huge_pages(&mut zeros);
    Ok(zeros)
}

/// Faulting in small pages takes longer than most operations on them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn prefer_huge_pages(words: &mut [f64]) {
    #[repr(align(2097152))]
    struct HugePage([u8; 1 << 21]);
    // SAFETY: any bytes are a page, and the advice changes no content. If it is refused, nothing is lost.
    unsafe {
        if let (_, pages @ [first, _, ..], _) = words.align_to::<HugePage>() {
            libc::madvise(first.0.as_ptr().cast_mut().cast(), size_of_val(pages), libc::MADV_HUGEPAGE);
        }
    }
}

#[cfg(not(target_os = "linux"))]
fn prefer_huge_pages(_: &mut [f64]) {}

/// Dead buffers. Reusing one saves clearing it and faulting its pages in, which costs more than an addition.
#[derive(Debug, Default)]
pub struct BufferPool(Mutex<Vec<Vec<f64>>>);

impl BufferPool {
    /// At least `words` words, with any content.
    pub fn take(self: &Arc<Self>, words: usize) -> Result<Buffer> {
        if words < MIN_POOLED_WORDS {
            return Ok(vec![0.0; words].into());
        }
        let mut free = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        // The newest is the likeliest to be in a cache.
        let fitting =
            free.iter().rposition(|buffer| (words..=words.saturating_mul(2)).contains(&buffer.len()));
        let reused = fitting.map(|index| free.remove(index));
        drop(free);
        Ok(Buffer { words: reused.map_or_else(|| zeroed(words), Ok)?, pool: Arc::downgrade(self) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let Some(pool) = self.pool.upgrade().filter(|_| self.words.len() <= MAX_POOLED_WORDS) else { return };
        // In a forked child, the lock may be held by a thread that is gone.
        let Ok(mut free) = pool.0.try_lock() else { return };
        free.push(std::mem::take(&mut self.words));
        while free.len() > MAX_POOLED_BUFFERS || free.iter().map(Vec::len).sum::<usize>() > MAX_POOLED_WORDS {
            free.remove(0);
        }
    }
}
