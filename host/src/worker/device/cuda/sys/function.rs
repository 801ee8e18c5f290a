//! Compiling a kernel, and loading it.

use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};

use mathblocks_ops::runtime::BLOCK_THREADS;

use super::api::{Object, failure};
use super::{Context, Handle};
use crate::Result;

const INPUT_PTX: c_int = 1;
const LAZY_LOADING: c_int = 2;
const LOAD: &str = "load a kernel";

impl Context {
    /// Relocatable machine code for this context's device. Threads compile side by side.
    pub fn compile(&self, ptx: &str) -> Result<Vec<u8>> {
        const ACTION: &str = "compile a kernel";
        let ptx = CString::new(ptx).map_err(|error| failure(ACTION, error))?;
        let text = ptx.as_bytes_with_nul();
        let mut linker = null_mut();
        let mut image = null_mut();
        let mut bytes = 0;
        // SAFETY: each result has its place. The image is the linker's, and is copied before that is destroyed.
        unsafe {
            self.call(ACTION, |api| (api.cuLinkCreate_v2)(0, null_mut(), null_mut(), &raw mut linker))?;
            let add = self.call(ACTION, |api| {
                (api.cuLinkAddData_v2)(
                    linker,
                    INPUT_PTX,
                    text.as_ptr().cast(),
                    text.len(),
                    null(),
                    0,
                    null_mut(),
                    null_mut(),
                )
            });
            let compiled = add
                .and_then(|()| {
                    self.call(ACTION, |api| (api.cuLinkComplete)(linker, &raw mut image, &raw mut bytes))
                })
                .map(|()| std::slice::from_raw_parts(image.cast::<u8>(), bytes).to_vec());
            self.release(|api| (api.cuLinkDestroy)(linker));
            compiled
        }
    }
}

/// Compiled code, which is unloaded when it is dropped.
enum Unit {
    /// The driver compiles libraries side by side, but modules one at a time.
    Library(Handle),
    /// Eager loading would put a library on every card, and fail on one that is too old for this code.
    Module(Handle),
}

impl Unit {
    /// # Safety
    /// `image` is machine code from the driver, or PTX that ends in a zero. The driver takes no length.
    unsafe fn as_module(context: &Context, image: &[u8]) -> Result<Self> {
        let mut module = null_mut();
        // SAFETY: the caller's duty; the driver copies the image, and the result has its place.
        unsafe {
            context.call(LOAD, |api| (api.cuModuleLoadData)(&raw mut module, image.as_ptr().cast()))?;
        }
        Ok(Self::Module(Handle(module)))
    }

    fn of_ptx(context: &Context, ptx: &CStr) -> Result<Self> {
        let mut mode = 0;
        let mut library = null_mut();
        // SAFETY: the text ends in a zero, the driver copies it, and each result has its place.
        unsafe {
            context.call(LOAD, |api| (api.cuModuleGetLoadingMode)(&raw mut mode))?;
            if mode != LAZY_LOADING {
                return Self::as_module(context, ptx.to_bytes_with_nul());
            }
            context.call(LOAD, |api| {
                let (keys, values) = (null_mut(), null_mut());
                (api.cuLibraryLoadData)(
                    &raw mut library,
                    ptx.as_ptr().cast(),
                    keys,
                    values,
                    0,
                    keys,
                    values,
                    0,
                )
            })?;
        }
        Ok(Self::Library(Handle(library)))
    }

    fn module(&self, context: &Context) -> Result<Object> {
        match self {
            Self::Module(module) => Ok(module.0),
            Self::Library(library) => {
                let mut module = null_mut();
                // SAFETY: the library is loaded, and the result has its place.
                context.call("compile a kernel", |api| unsafe {
                    (api.cuLibraryGetModule)(&raw mut module, library.0)
                })?;
                Ok(module)
            }
        }
    }
}

/// A loaded kernel.
pub struct Function {
    context: Context,
    unit: Unit,
    function: Handle,
    blocks_per_multiprocessor: c_int,
}

impl Function {
    /// Compiles the PTX as a whole program. The driver gives no machine code for that, but keeps it in its own cache.
    pub fn of_ptx(context: &Context, ptx: &str, name: &str) -> Result<Self> {
        let ptx = CString::new(ptx).map_err(|error| failure(LOAD, error))?;
        Self::find(context, Unit::of_ptx(context, &ptx)?, name)
    }

    /// # Safety
    /// `image` is a result of [`Context::compile`]. The driver trusts its headers.
    pub unsafe fn of_image(context: &Context, image: &[u8], name: &str) -> Result<Self> {
        // SAFETY: the caller's duty.
        Self::find(context, unsafe { Unit::as_module(context, image) }?, name)
    }

    fn find(context: &Context, unit: Unit, name: &str) -> Result<Self> {
        let mut loaded = Self {
            context: context.clone(),
            unit,
            function: Handle(null_mut()),
            blocks_per_multiprocessor: 0,
        };
        let name = CString::new(name).map_err(|error| failure("find a kernel", error))?;
        let module = loaded.unit.module(context)?;
        let function = &raw mut loaded.function.0;
        let blocks = &raw mut loaded.blocks_per_multiprocessor;
        // SAFETY: the module is loaded, the name ends in a zero, and each result has its place.
        unsafe {
            context
                .call("find a kernel", |api| (api.cuModuleGetFunction)(function, module, name.as_ptr()))?;
            context.call("size a grid", |api| {
                (api.cuOccupancyMaxActiveBlocksPerMultiprocessor)(
                    blocks,
                    *function,
                    BLOCK_THREADS as c_int,
                    0,
                )
            })?;
        }
        Ok(loaded)
    }

    pub(super) fn handle(&self) -> Object {
        self.function.0
    }

    pub fn blocks_per_multiprocessor(&self) -> usize {
        self.blocks_per_multiprocessor as usize
    }
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: each graph or list of launches holds its functions, and outlives its launches.
        self.context.release(|api| unsafe {
            match &self.unit {
                Unit::Library(library) => (api.cuLibraryUnload)(library.0),
                Unit::Module(module) => (api.cuModuleUnload)(module.0),
            }
        });
    }
}
