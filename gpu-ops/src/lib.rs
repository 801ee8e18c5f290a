//! The single source of every MathBlocks operation.
//!
//! This crate compiles natively for the CPU and to PTX for NVIDIA GPUs, and gives the same bits on
//! both. It never allocates. Call [`math`] from your own loops and kernels; to run operations and
//! programs, use the `mathblocks` crate.
//!
//! ```
//! assert_eq!(mathblocks_ops::math::exp(1.0), core::f64::consts::E);
//! ```

#![no_std]
// Without the operations, nothing uses the toolkit that they are built with.
#![cfg_attr(any(test, not(feature = "operations")), allow(dead_code, unused_imports, unused_macros))]
#![cfg_attr(
    target_arch = "nvptx64",
    feature(abi_ptx, asm_experimental_arch, core_float_math),
    allow(unused_features, dead_code)
)]

// Stable `core` has no `fma`, `sqrt` or instruction-set detection. Only `arch` and `math::slice` use this.
#[cfg(not(target_arch = "nvptx64"))]
extern crate std;

#[cfg(all(target_arch = "x86", not(target_feature = "sse2")))]
compile_error!("x87 arithmetic rounds twice and would change the bits; build for a target with SSE2");

mod abi;
#[cfg(all(any(feature = "operations", mathblocks_entries), not(test)))]
mod algorithms;
mod arch;
mod bisection;
#[cfg(not(target_arch = "nvptx64"))]
mod codec;
#[cfg(all(doctest, feature = "operations"))]
mod compile_fail;
mod consumer;
mod declare;
mod entry;
#[doc(hidden)]
pub mod fitting;
mod kind;
pub mod math;
#[doc(hidden)]
mod memory;
// The unit tests are those of `math`, and need not compile the operations a second time.
#[cfg(all(any(feature = "operations", mathblocks_entries), not(test)))]
mod ops;
mod outcome;
#[doc(hidden)]
mod team;

pub use abi::{Complex, Edge, Flag, Point, Run, Slot};
pub use declare::contract::Accuracy;
pub use kind::Kind;
pub use outcome::Reason;

/// What the `mathblocks` workers need. It changes between releases; nothing else may use it.
#[doc(hidden)]
#[cfg(all(feature = "operations", not(test), not(target_arch = "nvptx64")))]
pub mod runtime {
    pub use crate::algorithms::distribution::TOTAL_TOLERANCE;
    pub use crate::algorithms::long_sum::UNIT;
    pub use crate::algorithms::order::{Quantile, from_key, key};
    pub use crate::algorithms::running_sum::{RunningSum, SUM_PASSES};
    pub use crate::algorithms::span_sums::{LIMB_BITS, unit_of_span};
    pub use crate::arch::isa::Isa;
    pub use crate::arch::simulated::{Access, Simulator, Thread};
    pub use crate::codec::{CODEC_SCHEMA, check_slot, place};
    pub use crate::consumer::MATH_FUNCTIONS;
    pub use crate::declare::contract::{Declaration, Derivative, Form, Parameter, Sample};
    pub use crate::declare::element_function::ElementFunction;
    pub use crate::declare::elementwise::{InvalidOperand, MAX_ELEMENT_OPERANDS, canonical};
    pub use crate::declare::plan::{Plan, Size, Sketch};
    pub use crate::entry::{Job, Launch, LaunchWith, MAX_OPERANDS};
    pub use crate::entry::{chain, interpreter, panel, reduction, repeat, screening, tape};
    pub use crate::kind::{ElementType, Shape};
    pub use crate::ops::declarations;
    pub use crate::outcome::Stop;
    pub use crate::team::cpu::{CpuTeam, Pool};
    pub use crate::team::sample_place;
    pub use crate::team::tuning::*;
    pub use crate::team::{GROUP as SCAN_GROUP, SCAN_RADIX};

    /// What a body is written with, for the tests of misuse that must not compile.
    pub mod bodies {
        pub use crate::memory::{Bounds, Ends, In, Out, Scratch, from_fn};
        pub use crate::team::{Lane, Team};
    }
}
