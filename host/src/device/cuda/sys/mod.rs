//! The CUDA driver, behind handles that free themselves. Each call first makes its context current,
//! so that any thread may make it.

#![allow(unsafe_code)]

mod function;

use std::ffi::{CStr, c_void};
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use cust::device::{Device, DeviceAttribute};
use cust::sys::{self, CUresult};
use mathblocks_ops::runtime::BLOCK_THREADS;

pub use function::Function;

use crate::device::DeviceInfo;
use crate::device::driver::Kernel;
use crate::{Error, ErrorKind, Result};

fn failure(action: &str, cause: impl std::fmt::Display) -> Error {
    ErrorKind::Device(format!("CUDA cannot {action}: {cause}")).into()
}

fn check(action: &str, status: CUresult) -> Result<()> {
    if status == CUresult::CUDA_SUCCESS {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: the driver sets `text` to a static string, or leaves it null.
    let text = unsafe {
        sys::cuGetErrorString(status, &raw mut text);
        if text.is_null() { "no driver is installed".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    Err(failure(action, format_args!("{text} (error {})", status as u32)))
}

/// The machine's GPUs.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    // SAFETY: has no preconditions.
    match unsafe { sys::cuInit(0) } {
        CUresult::CUDA_ERROR_NO_DEVICE => return Ok(Vec::new()),
        status => check("find a device", status)?,
    }
    let describe = |(ordinal, device): (usize, cust::error::CudaResult<Device>)| {
        let device = device?;
        let number = |attribute| device.get_attribute(attribute).map(|number| number as u32);
        Ok(DeviceInfo {
            ordinal,
            name: device.name()?,
            compute_capability: (
                number(DeviceAttribute::ComputeCapabilityMajor)?,
                number(DeviceAttribute::ComputeCapabilityMinor)?,
            ),
            multiprocessors: number(DeviceAttribute::MultiprocessorCount)? as usize,
            memory: device.total_memory()? as u64,
        })
    };
    let all = Device::devices().and_then(|devices| devices.enumerate().map(describe).collect());
    all.map_err(|error| failure("list the devices", error))
}

/// A driver handle.
struct Handle<T>(*mut T);

// SAFETY: the driver's handles are not tied to a thread. Streams and graphs, which must not be used
// by two threads at once, are only reached through their queue's `&mut`.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Handle<T> {}

struct Primary(Handle<sys::CUctx_st>, sys::CUdevice);

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: balances the retain; every resource of ours holds a `Context`, so none is left.
        unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.1) };
    }
}

/// A device's primary context, which other libraries in the process share.
#[derive(Clone)]
pub struct Context(Arc<Primary>);

impl Context {
    pub fn open(ordinal: usize) -> Result<Self> {
        let device =
            Device::get_device(ordinal as u32).map_err(|error| failure("open the device", error))?.as_raw();
        let mut context = null_mut();
        let (mut cooperates, attribute) =
            (0, sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
        // SAFETY: a valid device and a place for the result.
        check("open the device", unsafe {
            sys::cuDeviceGetAttribute(&raw mut cooperates, attribute, device)
        })?;
        if cooperates == 0 {
            let message =
                format!("CUDA device {ordinal} has no cooperative launches, which MathBlocks needs");
            return Err(ErrorKind::Unsupported(message).into());
        }
        // SAFETY: as above.
        check("open the device", unsafe { sys::cuDevicePrimaryCtxRetain(&raw mut context, device) })?;
        Ok(Self(Arc::new(Primary(Handle(context), device))))
    }

    /// Makes a driver call in this context, and leaves the thread's own context as it was. Our
    /// streams are never captured, so the call is exempt from another library's capture, which it would otherwise end.
    fn call(&self, action: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        // SAFETY: the context is retained.
        check(action, unsafe { sys::cuCtxPushCurrent_v2(self.0.0.0) })?;
        let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: swaps a setting of this thread.
        unsafe { sys::cuThreadExchangeStreamCaptureMode(&raw mut mode) };
        let status = call();
        // SAFETY: swaps it back, and pops what was just pushed.
        unsafe {
            sys::cuThreadExchangeStreamCaptureMode(&raw mut mode);
            sys::cuCtxPopCurrent_v2(&mut null_mut());
        }
        check(action, status)
    }

    /// A call whose failure leaves nothing to do.
    fn release(&self, call: impl FnOnce() -> CUresult) {
        drop(self.call("release a resource", call));
    }
}

/// Device memory.
pub struct Memory(Context, sys::CUdeviceptr, usize);

impl Memory {
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        let (mut address, mut status, mut free, mut total) = (0, CUresult::CUDA_SUCCESS, 0, 0);
        // SAFETY: places for the results.
        unsafe {
            let allocated = context.call("allocate memory", || {
                status = sys::cuMemAlloc_v2(&raw mut address, bytes);
                status
            });
            if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
                context.call("measure its memory", || sys::cuMemGetInfo_v2(&raw mut free, &raw mut total))?;
                return Err(Error::out_of_memory(bytes, free));
            }
            allocated.map(|()| Self(context.clone(), address, bytes))
        }
    }

    pub fn address(&self) -> u64 {
        self.1
    }

    pub fn len(&self) -> usize {
        self.2
    }

    fn part(&self, range: &Range<usize>) -> u64 {
        assert!(range.end <= self.2, "a copy must stay within the arena");
        self.1 + range.start as u64
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: allocated in this context; the queue has waited for its stream.
        self.0.release(|| unsafe { sys::cuMemFree_v2(self.1) });
    }
}

