//! Loading a kernel. The driver compiles modules one at a time, but libraries side by side.

use std::ffi::{CStr, CString, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::LazyLock;

use cust::sys::{self, CUjit_option, CUmodule, CUresult};
use mathblocks_ops::runtime::BLOCK_THREADS;

use super::{Context, Handle, failure};
use crate::{ErrorKind, Result};

type Library = *mut c_void;
type LoadLibrary = unsafe extern "C" fn(
    *mut Library,
    *const c_void,
    *mut CUjit_option,
    *mut *mut c_void,
    c_uint,
    *mut c_void,
    *mut c_void,
    c_uint,
) -> CUresult;

/// Entry points that came with CUDA 12, after our bindings.
struct Libraries {
    load: LoadLibrary,
    module: unsafe extern "C" fn(*mut CUmodule, Library) -> CUresult,
    unload: unsafe extern "C" fn(Library) -> CUresult,
}

/// # Safety
/// `F` is the function's type in CUDA 12.0.
unsafe fn entry_point<F>(name: &CStr) -> Option<F> {
    let mut address = null_mut();
    // SAFETY: a place for the result, and the caller's duty.
    unsafe {
        let found =
            sys::cuGetProcAddress(name.as_ptr(), &raw mut address, 12_000, 0) == CUresult::CUDA_SUCCESS;
        (found && !address.is_null()).then(|| std::mem::transmute_copy(&address))
    }
}

// SAFETY: the types are those of the driver's header.
static LIBRARIES: LazyLock<Option<Libraries>> = LazyLock::new(|| unsafe {
    let (load, module) = (entry_point(c"cuLibraryLoadData")?, entry_point(c"cuLibraryGetModule")?);
    Some(Libraries { load, module, unload: entry_point(c"cuLibraryUnload")? })
});

/// A loaded kernel.
pub struct Function {
    context: Context,
    library: Handle<c_void>,
    libraries: &'static Libraries,
    function: Handle<sys::CUfunc_st>,
    blocks_per_multiprocessor: i32,
}

impl Function {
    pub fn load(context: &Context, ptx: &str, name: &str) -> Result<Self> {
        let too_old = || ErrorKind::Unsupported("MathBlocks needs a driver for CUDA 12.0 or later".into());
        let (libraries, text) = (LIBRARIES.as_ref().ok_or_else(too_old)?, |text| {
            CString::new(text).map_err(|error| failure("load a kernel", error))
        });
        let (ptx, name, mut module) = (text(ptx)?, text(name)?, null_mut());
        let (library, function) = (Handle(null_mut()), Handle(null_mut()));
        let mut loaded =
            Self { context: context.clone(), library, libraries, function, blocks_per_multiprocessor: 0 };
        let (library, function, blocks) = (
            &raw mut loaded.library.0,
            &raw mut loaded.function.0,
            &raw mut loaded.blocks_per_multiprocessor,
        );
        // SAFETY: the texts end in a zero, the driver copies them, and each result has its place.
        unsafe {
            let load = || {
                (libraries.load)(
                    library,
                    ptx.as_ptr().cast(),
                    null_mut(),
                    null_mut(),
                    0,
                    null_mut(),
                    null_mut(),
                    0,
                )
            };
            context.call("load a kernel", load)?;
            context.call("compile a kernel", || (libraries.module)(&raw mut module, *library))?;
            context.call("find a kernel", || sys::cuModuleGetFunction(function, module, name.as_ptr()))?;
            context.call("size a grid", || {
                sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, *function, BLOCK_THREADS as i32, 0)
            })?;
        }
        Ok(loaded)
    }

    pub(super) fn handle(&self) -> sys::CUfunction {
        self.function.0
    }

    pub fn blocks_per_multiprocessor(&self) -> usize {
        self.blocks_per_multiprocessor as usize
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        if !self.library.0.is_null() {
            // SAFETY: each graph or list of launches holds its functions, and outlives its launches.
            self.context.release(|| unsafe { (self.libraries.unload)(self.library.0) });
        }
    }
}
