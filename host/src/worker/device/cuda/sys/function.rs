//! Compiling a kernel and loading it. The driver keeps what it has compiled in its own cache on disk.
//!
//! Its linker would hand us the machine code, but that code is relocatable, and takes up to 1.5 times as long.

use std::ffi::{CStr, CString, c_int};
use std::ptr::null_mut;

use mathblocks_ops::runtime::BLOCK_THREADS;

use super::api::{Object, failure};
use super::{Context, Handle};
use crate::Result;

const LAZY_LOADING: c_int = 2;

/// Compiled code, which is unloaded when it is dropped.
enum Unit {
    /// The driver compiles libraries side by side, but modules one at a time.
    Library(Handle),
    /// Eager loading would put a library on every card, and fail on one that is too old for this code.
    Module(Handle),
}

impl Unit {
    fn load(context: &Context, ptx: &CStr) -> Result<Self> {
        const ACTION: &str = "load a kernel";
        let (text, mut mode, mut object) = (ptx.as_ptr().cast(), 0, null_mut());
        // SAFETY: the text ends in a zero, the driver copies it, and each result has its place.
        unsafe {
            context.call(ACTION, |api| (api.cuModuleGetLoadingMode)(&raw mut mode))?;
            if mode != LAZY_LOADING {
                context.call(ACTION, |api| (api.cuModuleLoadData)(&raw mut object, text))?;
                return Ok(Self::Module(Handle(object)));
            }
            context.call(ACTION, |api| {
                let (keys, values) = (null_mut(), null_mut());
                (api.cuLibraryLoadData)(&raw mut object, text, keys, values, 0, keys, values, 0)
            })?;
        }
        Ok(Self::Library(Handle(object)))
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
    pub fn load(context: &Context, ptx: &str, name: &str) -> Result<Self> {
        let text = |text| CString::new(text).map_err(|error| failure("load a kernel", error));
        let (ptx, name) = (text(ptx)?, text(name)?);
        let mut loaded = Self {
            context: context.clone(),
            unit: Unit::load(context, &ptx)?,
            function: Handle(null_mut()),
            blocks_per_multiprocessor: 0,
        };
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
