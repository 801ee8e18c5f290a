//! Streams of commands, and graphs of kernels to launch on them.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr::null_mut;
use std::sync::Arc;

use mathblocks_ops::runtime::BLOCK_THREADS;

use super::api::{KernelNode, Object};
use super::{Context, Function, Handle, Memory, Pinned};
use crate::Result;
use crate::worker::device::launch::{KernelLaunch, Task};

const STREAM_NON_BLOCKING: c_uint = 1;
const ATTRIBUTE_COOPERATIVE: c_int = 2;
const THREADS: c_uint = BLOCK_THREADS as c_uint;

/// Calls `call` with a list that holds the address of the launch's one parameter.
fn with_parameters<R>(launch: &KernelLaunch, call: impl FnOnce(*mut *mut c_void) -> R) -> R {
    fn pass<T, R>(mut parameter: T, call: impl FnOnce(*mut *mut c_void) -> R) -> R {
        call([(&raw mut parameter).cast()].as_mut_ptr())
    }
    match launch.task {
        Task::Step(ref step) => pass(launch.step_parameter(step), call),
        Task::Repeat(_, descriptor) => pass(launch.job_parameter(descriptor), call),
        Task::Interpret(_, descriptor) => pass(launch.job_parameter(descriptor), call),
        Task::RunTapes(_, descriptor) => pass(launch.job_parameter(descriptor), call),
        Task::Choose(descriptor) => pass(launch.job_parameter(descriptor), call),
        Task::Gather(descriptor) => pass(launch.job_parameter(descriptor), call),
        Task::Summarise(descriptor) => pass(launch.job_parameter(descriptor), call),
    }
}

/// An executable graph of kernels.
pub struct Graph {
    context: Context,
    executable: Handle,
    _functions: Vec<Arc<Function>>,
}

/// Adds a kernel to a graph that holds `nodes`, and gives its node.
fn add_node(
    context: &Context,
    graph: Object,
    nodes: &[Object],
    launch: &KernelLaunch,
    function: &Function,
) -> Result<Object> {
    let after = Vec::from_iter(launch.after.iter().map(|&earlier| nodes[earlier]));
    let mut node = null_mut();
    with_parameters(launch, |parameters| {
        let kernel = KernelNode {
            function: function.handle(),
            grid: [launch.blocks as c_uint, 1, 1],
            block: [THREADS, 1, 1],
            shared_bytes: 0,
            parameters,
            extra: null_mut(),
        };
        // SAFETY: the function is that of the launch's task, and the driver copies its parameter now.
        context.call("add a kernel", |api| unsafe {
            (api.cuGraphAddKernelNode)(&raw mut node, graph, after.as_ptr(), after.len(), &raw const kernel)
        })
    })?;
    if launch.is_cooperative() {
        // The value is a union of 64 bytes, of which this attribute is the first integer.
        #[repr(C, align(8))]
        struct Value([c_int; 16]);
        let value = Value(std::array::from_fn(|k| (k == 0).into()));
        // SAFETY: a live node, and a whole value.
        context.call("make a launch cooperative", |api| unsafe {
            (api.cuGraphKernelNodeSetAttribute)(node, ATTRIBUTE_COOPERATIVE, (&raw const value).cast())
        })?;
    }
    Ok(node)
}

impl Graph {
    pub fn new(context: &Context, launches: &[KernelLaunch], functions: Vec<Arc<Function>>) -> Result<Self> {
        let mut graph = null_mut();
        // SAFETY: a place for the result.
        context.call("make a graph", |api| unsafe { (api.cuGraphCreate)(&raw mut graph, 0) })?;
        let mut nodes = Vec::with_capacity(launches.len());
        let added = launches.iter().zip(&functions).try_for_each(|(launch, function)| {
            add_node(context, graph, &nodes, launch, function).map(|node| nodes.push(node))
        });
        let mut executable = null_mut();
        // SAFETY: a whole graph; the executable one does not depend on it.
        unsafe {
            let made = added.and_then(|()| {
                context.call("instantiate a graph", |api| {
                    (api.cuGraphInstantiateWithFlags)(&raw mut executable, graph, 0)
                })
            });
            context.release(|api| (api.cuGraphDestroy)(graph));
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
        self.context.release(|api| unsafe { (api.cuGraphExecDestroy)(self.executable.0) });
    }
}

/// Commands that run in order. Dropping it waits for them.
pub struct Stream {
    context: Context,
    stream: Handle,
}

impl Stream {
    pub fn new(context: &Context) -> Result<Self> {
        let mut stream = null_mut();
        // SAFETY: a place for the result.
        context.call("make a stream", |api| unsafe {
            (api.cuStreamCreate)(&raw mut stream, STREAM_NON_BLOCKING)
        })?;
        Ok(Self { context: context.clone(), stream: Handle(stream) })
    }

