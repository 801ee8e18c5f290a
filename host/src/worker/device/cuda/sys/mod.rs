//! The CUDA driver, behind handles that free themselves. Each call first makes its context current,
//! so that any thread may make it.

#![allow(unsafe_code)]

mod api;
mod context;
mod function;
mod memory;
mod stream;

pub use context::{Context, devices};
pub use function::Function;
pub use memory::{Memory, Pinned};
pub use stream::{Graph, Stream};

/// One of the driver's objects.
struct Handle(api::Object);

// SAFETY: the driver's handles are not tied to a thread. Streams and graphs, which must not get commands
// from two threads at once, are only reached through their queue's `&mut`. Any thread may wait for a stream.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}
