//! Columns in a device's memory. Scalars and booleans are a word for each sample; any other kind is
//! a slot for each, and a payload for each at equal distances.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::canonical;

use crate::batch::{ColumnStorage, Description, DeviceColumn, Extent, is_word};
use crate::worker::device::DeviceWorker;
use crate::worker::device::allocator::Allocator;
use crate::worker::device::arena::{SLOT_BYTES, read_value};
use crate::worker::device::driver::Queue;
use crate::worker::device::memory::{COPY_BYTES, Memory};
use crate::{BatchInput, DeviceArray, Error, Kind, Reason, Result, Type, Unit, Value};

/// The words that one host thread copies at a time. One thread alone would not keep up with the bus.
const SHARE: usize = 1 << 16;

/// The memory behind a [`DeviceColumn`]: the addresses of its words or slots, and of its payloads.
pub struct Stored {
    pub heads: u64,
    pub payloads: u64,
    pub stride: usize,
    pub memory: Arc<Memory>,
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
        let step = (COPY_BYTES / (head + stride)).max(1);
        let memory = Memory::new(self, allocator.end(), |queue| {
            for first in (0..len).step_by(step) {
                let to = Destination { heads: head * first, payloads: payloads + stride * first, stride };
                upload(queue, &column, kind, first..len.min(first + step), to)?;
                queue.synchronize(&mut |_| {})?;
            }
            Ok(())
        })?;
        Ok(stored_column(description, extent, memory, 0, payloads))
    }

    /// Room for so many scalars or booleans.
    pub(super) fn blank_column(&self, ty: Type, len: usize) -> Result<DeviceColumn> {
        let memory = Memory::new(self, len.saturating_mul(8), |_| Ok(()))?;
        let description = Description { types: vec![ty], has_unit: true, len: Some(len) };
        Ok(stored_column(description, Extent::NONE, memory, 0, 0))
    }
}

/// `heads` and `payloads` are offsets in the memory.
fn stored_column(
    description: Description,
    extent: Extent,
    memory: Arc<Memory>,
    heads: usize,
    payloads: usize,
) -> DeviceColumn {
    let stored = Stored {
        heads: memory.address + heads as u64,
        payloads: memory.address + payloads as u64,
        stride: extent.stride(),
        memory,
    };
    DeviceColumn { description, extent, storage: Arc::new(stored) }
}

impl DeviceArray {
    /// A vector or a series as a column of scalars, in the same memory. A number that is not finite is an invalid sample.
    ///
    /// # Errors
    /// If it is of another kind.
    pub fn to_column(&self) -> Result<DeviceColumn> {
        let ty = self.ty();
        let (Kind::Vector | Kind::Series, [Some(len), _]) = (ty.kind, ty.sizes) else {
            return Err(Error::unfit("a column on a device", "a vector or a series", ty));
        };
        let has_unit = ty.unit != Unit::DIMENSIONLESS;
        let types = vec![Type::scalar().with_unit(ty.unit)?];
        let description = Description { types, has_unit, len: Some(len as usize) };
        Ok(stored_column(description, Extent::NONE, self.memory.clone(), self.offset, 0))
    }

    /// A column of scalars, or of booleans as 0 and 1, as a series in the same memory. An invalid sample is not finite.
    ///
    /// # Errors
    /// If it holds another kind, or more samples than a series can.
    pub fn of_column(column: &DeviceColumn) -> Result<Self> {
        let mut ty = Type::series().with_sizes(&[Some(column.len())])?;
        for own in &column.description.types {
            if !is_word(own.kind) {
                return Err(Error::unfit("the column", "scalars or booleans", own));
            }
            ty.unit = own.unit;
        }
        let stored = Stored::of(column);
        // A batch marks an invalid sample with any number that is not finite, so a run must check them.
        stored.memory.distrust();
        let mut array = Self::new(ty, stored.memory.clone());
        array.offset = stored.offset(stored.heads);
        Ok(array)
    }
}

impl Stored {
    pub fn of(column: &DeviceColumn) -> &Self {
        (&*column.storage as &dyn Any).downcast_ref().expect("only device workers make columns")
    }

    fn offset(&self, address: u64) -> usize {
        (address - self.memory.address) as usize
    }

    /// Downloads the records of these samples, which have so many bytes each from `address` on.
    fn records(&self, address: u64, bytes: usize, samples: &Range<usize>) -> Result<Vec<f64>> {
        let start = self.offset(address);
        self.memory.download(start + bytes * samples.start..start + bytes * samples.end)
    }
}

impl ColumnStorage for Stored {
    fn words(&self, samples: Range<usize>) -> Result<Vec<f64>> {
        let mut words = self.records(self.heads, 8, &samples)?;
        crate::threads::for_each(words.chunks_mut(SHARE), |words| {
            words.iter_mut().for_each(|word| *word = canonical(*word))
        });
        Ok(words)
    }

    fn arrays(&self, ty: &Type, samples: Range<usize>) -> Result<Vec<Value>> {
        let slots = self.records(self.heads, SLOT_BYTES, &samples)?;
        let payloads = self.records(self.payloads, self.stride, &samples)?;
        let [slots, payloads] = [&slots, &payloads].map(|words| bytemuck::cast_slice::<f64, u8>(words));
        let value = |k: usize| {
            let value = read_value(ty, &slots[k * SLOT_BYTES..], &payloads[k * self.stride..])?;
            Ok(value.expect("an uploaded value has its room"))
        };
        (0..samples.len()).map(value).collect()
    }
}
