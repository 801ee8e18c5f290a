//! DLPack: arrays of other libraries on a device, and ours for them. The layouts are those of `dlpack.h`, version 1.

#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{NonNull, null_mut};

use mathblocks::{DeviceArray, DeviceWorker, Kind, Type};
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::calls::detached;
use crate::error::{exception, malformed};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const CUDA_MANAGED: i32 = 13;
const FLOAT64: DataType = DataType { code: 2, bits: 64, lanes: 1 };
const COMPLEX128: DataType = DataType { code: 5, bits: 128, lanes: 1 };
const IS_COPIED: u64 = 2;

#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Tensor {
    data: *mut c_void,
    device_type: i32,
    device_id: i32,
    rank: i32,
    data_type: DataType,
    shape: *const i64,
    /// In elements. Null stands for row by row.
    strides: *const i64,
    byte_offset: u64,
}

type Deleter<M> = Option<unsafe extern "C" fn(*mut M)>;

/// `DLManagedTensor`, which libraries from before version 1 speak.
#[repr(C)]
struct Unversioned {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Deleter<Self>,
}

/// `DLManagedTensorVersioned`. Only the fields before `flags` are the same in every major version.
#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter<Self>,
    flags: u64,
    tensor: Tensor,
}

trait Managed: Sized + 'static {
    /// The name of its capsule, and that after a consumer has taken it.
    const NAMES: [&'static CStr; 2];

    fn new(tensor: Tensor, flags: u64) -> Self;

    /// # Safety
    /// It is alive.
    unsafe fn tensor(this: *const Self) -> Option<Tensor>;

    /// # Safety
    /// It is alive.
    unsafe fn deleter(this: *const Self) -> Deleter<Self>;
}

impl Managed for Unversioned {
    const NAMES: [&'static CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: Tensor, _: u64) -> Self {
        Self { tensor, context: null_mut(), deleter: Some(delete_export::<Self>) }
    }

    unsafe fn tensor(this: *const Self) -> Option<Tensor> {
        // SAFETY: the caller's duty.
        Some(unsafe { (*this).tensor })
    }

    unsafe fn deleter(this: *const Self) -> Deleter<Self> {
        // SAFETY: the caller's duty.
        unsafe { (*this).deleter }
    }
}

impl Managed for Versioned {
    const NAMES: [&'static CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: Tensor, flags: u64) -> Self {
        Self { version: [1, 0], context: null_mut(), deleter: Some(delete_export::<Self>), flags, tensor }
    }

    unsafe fn tensor(this: *const Self) -> Option<Tensor> {
        // SAFETY: the caller's duty, and the tensor is read only in the version whose layout this is.
        unsafe { ((*this).version[0] == 1).then(|| (*this).tensor) }
    }

    unsafe fn deleter(this: *const Self) -> Deleter<Self> {
        // SAFETY: the caller's duty.
        unsafe { (*this).deleter }
    }
}

/// The type and the number of a worker's device. The simulated one has the host's memory.
pub fn device_of(worker: &DeviceWorker) -> (i32, i32) {
    if worker.handover_stream().is_some() { (CUDA, worker.info().ordinal as i32) } else { (CPU, 0) }
}

/// A managed tensor that is ours to delete.
struct Taken<M: Managed>(NonNull<M>);

// SAFETY: DLPack lets any thread call the deleter, and nothing else reaches the tensor through this.
unsafe impl<M: Managed> Send for Taken<M> {}
// SAFETY: as above.
unsafe impl<M: Managed> Sync for Taken<M> {}

impl<M: Managed> Drop for Taken<M> {
    fn drop(&mut self) {
        // SAFETY: it is alive until this, its one deletion. A deleter that needs the GIL takes it.
        unsafe { M::deleter(self.0.as_ptr()).into_iter().for_each(|delete| delete(self.0.as_ptr())) }
    }
}

/// What a consumer gets. The managed tensor comes first, so that its address is that of the whole.
#[repr(C)]
struct Export<M> {
    managed: M,
    _shape_and_strides: Vec<i64>,
    _array: DeviceArray,
}

unsafe extern "C" fn delete_export<M>(managed: *mut M) {
    // SAFETY: `export_as` made it as the start of a box, and it is deleted once.
    drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
}

unsafe extern "C" fn delete_unless_taken<M: Managed>(capsule: *mut ffi::PyObject) {
    let name = M::NAMES[0].as_ptr();
    // SAFETY: Python passes the capsule, which owns the tensor as long as it has its first name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, name) == 1 {
            delete_export(ffi::PyCapsule_GetPointer(capsule, name).cast::<M>());
        }
    }
}

