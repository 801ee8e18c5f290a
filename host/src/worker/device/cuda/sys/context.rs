//! Devices, and their contexts.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

use super::Handle;
use super::api::{Api, NO_DEVICE, Status, api};
use crate::worker::device::DeviceInfo;
use crate::{ErrorKind, Result};

/// The values of `CUdevice_attribute` that are used here.
#[derive(Clone, Copy)]
enum Attribute {
    MultiprocessorCount = 16,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    CooperativeLaunch = 95,
}

const CAPTURE_MODE_RELAXED: c_int = 2;
const DESCRIBE: &str = "describe a device";

/// The integer that a call writes.
fn integer(api: &Api, call: impl FnOnce(*mut c_int) -> Status) -> Result<c_int> {
    let mut number = 0;
    api.check(DESCRIBE, call(&raw mut number)).map(|()| number)
}

fn device(api: &Api, ordinal: usize) -> Result<c_int> {
    // SAFETY: a place for the result.
    integer(api, |device| unsafe { (api.cuDeviceGet)(device, ordinal as c_int) })
}

fn attribute(api: &Api, device: c_int, attribute: Attribute) -> Result<u32> {
    // SAFETY: a place for the result.
    let call = |value| unsafe { (api.cuDeviceGetAttribute)(value, attribute as c_int, device) };
    integer(api, call).map(c_int::unsigned_abs)
}

fn describe(api: &Api, ordinal: usize) -> Result<DeviceInfo> {
    let device = device(api, ordinal)?;
    let mut name = [0_u8; 257];
    let mut memory = 0;
    // SAFETY: places for the results, of which the name keeps a last zero.
    unsafe {
        api.check(DESCRIBE, (api.cuDeviceGetName)(name.as_mut_ptr().cast(), 256, device))?;
        api.check(DESCRIBE, (api.cuDeviceTotalMem_v2)(&raw mut memory, device))?;
    }
    Ok(DeviceInfo {
        ordinal,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
        compute_capability: (
            attribute(api, device, Attribute::CapabilityMajor)?,
            attribute(api, device, Attribute::CapabilityMinor)?,
        ),
        multiprocessors: attribute(api, device, Attribute::MultiprocessorCount)? as usize,
        memory: memory as u64,
    })
}

/// The machine's GPUs.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    let api = api()?;
    // SAFETY: has no preconditions.
    match unsafe { (api.cuInit)(0) } {
        NO_DEVICE => return Ok(Vec::new()),
        status => api.check("find a device", status)?,
    }
    // SAFETY: a place for the result.
    let count = integer(api, |count| unsafe { (api.cuDeviceGetCount)(count) })?;
    (0..count as usize).map(|ordinal| describe(api, ordinal)).collect()
}

struct Primary {
    api: &'static Api,
    context: Handle,
    device: c_int,
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: balances the retain; every resource of ours holds a `Context`, so none is left.
        unsafe { (self.api.cuDevicePrimaryCtxRelease_v2)(self.device) };
    }
}

/// A device's primary context, which other libraries in the process share.
#[derive(Clone)]
pub struct Context(Arc<Primary>);

impl Context {
    pub fn open(ordinal: usize) -> Result<Self> {
        let api = api()?;
        let device = device(api, ordinal)?;
        if attribute(api, device, Attribute::CooperativeLaunch)? == 0 {
            let message =
                format!("CUDA device {ordinal} has no cooperative launches, which MathBlocks needs");
            return Err(ErrorKind::Unsupported(message).into());
        }
        let mut context = null_mut();
        // SAFETY: a valid device and a place for the result.
        api.check("open the device", unsafe { (api.cuDevicePrimaryCtxRetain)(&raw mut context, device) })?;
        Ok(Self(Arc::new(Primary { api, context: Handle(context), device })))
    }

    /// The newest CUDA version that the driver supports, such as 13000.
    pub fn driver_version(&self) -> Result<c_int> {
        let api = self.0.api;
        // SAFETY: a place for the result.
        integer(api, |version| unsafe { (api.cuDriverGetVersion)(version) })
    }

    /// Waits for the work of all streams, also those of other libraries.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: has no preconditions.
        self.call("finish the device's work", |api| unsafe { (api.cuCtxSynchronize)() })
    }

    /// Makes a driver call in this context, and leaves the thread's own context as it was. Our
    /// streams are never captured, so the call is exempt from another library's capture, which it would otherwise end.
    pub(super) fn call(&self, action: &str, call: impl FnOnce(&Api) -> Status) -> Result<()> {
        let api = self.0.api;
        // SAFETY: the context is retained.
        api.check(action, unsafe { (api.cuCtxPushCurrent_v2)(self.0.context.0) })?;
        let mut mode = CAPTURE_MODE_RELAXED;
        // SAFETY: swaps a setting of this thread.
        unsafe { (api.cuThreadExchangeStreamCaptureMode)(&raw mut mode) };
        let status = call(api);
        // SAFETY: swaps it back, and pops what was just pushed.
        unsafe {
            (api.cuThreadExchangeStreamCaptureMode)(&raw mut mode);
            (api.cuCtxPopCurrent_v2)(&mut null_mut());
        }
        api.check(action, status)
    }

    /// A call whose failure leaves nothing to do.
    pub(super) fn release(&self, call: impl FnOnce(&Api) -> Status) {
        drop(self.call("release a resource", call));
    }
}
