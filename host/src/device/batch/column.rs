//! Columns in a device's memory. Scalars and booleans are a word for each sample; any other kind is
//! a slot for each, and a payload for each at equal distances.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::Sketch;

use crate::batch::{canonical, is_word};
use crate::device::DeviceWorker;
use crate::device::arena::{Cursor, SLOT_BYTES, read_value};
use crate::device::driver::{Driver, Queue};
use crate::{BatchInput, Error, Kind, Reason, Result, Type, Value};

/// The words that one host thread copies at a time. One thread alone would not keep up with the bus.
const SHARE: usize = 1 << 16;
/// The bytes of one copy, which bounds the pinned memory.
const COPY_BYTES: usize = 32 << 20;

/// A value for each sample that stays on a device, for [`BatchInput::Resident`]. A clone shares it.
#[derive(Clone)]
pub struct DeviceColumn(pub(crate) Arc<Stored>);

pub(crate) struct Stored {
    /// As [`BatchInput::describe`] and [`BatchInput::extent`] tell them.
    pub types: Vec<Type>,
    pub has_unit: bool,
    pub extent: (Sketch, usize),
    len: usize,
    /// The addresses of its words or slots, and of its payloads.
    pub(super) addresses: (u64, u64),
    queue: Mutex<Box<dyn Queue>>,
    driver: Weak<dyn Driver>,
}

/// The bytes from one sample's payload to the next.
pub fn stride(extent: (Sketch, usize)) -> usize {
    extent.1.next_multiple_of(8)
}

/// Queues the upload of these samples of a host column, to the offsets of their words or slots and their payloads.
pub fn upload(
    queue: &mut dyn Queue,
    (input, kind, stride): (&BatchInput, Kind, usize),
    samples: Range<usize>,
    (heads, payloads): (usize, usize),
) -> Result<()> {
    let (first, len) = (samples.start, samples.len());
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
        let (numbers, count) = (&all[(first + k) * stride / 8..][..stride / 8], (stride / 8) as i32);
        let slot = Slot {
            valid: 1,
            rows: rows as i32,
            columns: columns as i32,
            count,
            capacity: count,
            ..Slot::default()
        };
        let is_valid = numbers.iter().all(|number| number.is_finite());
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
                place.iter_mut().zip(sample(k).1).for_each(|(to, &byte)| *to = byte);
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
        let (types, has_unit, len) = column.describe()?;
        let Some(len) = len.filter(|_| !matches!(column, BatchInput::Resident(_))) else {
            return Err(Error::malformed("only a column on the host can be uploaded"));
        };
        let (kind, extent) = (types.first().map_or(Kind::Scalar, Type::kind), column.extent());
        if let Some(other) = types.iter().find(|ty| ty.kind() != kind) {
            return Err(Error::unfit("a value of the column", format_args!("a {kind}"), other));
        }
        let (head, stride, mut cursor) =
            (if is_word(kind) { 8 } else { SLOT_BYTES }, stride(extent), Cursor::default());
        let (heads, payloads) =
            (cursor.take(head * len).start, cursor.take(stride.saturating_mul(len)).start);
        let (mut queue, step) =
            (self.allocate(cursor.0.max(8), 0..0)?, (COPY_BYTES / (head + stride)).max(1));
        for first in (0..len).step_by(step) {
            let offsets = (heads + head * first, payloads + stride * first);
            upload(&mut *queue, (&column, kind, stride), first..len.min(first + step), offsets)?;
            queue.synchronize(&mut |_| {})?;
        }
        let (addresses, driver) =
            ((queue.base(), queue.base() + payloads as u64), Arc::downgrade(&self.driver));
        Ok(DeviceColumn(Arc::new(Stored {
            types,
            has_unit,
            extent,
            len,
            addresses,
            queue: queue.into(),
            driver,
        })))
    }
}

impl DeviceColumn {
    /// Room for so many scalars or booleans.
    pub(super) fn blank(worker: &DeviceWorker, ty: Type, len: usize) -> Result<Self> {
        let (queue, driver) =
            (worker.allocate(len.max(1).saturating_mul(8), 0..0)?, Arc::downgrade(&worker.driver));
        let (extent, addresses) = (BatchInput::Index.extent(), (queue.base(), 0));
        Ok(Self(Arc::new(Stored {
            types: vec![ty],
            has_unit: true,
            extent,
            len,
            addresses,
            queue: queue.into(),
            driver,
        })))
    }

    pub(super) fn belongs_to(&self, worker: &DeviceWorker) -> bool {
        std::ptr::addr_eq(self.0.driver.as_ptr(), Arc::as_ptr(&worker.driver))
    }

    /// The number of samples.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether it has no sample.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its numbers, or its booleans as 0 and 1, with [`f64::NAN`] for an invalid sample.
    ///
    /// # Errors
    /// If it holds another kind, the host has no room, or the device fails.
    pub fn download(&self) -> Result<Vec<f64>> {
        if let Some(ty) = self.0.types.iter().find(|ty| !is_word(ty.kind())) {
            return Err(Error::unfit("the column", "scalars or booleans", ty));
        }
        self.words(0..self.len())
    }

    /// Downloads these samples of a column of scalars or booleans.
    pub(crate) fn words(&self, samples: Range<usize>) -> Result<Vec<f64>> {
        let mut words = crate::value::buffer::zeroed(samples.len())?;
        let mut queue = self.0.queue.lock().unwrap_or_else(PoisonError::into_inner);
        for (k, part) in words.chunks_mut(COPY_BYTES / 8).enumerate() {
            let start = 8 * samples.start + k * COPY_BYTES;
            queue.download(start..start + 8 * part.len())?;
            queue.synchronize(&mut |bytes| read_words(bytes, part))?;
        }
        Ok(words)
    }

    /// Downloads a few samples of a column of any other kind, for an input of type `ty`.
    pub(crate) fn arrays(&self, ty: &Type, samples: Range<usize>) -> Result<Vec<Value>> {
        let stride = stride(self.0.extent);
        let payloads = (self.0.addresses.1 - self.0.addresses.0) as usize;
        let mut queue = self.0.queue.lock().unwrap_or_else(PoisonError::into_inner);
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

impl std::fmt::Debug for DeviceColumn {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DeviceColumn").field("len", &self.len()).field("types", &self.0.types).finish()
    }
}
