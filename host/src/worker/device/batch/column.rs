//! Columns in a device's memory. Scalars and booleans are a word for each sample; any other kind is
//! a slot for each, and a payload for each at equal distances.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::canonical;

use crate::batch::{ColumnStorage, Description, DeviceColumn, Extent, is_word};
use crate::worker::device::DeviceWorker;
use crate::worker::device::allocator::Allocator;
use crate::worker::device::arena::{SLOT_BYTES, read_value};
use crate::worker::device::driver::{Driver, Queue};
use crate::{BatchInput, Error, Kind, Reason, Result, Type, Value};

/// The words that one host thread copies at a time. One thread alone would not keep up with the bus.
const SHARE: usize = 1 << 16;
/// The bytes of one copy, which bounds the pinned memory.
const COPY_BYTES: usize = 32 << 20;

/// The memory behind a [`DeviceColumn`]: an arena that starts with its words or slots.
pub struct Stored {
    pub heads: u64,
    pub payloads: u64,
    pub stride: usize,
    queue: Mutex<Box<dyn Queue>>,
    driver: Weak<dyn Driver>,
}

/// Where in an arena some samples go: their words or slots, and their payloads.
#[derive(Clone, Copy)]
pub struct Destination {
    pub heads: usize,
    pub payloads: usize,
    /// The bytes from one payload to the next.
    pub stride: usize,
}

/// Queues the upload of these samples of a host column.
pub fn upload(
    queue: &mut dyn Queue,
    input: &BatchInput,
    kind: Kind,
    samples: Range<usize>,
    Destination { heads, payloads, stride }: Destination,
) -> Result<()> {
    let first = samples.start;
    let len = samples.len();
    if is_word(kind) {
        let feed = input.feed(0).expect("a column of words on the host");
        return queue.upload(heads..heads + 8 * len, &mut |image| {
            let shares = bytemuck::cast_slice_mut(image).chunks_mut(SHARE).enumerate();
            crate::threads::for_each(shares, |(k, words)| feed.copy_to(first + k * SHARE, words));
        });
    }
    let sample = |k: usize| {
        let (all, rows, columns) = match *input {
            BatchInput::Values(values) => return (values[first + k].slot(), values[first + k].payload()),
            BatchInput::Vectors(all, length) => (all, length, 0),
            BatchInput::Matrices(all, rows, columns) => (all, rows, columns),
            _ => unreachable!("these are the columns of arrays on the host"),
        };
        let numbers = &all[(first + k) * stride / 8..][..stride / 8];
        let count = (stride / 8) as i32;
        let slot = Slot {
            valid: 1,
            rows: rows as i32,
            columns: columns as i32,
            count,
            capacity: count,
            ..Slot::default()
        };
        let is_valid = kind.has_holes() || numbers.iter().all(|number| number.is_finite());
        (
            if is_valid { slot } else { Value::invalid_like(&Type::new(kind), Reason::NotFinite).slot() },
            bytemuck::cast_slice(numbers),
        )
    };
    let address = queue.base() + payloads as u64;
    let share = (8 * SHARE / (SLOT_BYTES + stride)).max(1);
    queue.upload(heads..heads + SLOT_BYTES * len, &mut |image| {
        let shares = (0..).step_by(share).zip(bytemuck::cast_slice_mut::<u8, Slot>(image).chunks_mut(share));
        crate::threads::for_each(shares, |(start, slots)| {
            for (k, slot) in (start..).zip(slots) {
                *slot = Slot { data_pointer: address + (k * stride) as u64, ..sample(k).0 };
            }
        });
    })?;
    queue.upload(payloads..payloads + stride * len, &mut |image| {
        let shares = (0..).step_by(share).zip(image.chunks_mut(share * stride.max(1)));
        crate::threads::for_each(shares, |(start, places)| {
            for (k, place) in (start..).zip(places.chunks_mut(stride)) {
                let payload = sample(k).1;
                place[..payload.len()].copy_from_slice(payload);
                if kind.has_holes() {
                    let cells = bytemuck::cast_slice_mut::<u8, f64>(&mut place[..payload.len()]);
                    cells.iter_mut().for_each(|cell| *cell = canonical(*cell));
                }
            }
        });
    })
}

