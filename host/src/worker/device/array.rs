//! Arrays that stay in a device's memory, where other libraries may make and read them.

use std::sync::{Arc, LazyLock};

use mathblocks_ops::runtime::{ElementType, Shape};

use super::memory::{COPY_BYTES, Memory};
use super::{DeviceWorker, Resident};
use crate::value::buffer::{DevicePayload, copy};
use crate::{BatchInput, BatchOptions, Error, Keep, Kind, Program, Result, Type, Value};

/// It is invalid unless all numbers are finite. That takes one pass, which only reads.
static FINITE: LazyLock<Program> =
    LazyLock::new(|| Program::from_text("input x: vector; output y = max(0 * x)").expect("it is well typed"));
/// A chain stores the one NaN that stands for a missing cell, whatever it has read.
static CANONICAL: LazyLock<Program> =
    LazyLock::new(|| Program::from_text("input x: series; output y = 1 * x").expect("it is well typed"));

/// Real or complex numbers in a device's memory, row by row: a vector, a matrix, a series or a frame. A clone
/// shares them. [`DeviceWorker::run_in_place`] takes and gives such arrays.
#[derive(Clone)]
pub struct DeviceArray {
    ty: Type,
    pub(super) memory: Arc<Memory>,
    pub(super) offset: usize,
}

impl DeviceWorker {
    /// Copies a value to the device, where it stays for later runs of this worker and its clones.
    ///
    /// # Errors
    /// If it is invalid, is of a kind that [has no array](DeviceArray::holds), or does not fit.
    pub fn upload_array(&self, value: &Value) -> Result<DeviceArray> {
        DeviceArray::check_type(&value.ty())?;
        let payload = value.payload();
        let memory = Memory::new(self, payload.len(), |queue| {
            for (start, from) in (0..).step_by(COPY_BYTES).zip(payload.chunks(COPY_BYTES)) {
                queue.upload(start..start + from.len(), &mut |to| copy(from, to))?;
                queue.synchronize(&mut |_| {})?;
            }
            Ok(())
        })?;
        Ok(DeviceArray::new(value.ty(), memory))
    }

    /// The value with its payload on this device, if it can be an array. It serves as an input of this worker's
    /// populations and programs without loops or gates, and of nothing else, since the host cannot read it.
    pub(crate) fn upload_value(&self, value: &Value) -> Result<Value> {
        if !value.is_valid() || !DeviceArray::holds(value.kind()) {
            return Ok(value.clone());
        }
        self.upload_array(value)?.unchecked(value.ty())
    }

    /// The driver's handle of a stream that only waits. A library that lends an array makes this stream wait for
    /// the work that writes it. The simulated device has none.
    pub fn handover_stream(&self) -> Option<u64> {
        self.driver.handover_stream()
    }

    /// An array in another library's memory, once the [handover stream](Self::handover_stream) is idle. `owner` is
    /// dropped with the last use. It is copied, on the device, only if its address is no multiple of 16.
    ///
    /// # Errors
    /// If the type has open sizes or [no array](DeviceArray::holds), or the address is no multiple of 8.
    ///
    /// # Safety
    /// The address is that of all the type's numbers on this device, which for the simulated one is the host. They
    /// stay there while `owner` lives, and nothing writes to them during a call that reads the array.
    #[allow(unsafe_code)]
    pub unsafe fn borrow_array(
        &self,
        ty: Type,
        address: u64,
        owner: impl Send + Sync + 'static,
    ) -> Result<DeviceArray> {
        DeviceArray::check_type(&ty)?;
        // SAFETY: the caller's duty.
        let memory = unsafe { Memory::foreign(self, address, bytes_of(&ty), Box::new(owner)) }?;
        Ok(DeviceArray::new(ty, memory))
    }
}

fn bytes_of(ty: &Type) -> usize {
    ty.sizes().into_iter().flatten().product::<usize>().saturating_mul(ty.kind.element_bytes())
}

impl DeviceArray {
    /// Whether values of this kind can be arrays on a device.
    pub fn holds(kind: Kind) -> bool {
        matches!(kind.shape(), Shape::List | Shape::Matrix)
            && matches!(kind.element_type(), ElementType::Real | ElementType::Cell | ElementType::Complex)
    }

    fn check_type(ty: &Type) -> Result<()> {
        if !Self::holds(ty.kind) || ty.sizes().contains(&None) {
            return Err(Error::unfit("an array on a device", "real or complex numbers of known sizes", ty));
        }
        Ok(())
    }

    pub(super) fn new(ty: Type, memory: Arc<Memory>) -> Self {
        Self { ty, memory, offset: 0 }
    }

    /// The array behind a value whose payload is on a device.
    pub(super) fn of(value: &Value) -> Option<Self> {
        let DevicePayload { address, memory } = value.device_payload()?.clone();
        let memory: Arc<Memory> = memory.downcast().expect("only device workers make such payloads");
        Some(Self { ty: value.ty(), offset: (address - memory.address) as usize, memory })
    }