    pub fn handle(&self) -> u64 {
        self.stream.0 as u64
    }

    /// # Safety
    /// As many bytes at the device address `from` stay alive until the stream is waited for.
    pub unsafe fn copy(&self, to: &Memory, range: Range<usize>, from: u64) -> Result<()> {
        // SAFETY: the caller's duty.
        self.context.call("copy on the device", |api| unsafe {
            (api.cuMemcpyDtoDAsync_v2)(to.part(&range), from, range.len(), self.stream.0)
        })
    }

    pub fn clear(&self, memory: &Memory, range: Range<usize>) -> Result<()> {
        // SAFETY: within the allocation, and freeing device memory waits for the device.
        self.context.call("clear memory", |api| unsafe {
            (api.cuMemsetD8Async)(memory.part(&range), 0, range.len(), self.stream.0)
        })
    }

    /// # Safety
    /// `from` is at least as long as the range, and stays alive and untouched until the stream is waited for.
    pub unsafe fn upload(&self, to: &Memory, range: Range<usize>, from: &Pinned) -> Result<()> {
        // SAFETY: the caller's duty.
        self.context.call("upload", |api| unsafe {
            (api.cuMemcpyHtoDAsync_v2)(to.part(&range), from.start.0, range.len(), self.stream.0)
        })
    }

    /// # Safety
    /// As for [`upload`](Self::upload).
    pub unsafe fn download(&self, from: &Memory, range: Range<usize>, to: &Pinned) -> Result<()> {
        // SAFETY: the caller's duty.
        self.context.call("download", |api| unsafe {
            (api.cuMemcpyDtoHAsync_v2)(to.start.0, from.part(&range), range.len(), self.stream.0)
        })
    }

    /// # Safety
    /// The graph's launches are sound, and it and their memory stay alive until the stream is waited for.
    pub unsafe fn launch(&self, graph: &Graph) -> Result<()> {
        // SAFETY: the caller's duty.
        self.context
            .call("launch a graph", |api| unsafe { (api.cuGraphLaunch)(graph.executable.0, self.stream.0) })
    }

    /// # Safety
    /// The launch is sound, and the function and the memory stay alive until the stream is waited for.
    pub unsafe fn launch_kernel(&self, launch: &KernelLaunch, function: &Function) -> Result<()> {
        let function = function.handle();
        let blocks = launch.blocks as c_uint;
        let stream = self.stream.0;
        with_parameters(launch, |parameters| {
            // SAFETY: the caller's duty; the driver copies the parameter now.
            self.context.call("launch a kernel", |api| unsafe {
                if launch.is_cooperative() {
                    (api.cuLaunchCooperativeKernel)(
                        function, blocks, 1, 1, THREADS, 1, 1, 0, stream, parameters,
                    )
                } else {
                    (api.cuLaunchKernel)(
                        function,
                        blocks,
                        1,
                        1,
                        THREADS,
                        1,
                        1,
                        0,
                        stream,
                        parameters,
                        null_mut(),
                    )
                }
            })
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: a live stream.
        self.context.call("finish the queued work", |api| unsafe { (api.cuStreamSynchronize)(self.stream.0) })
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        drop(self.synchronize());
        // SAFETY: made in this context, and idle.
        self.context.release(|api| unsafe { (api.cuStreamDestroy_v2)(self.stream.0) });
    }
}
