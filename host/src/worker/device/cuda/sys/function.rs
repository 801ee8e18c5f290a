//! Compiling a kernel, and loading it. A module belongs to one context, so a kernel that suits one card
//! never reaches another, as a library would under eager loading.

use std::ffi::{CString, c_int};
use std::ptr::{null, null_mut};

use mathblocks_ops::runtime::BLOCK_THREADS;

use super::api::{Object, failure};
use super::{Context, Handle};
use crate::Result;

const INPUT_PTX: c_int = 1;

impl Context {
    /// Machine code for this context's device. Threads compile side by side.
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

/// A loaded kernel.
pub struct Function {
    context: Context,
    module: Handle,
    function: Handle,
    blocks_per_multiprocessor: c_int,
}

impl Function {
    /// # Safety
    /// `image` is a result of [`Context::compile`]. The driver takes no length, and trusts its headers.
    pub unsafe fn load(context: &Context, image: &[u8], name: &str) -> Result<Self> {
        let name = CString::new(name).map_err(|error| failure("find a kernel", error))?;
        let mut module = null_mut();
        // SAFETY: the caller's duty; the driver copies the image, and each result has its place.
        unsafe {
            context.call("load a kernel", |api| {
                (api.cuModuleLoadData)(&raw mut module, image.as_ptr().cast())
            })?;
            let mut loaded = Self {
                context: context.clone(),
                module: Handle(module),
                function: Handle(null_mut()),
                blocks_per_multiprocessor: 0,
            };
            let function = &raw mut loaded.function.0;
            let blocks = &raw mut loaded.blocks_per_multiprocessor;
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
            Ok(loaded)
        }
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
        self.context.release(|api| unsafe { (api.cuModuleUnload)(self.module.0) });
    }
}