/// Page-locked host memory, which the device copies without the host's help.
pub struct Pinned(Context, Handle<c_void>, usize);

impl Pinned {
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        let (mut address, bytes) = (null_mut(), bytes.max(1));
        // SAFETY: a place for the result, which then holds `bytes` bytes.
        unsafe {
            context.call("pin host memory", || sys::cuMemAllocHost_v2(&raw mut address, bytes))?;
            address.cast::<u8>().write_bytes(0, bytes);
        }
        Ok(Self(context.clone(), Handle(address), bytes))
    }

    pub fn len(&self) -> usize {
        self.2
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: ours and initialised; whoever queues a copy keeps away until it has ended.
        unsafe { std::slice::from_raw_parts_mut(self.1.0.cast(), self.2) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: allocated in this context; the queue has waited for its stream.
        self.0.release(|| unsafe { sys::cuMemFreeHost(self.1.0) });
    }
}

/// An executable graph of kernels.
pub struct Graph {
    context: Context,
    executable: Handle<sys::CUgraphExec_st>,
    _functions: Vec<Arc<Function>>,
}

impl Graph {
    pub fn new(context: &Context, kernels: &[Kernel], functions: Vec<Arc<Function>>) -> Result<Self> {
        let (mut graph, mut executable) = (null_mut(), null_mut());
        // SAFETY: a place for the result.
        context.call("make a graph", || unsafe { sys::cuGraphCreate(&raw mut graph, 0) })?;
        let mut nodes = Vec::with_capacity(kernels.len());
        let added = kernels.iter().zip(&functions).try_for_each(|(kernel, function)| {
            let after: Vec<sys::CUgraphNode> = kernel.after.iter().map(|&earlier| nodes[earlier]).collect();
            let mut arguments = [(&raw const kernel.arguments).cast_mut().cast::<c_void>()];
            let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
                func: function.handle(),
                gridDimX: kernel.blocks as u32,
                gridDimY: 1,
                gridDimZ: 1,
                blockDimX: BLOCK_THREADS as u32,
                blockDimY: 1,
                blockDimZ: 1,
                sharedMemBytes: 0,
                kernelParams: arguments.as_mut_ptr(),
                extra: null_mut(),
            };
            let mut node = null_mut();
            // SAFETY: every kernel takes one parameter of at most these words, which the driver copies now.
            unsafe {
                context.call("add a kernel", || {
                    sys::cuGraphAddKernelNode(
                        &raw mut node,
                        graph,
                        after.as_ptr(),
                        after.len(),
                        &raw const parameters,
                    )
                })?;
                nodes.push(node);
                if !kernel.cooperative {
                    return Ok(());
                }
                // Newer drivers declare this union twice as long as these bindings do.
                let mut value: [sys::CUkernelNodeAttrValue; 2] = std::mem::zeroed();
                value[0].cooperative = 1;
                let attribute = sys::CUkernelNodeAttrID::CU_KERNEL_NODE_ATTRIBUTE_COOPERATIVE;
                context.call("make a launch cooperative", || {
                    sys::cuGraphKernelNodeSetAttribute(node, attribute, value.as_ptr())
                })
            }
        });
        // SAFETY: a whole graph; the executable one does not depend on it.
        unsafe {
            let instantiate = || sys::cuGraphInstantiateWithFlags(&raw mut executable, graph, 0);
            let made = added.and_then(|()| context.call("instantiate a graph", instantiate));
            context.release(|| sys::cuGraphDestroy(graph));
            made.map(|()| Self {
                context: context.clone(),
                executable: Handle(executable),
                _functions: functions,
            })
        }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: made in this context; the queue has waited for its stream.
        self.context.release(|| unsafe { sys::cuGraphExecDestroy(self.executable.0) });
    }
}