fn export_as<M: Managed>(py: Python<'_>, array: DeviceArray, flags: u64) -> PyResult<Bound<'_, PyCapsule>> {
    let mut numbers = Vec::from_iter(array.ty().sizes().into_iter().flatten().map(|size| size as i64));
    let rank = numbers.len();
    numbers.extend(numbers.get(1).copied().into_iter().chain([1]));
    let (device_type, device_id) = device_of(array.worker());
    let is_complex = matches!(array.ty().kind(), Kind::ComplexVector | Kind::ComplexMatrix);
    let tensor = Tensor {
        data: array.expose() as *mut c_void,
        device_type,
        device_id,
        rank: rank as i32,
        data_type: if is_complex { COMPLEX128 } else { FLOAT64 },
        shape: numbers.as_ptr(),
        strides: numbers[rank..].as_ptr(),
        byte_offset: 0,
    };
    let export =
        Box::new(Export { managed: M::new(tensor, flags), _shape_and_strides: numbers, _array: array });
    let taken = Taken(NonNull::from(Box::leak(export)).cast::<M>());
    // SAFETY: the capsule gets a live tensor under the name that DLPack gives it, and then owns it.
    let capsule = unsafe {
        PyCapsule::new_with_pointer_and_destructor(
            py,
            taken.0.cast(),
            M::NAMES[0],
            Some(delete_unless_taken::<M>),
        )
    }?;
    std::mem::forget(taken);
    Ok(capsule)
}

/// A capsule that shares the array's memory.
pub fn export(
    py: Python<'_>,
    array: DeviceArray,
    is_versioned: bool,
    is_copy: bool,
) -> PyResult<Bound<'_, PyCapsule>> {
    let flags = if is_copy { IS_COPIED } else { 0 };
    if is_versioned {
        export_as::<Versioned>(py, array, flags)
    } else {
        export_as::<Unversioned>(py, array, flags)
    }
}

impl Tensor {
    /// Its shape, and the type of an array in the same memory. One of any other rank than 2 is taken as a vector.
    ///
    /// # Safety
    /// Its shape and strides are alive.
    unsafe fn describe(&self, worker: &DeviceWorker) -> mathblocks::Result<(Vec<usize>, Type)> {
        let device_type = if self.device_type == CUDA_MANAGED { CUDA } else { self.device_type };
        if (device_type, self.device_id) != device_of(worker) {
            return Err(malformed("the array is on another device than the worker"));
        }
        if ![FLOAT64, COMPLEX128].contains(&self.data_type) {
            return Err(malformed(
                "an array on a device is read in place, so it must be of float64 or complex128; convert it with \
                 `.double()` in PyTorch or `.astype(\"float64\")` in CuPy, or turn on `jax_enable_x64`",
            ));
        }
        // SAFETY: the caller's duty; each list has a number for each dimension.
        let read = |list: *const i64, axis: usize| unsafe { list.add(axis).read() };
        let shape =
            Vec::from_iter((0..self.rank.max(0) as usize).map(|axis| read(self.shape, axis) as usize));
        let mut count = 1_usize;
        for (axis, &size) in shape.iter().enumerate().rev() {
            if !self.strides.is_null()
                && size > 1
                && read(self.strides, axis) as usize != count
                && !shape.contains(&0)
            {
                return Err(malformed(
                    "an array on a device is read in place, so it must be contiguous, row by row; make it so with \
                     `.contiguous()` in PyTorch or `cupy.ascontiguousarray`",
                ));
            }
            count = count.saturating_mul(size);
        }
        let ty = match (self.data_type == FLOAT64, &shape[..]) {
            (true, &[rows, columns]) => Type::matrix().with_sizes(&[Some(rows), Some(columns)]),
            (false, &[rows, columns]) => {
                Type::new(Kind::ComplexMatrix).with_sizes(&[Some(rows), Some(columns)])
            }
            (true, _) => Type::vector().with_sizes(&[Some(count)]),
            (false, _) => Type::new(Kind::ComplexVector).with_sizes(&[Some(count)]),
        }?;
        Ok((shape, ty))
    }
}

fn import_as<M: Managed>(
    capsule: &Bound<'_, PyCapsule>,
    worker: &DeviceWorker,
) -> PyResult<(DeviceArray, Vec<usize>)> {
    let managed = capsule.pointer_checked(Some(M::NAMES[0]))?.cast::<M>();
    // SAFETY: a capsule of this name holds such a live tensor, and the new name hands it over to us.
    let (taken, tensor) = unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        (Taken(managed), M::tensor(managed.as_ptr()))
    };
    let tensor =
        tensor.ok_or_else(|| exception(malformed("the array speaks a newer DLPack than version 1")))?;
    // SAFETY: `taken` keeps the tensor alive.
    let (shape, ty) = unsafe { tensor.describe(worker) }.map_err(exception)?;
    let address = (tensor.data as u64).wrapping_add(tensor.byte_offset);
    // SAFETY: the tensor has these numbers on the worker's device until it is deleted, and its library has
    // made the handover stream wait for the work that writes them.
    let array = detached(capsule.py(), || unsafe { worker.borrow_array(ty, address, taken) })?;
    Ok((array, shape))
}

/// The array in a capsule that was made for the worker's handover stream, and its shape.
pub fn import(capsule: &Bound<'_, PyCapsule>, worker: &DeviceWorker) -> PyResult<(DeviceArray, Vec<usize>)> {
    if capsule.is_valid_checked(Some(Versioned::NAMES[0])) {
        import_as::<Versioned>(capsule, worker)
    } else {
        import_as::<Unversioned>(capsule, worker)
    }
}
