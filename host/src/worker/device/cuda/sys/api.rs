//! The driver's entry points, found at run time. Results are plain integers, since newer drivers add codes.

#![allow(non_snake_case)]

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::null;
use std::sync::LazyLock;

use crate::{Error, ErrorKind, Result};

const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

pub type Status = c_int;
/// A context, a stream, a module or any other object of the driver's.
pub type Object = *mut c_void;

pub const SUCCESS: Status = 0;
pub const OUT_OF_MEMORY: Status = 2;
pub const NO_DEVICE: Status = 100;

/// `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNode {
    pub function: Object,
    pub grid: [c_uint; 3],
    pub block: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut *mut c_void,
    pub extra: *mut *mut c_void,
}

macro_rules! api {
    ($($name:ident($($parameter:ty),*);)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            _library: libloading::Library,
        }

        impl Api {
            /// # Safety
            /// The library is the CUDA driver.
            unsafe fn find(library: libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of `cuda.h`, and the table keeps the library loaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library }) }
            }
        }
    };
}

api! {
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorString(Status, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDevicePrimaryCtxRetain(*mut Object, c_int);
    cuDevicePrimaryCtxRelease_v2(c_int);
    cuCtxPushCurrent_v2(Object);
    cuCtxPopCurrent_v2(*mut Object);
    cuCtxSynchronize();
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuMemGetInfo_v2(*mut usize, *mut usize);
    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemAllocHost_v2(*mut *mut c_void, usize);
    cuMemFreeHost(*mut c_void);
    cuMemsetD8Async(u64, u8, usize, Object);
    cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Object);
    cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Object);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Object);
    cuStreamCreate(*mut Object, c_uint);
    cuStreamSynchronize(Object);
    cuStreamDestroy_v2(Object);
    cuLinkCreate_v2(c_uint, *mut c_int, *mut *mut c_void, *mut Object);
    cuLinkAddData_v2(Object, c_int, *const c_void, usize, *const c_char, c_uint, *mut c_int, *mut *mut c_void);
    cuLinkComplete(Object, *mut *mut c_void, *mut usize);
    cuLinkDestroy(Object);
    cuLibraryLoadData(*mut Object, *const c_void, *mut c_int, *mut *mut c_void, c_uint, *mut c_int, *mut *mut c_void, c_uint);
    cuLibraryGetModule(*mut Object, Object);
    cuLibraryUnload(Object);
    cuModuleGetLoadingMode(*mut c_int);
    cuModuleLoadData(*mut Object, *const c_void);
    cuModuleGetFunction(*mut Object, Object, *const c_char);
    cuModuleUnload(Object);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Object, c_int, usize);
    cuLaunchKernel(Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut *mut c_void, *mut *mut c_void);
    cuLaunchCooperativeKernel(Object, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Object, *mut *mut c_void);
    cuGraphCreate(*mut Object, c_uint);
    cuGraphAddKernelNode(*mut Object, Object, *const Object, usize, *const KernelNode);
    cuGraphKernelNodeSetAttribute(Object, c_int, *const c_void);
    cuGraphInstantiateWithFlags(*mut Object, Object, u64);
    cuGraphDestroy(Object);
    cuGraphLaunch(Object, Object);
    cuGraphExecDestroy(Object);
}

/// The driver, which is loaded on the first call and stays loaded.
pub fn api() -> Result<&'static Api> {
    static API: LazyLock<Result<Api>> = LazyLock::new(|| {
        // SAFETY: that is the driver's name, and its initialisers have no preconditions.
        let library = unsafe { libloading::Library::new(LIBRARY) }
            .map_err(|error| failure("start", format_args!("no NVIDIA driver is installed ({error})")))?;
        // SAFETY: as above.
        unsafe { Api::find(library) }
            .map_err(|error| failure("start", format_args!("the NVIDIA driver is too old ({error})")))
    });
    API.as_ref().map_err(Error::clone)
}

pub fn failure(action: &str, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Device(format!("CUDA cannot {action}: {cause}")).into()
}

/// Whether the driver's documentation says that this error ends all use of CUDA in the process.
fn is_sticky(status: Status) -> bool {
    matches!(status, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721)
}

fn describe(status: Status, text: Option<&str>) -> String {
    let advice = match status {
        _ if is_sticky(status) => {
            "; this fault, in any library's kernel, ends the process's use of the GPU, so start it again"
        }
        46 => "; another process may hold it in exclusive mode",
        _ => "",
    };
    format!(
        "{} (error {status}){advice}",
        text.unwrap_or("the driver is missing or does not know this error")
    )
}

impl Api {
    pub fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == SUCCESS {
            return Ok(());
        }
        let mut text = null();
        // SAFETY: the driver sets `text` to a static string, or leaves it null.
        let text = unsafe {
            (self.cuGetErrorString)(status, &raw mut text);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        };
        Err(failure(action, describe(status, text.as_deref())))
    }
}

#[cfg(test)]
mod tests {
    use super::describe;

    #[test]
    fn any_code_is_put_into_words() {
        assert_eq!(
            describe(46, Some("busy")),
            "busy (error 46); another process may hold it in exclusive mode"
        );
        assert!(describe(123_456, None).ends_with("(error 123456)"));
        assert!(describe(700, Some("an illegal access")).ends_with("start it again"));
    }
}