/// Commands that run in order. Dropping it waits for them.
pub struct Stream(Context, Handle<sys::CUstream_st>);

impl Stream {
    pub fn new(context: &Context) -> Result<Self> {
        let (mut stream, flags) = (null_mut(), sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32);
        // SAFETY: a place for the result.
        context.call("make a stream", || unsafe { sys::cuStreamCreate(&raw mut stream, flags) })?;
        Ok(Self(context.clone(), Handle(stream)))
    }

    pub fn clear(&self, memory: &Memory, range: Range<usize>) -> Result<()> {
        // SAFETY: within the allocation, and freeing device memory waits for the device.
        self.0.call("clear memory", || unsafe {
            sys::cuMemsetD8Async(memory.part(&range), 0, range.len(), self.1.0)
        })
    }

    /// # Safety
    /// `from` is at least as long as the range, and stays alive and untouched until the stream is waited for.
    pub unsafe fn upload(&self, to: &Memory, range: Range<usize>, from: &Pinned) -> Result<()> {
        // SAFETY: the caller's duty.
        self.0.call("upload", || unsafe {
            sys::cuMemcpyHtoDAsync_v2(to.part(&range), from.1.0, range.len(), self.1.0)
        })
    }

    /// # Safety
    /// As for [`upload`](Self::upload).
    pub unsafe fn download(&self, from: &Memory, range: Range<usize>, to: &Pinned) -> Result<()> {
        // SAFETY: the caller's duty.
        self.0.call("download", || unsafe {
            sys::cuMemcpyDtoHAsync_v2(to.1.0, from.part(&range), range.len(), self.1.0)
        })
    }

    /// # Safety
    /// The graph's launches are sound, and it and their memory stay alive until the stream is waited for.
    pub unsafe fn launch(&self, graph: &Graph) -> Result<()> {
        // SAFETY: the caller's duty.
        self.0.call("launch a graph", || unsafe { sys::cuGraphLaunch(graph.executable.0, self.1.0) })
    }

    /// # Safety
    /// The launch is sound, and the function and the memory stay alive until the stream is waited for.
    pub unsafe fn launch_kernel(&self, kernel: &Kernel, function: &Function) -> Result<()> {
        let mut arguments = [(&raw const kernel.arguments).cast_mut().cast::<c_void>()];
        let (function, arguments, stream) = (function.handle(), arguments.as_mut_ptr(), self.1.0);
        let (blocks, threads) = (kernel.blocks as u32, BLOCK_THREADS as u32);
        // SAFETY: the caller's duty; the driver copies the parameter now.
        self.0.call("launch a kernel", || unsafe {
            if kernel.cooperative {
                sys::cuLaunchCooperativeKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments)
            } else {
                sys::cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, null_mut())
            }
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: a live stream.
        self.0.call("finish the queued work", || unsafe { sys::cuStreamSynchronize(self.1.0) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        drop(self.synchronize());
        // SAFETY: made in this context, and idle.
        self.0.release(|| unsafe { sys::cuStreamDestroy_v2(self.1.0) });
    }
}