/// Copies downloaded words, with one NaN for all that are invalid.
pub fn read_words(bytes: &[u8], words: &mut [f64]) {
    let shares = words.chunks_mut(SHARE).zip(bytemuck::cast_slice::<u8, f64>(bytes).chunks(SHARE));
    crate::threads::for_each(shares, |(to, from)| {
        to.iter_mut().zip(from).for_each(|(to, &word)| *to = canonical(word))
    });
}

impl DeviceWorker {
    /// Copies a column to the device, where it stays for later batches of this worker and its clones.
    ///
    /// # Errors
    /// If the input is no column on the host, its values differ in kind, or it does not fit.
    pub fn upload(&self, column: BatchInput) -> Result<DeviceColumn> {
        let description = column.describe()?;
        let Some(len) = description.len.filter(|_| !matches!(column, BatchInput::Resident(_))) else {
            return Err(Error::malformed("only a column on the host can be uploaded"));
        };
        let kind = description.types.first().map_or(Kind::Scalar, Type::kind);
        if let Some(other) = description.types.iter().find(|ty| ty.kind() != kind) {
            return Err(Error::unfit("a value of the column", format_args!("a {kind}"), other));
        }
        let extent = column.extent();
        let head = if is_word(kind) { 8 } else { SLOT_BYTES };
        let stride = extent.stride();
        let mut allocator = Allocator::default();
        allocator.take(head * len);
        let payloads = allocator.take(stride.saturating_mul(len)).start;
        let mut queue = self.allocate(allocator.end().max(8), 0..0)?;
        let step = (COPY_BYTES / (head + stride)).max(1);
        for first in (0..len).step_by(step) {
            let to = Destination { heads: head * first, payloads: payloads + stride * first, stride };
            upload(&mut *queue, &column, kind, first..len.min(first + step), to)?;
            queue.synchronize(&mut |_| {})?;
        }
        Ok(self.column(description, extent, queue, payloads))
    }

    /// Room for so many scalars or booleans.
    pub(super) fn blank_column(&self, ty: Type, len: usize) -> Result<DeviceColumn> {
        let queue = self.allocate(len.max(1).saturating_mul(8), 0..0)?;
        Ok(self.column(
            Description { types: vec![ty], has_unit: true, len: Some(len) },
            Extent::NONE,
            queue,
            0,
        ))
    }

    fn column(
        &self,
        description: Description,
        extent: Extent,
        queue: Box<dyn Queue>,
        payloads: usize,
    ) -> DeviceColumn {
        let stored = Stored {
            heads: queue.base(),
            payloads: queue.base() + payloads as u64,
            stride: extent.stride(),
            queue: queue.into(),
            driver: Arc::downgrade(&self.driver),
        };
        DeviceColumn { description, extent, storage: Arc::new(stored) }
    }
}

impl Stored {
    pub fn of(column: &DeviceColumn) -> &Self {
        (&*column.storage as &dyn Any).downcast_ref().expect("only device workers make columns")
    }

    pub fn belongs_to(&self, worker: &DeviceWorker) -> bool {
        std::ptr::addr_eq(self.driver.as_ptr(), Arc::as_ptr(&worker.driver))
    }
}

impl ColumnStorage for Stored {
    fn words(&self, samples: Range<usize>) -> Result<Vec<f64>> {
        let mut words = crate::value::buffer::zeroed(samples.len())?;
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        for (k, part) in words.chunks_mut(COPY_BYTES / 8).enumerate() {
            let start = 8 * samples.start + k * COPY_BYTES;
            queue.download(start..start + 8 * part.len())?;
            queue.synchronize(&mut |bytes| read_words(bytes, part))?;
        }
        Ok(words)
    }

    fn arrays(&self, ty: &Type, samples: Range<usize>) -> Result<Vec<Value>> {
        let stride = self.stride;
        let payloads = (self.payloads - self.heads) as usize;
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue.download(SLOT_BYTES * samples.start..SLOT_BYTES * samples.end)?;
        queue.download(payloads + stride * samples.start..payloads + stride * samples.end)?;
        let mut parts = Vec::new();
        queue.synchronize(&mut |bytes| parts.push(bytes.to_vec()))?;
        let value = |k: usize| {
            let value = read_value(ty, &parts[0][k * SLOT_BYTES..], &parts[1][k * stride..])?;
            Ok(value.expect("an uploaded value has its room"))
        };
        (0..samples.len()).map(value).collect()
    }
}