    /// Its type, with all sizes.
    pub fn ty(&self) -> Type {
        self.ty
    }

    /// The worker on whose device it lies.
    pub fn worker(&self) -> &DeviceWorker {
        &self.memory.worker
    }

    /// Its address, for another library. All work that writes it has ended, so any stream may read it at once.
    ///
    /// The address is good while a clone of the array lives, and for work that was queued until then: the memory is not
    /// used again before the device has been idle. From now on, each run checks its numbers again.
    pub fn expose(&self) -> u64 {
        self.memory.expose();
        self.memory.address + self.offset as u64
    }

    fn part(&self) -> std::ops::Range<usize> {
        self.offset..self.offset + bytes_of(&self.ty)
    }

    /// A copy on the same device.
    ///
    /// # Errors
    /// If it does not fit, or the device fails.
    pub fn duplicate(&self) -> Result<Self> {
        Ok(Self::new(self.ty, self.memory.duplicate(self.part())?))
    }

    /// Its doubles as they are, finite or not, with two for a complex number.
    ///
    /// # Errors
    /// If the host has no room, or the device fails.
    pub fn numbers(&self) -> Result<Vec<f64>> {
        self.memory.download(self.part())
    }

    /// Its value.
    ///
    /// # Errors
    /// As for [`numbers`](Self::numbers), or if one is not finite and its kind has no missing cells.
    pub fn download(&self) -> Result<Value> {
        self.download_as(self.ty)
    }

    pub(super) fn download_as(&self, ty: Type) -> Result<Value> {
        let sizes = Vec::from_iter(ty.sizes().into_iter().flatten());
        Value::numbers(ty.kind, &sizes, self.numbers()?)?.with_unit(ty.unit)
    }

    /// Whether all its numbers are finite, which the device finds out.
    ///
    /// # Errors
    /// If the device fails.
    pub fn is_finite(&self) -> Result<bool> {
        self.is_finite_by(&mut None)
    }

    /// `check` keeps the plan of the test for the next array.
    fn is_finite_by(&self, check: &mut Option<Resident>) -> Result<bool> {
        if self.part().is_empty() {
            return Ok(true);
        }
        let input = [("x", self.flat(Kind::Vector)?)];
        let outputs = match check {
            Some(check) => check.run(&input),
            None => check.insert(self.worker().compile(&FINITE, &input)?).execute(),
        };
        Ok(outputs?["y"].is_valid())
    }

    /// The position of its first number that is not finite. Only that one comes to the host.
    fn first_hole(&self) -> Result<u64> {
        let program = Program::from_text("input x: scalar; output y = -x")?;
        let column = Self { ty: self.flat(Kind::Series)?.ty(), ..self.clone() }.to_column()?;
        let options = BatchOptions::new().keep(Keep::Nothing).aggregate("y");
        let output =
            self.worker().run_batch_with(&program, &[("x", BatchInput::Resident(&column))], &options)?;
        let first = output.aggregate("y").and_then(|y| y.first_invalid());
        first
            .map(|sample| sample.index)
            .ok_or_else(|| Error::malformed("the array changed while it was read"))
    }

    fn unchecked(&self, ty: Type) -> Result<Value> {
        Value::on_device(ty, self.memory.payload(self.offset))
    }

    fn flat(&self, kind: Kind) -> Result<Value> {
        self.unchecked(Type::new(kind).with_sizes(&[Some(self.part().len() / 8)])?)
    }

    /// The type with which it stands for a `declared` input. Numbers without a unit are in the input's, and a
    /// series will do for a vector if it has no holes.
    pub(super) fn type_for(&self, declared: Type) -> Type {
        let is_related = declared.kind.admits(self.ty.kind) || self.ty.kind.admits(declared.kind);
        let has_unit = self.ty.unit != crate::Unit::DIMENSIONLESS;
        let unit = if has_unit { self.ty.unit } else { declared.unit };
        if is_related { Type { kind: declared.kind, unit, ..self.ty } } else { self.ty }
    }

    /// Its numbers as a value of this type, on the device. Kernels rely on finite numbers and on one NaN for all holes.
    pub(super) fn checked(&self, ty: Type, check: &mut Option<Resident>) -> Result<Value> {
        let is_trusted = self.memory.is_trusted() && ty.kind.admits(self.ty.kind);
        if is_trusted || self.is_finite_by(check)? {
            return self.unchecked(ty);
        }
        if !ty.kind.has_holes() {
            let element = self.first_hole()? / (ty.kind.element_bytes() as u64 / 8);
            return Err(Error::malformed(format!("element {element} of the {} is not finite", ty.kind)));
        }
        let cells = Resident::leaving_arrays(self.worker(), &CANONICAL, vec![self.flat(Kind::Series)?])?;
        Self::of(&cells.execute()?["y"]).expect("a series stays on the device").unchecked(ty)
    }
}

impl std::fmt::Debug for DeviceArray {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} on the {}", self.ty, self.worker().info().name)
    }
}
