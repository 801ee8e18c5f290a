//! Compiles `no_std` Rust to PTX, and audits the PTX for anything that could change a bit.
//!
//! ```no_run
//! let ptx = mathblocks_builder::compile_operations("target/ptx".as_ref())?;
//! let module = mathblocks_builder::Module::parse(&ptx);
//! let library = module.extract(&["mathblocks_operation_dispatch"])?;
//! # Ok::<(), mathblocks_builder::Error>(())
//! ```

#[cfg(feature = "artifact")]
pub mod artifact;
mod audit;
mod compiler;
#[cfg(feature = "artifact")]
mod hash;
mod module;
mod rewrite;
mod source;

use std::fmt;
use std::path::{Path, PathBuf};

pub use audit::{Rule, Violation, audit};
pub use module::Module;
pub use rewrite::KernelPtx;

/// Why there is no PTX.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The toolchain lacks the source of `core`, which is compiled for the GPU too.
    MissingRustSource {
        /// Where it was looked for.
        expected: PathBuf,
    },
    /// A file or a program could not be used.
    Io {
        /// What was being done.
        action: String,
        /// What the system said.
        source: std::io::Error,
    },
    /// A dependency is not on this machine, or cannot be resolved; this is Cargo's output.
    Dependencies(String),
    /// The compiler failed; this is its output.
    Compile(String),
    /// The PTX holds something that could differ from the CPU, or that cannot be loaded.
    Audit(Vec<Violation>),
    /// The module defines nothing of this name.
    MissingSymbol(String),
    /// A change to a kernel found no place, or a place was left without its change.
    Rewrite {
        /// The kernel's name.
        kernel: String,
        /// What did not match.
        problem: String,
    },
    /// No operation has this identifier, name or group.
    UnknownOperation(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MissingRustSource { expected } => write!(
                f,
                "compiling for the GPU needs the rust-src component, and {} is missing: \
                 run `rustup component add rust-src`, or scripts/setup-cuda-build.sh without rustup",
                expected.display()
            ),
            Self::Io { action, source } => write!(f, "cannot {action}: {source}"),
            Self::Dependencies(output) => write!(
                f,
                "cannot find the kernels' dependencies. Compiling to PTX downloads nothing, \
                 so run `cargo fetch` for their crate first:\n{output}"
            ),
            Self::Rewrite { kernel, problem } => write!(f, "cannot rewrite the PTX of {kernel}: {problem}"),
            Self::Compile(output) => write!(f, "compiling to PTX failed:\n{output}"),
            Self::Audit(violations) => {
                write!(f, "the PTX fails the audit in {} places:", violations.len())?;
                violations.iter().take(20).try_for_each(|violation| write!(f, "\n  {violation}"))
            }
            Self::UnknownOperation(name) => write!(f, "there is no operation or group `{name}`"),
            Self::MissingSymbol(name) => write!(f, "the PTX does not define `{name}`"),
        }
    }
}

impl std::error::Error for Error {}

/// The audited PTX of the `no_std` library crate in `crate_dir`. Build files go to `work_dir`.
///
/// The crate exports its kernels as `#[unsafe(no_mangle)] extern "ptx-kernel"` functions. Unlike
/// the operations, they may panic, which ends the launch with an error.
///
/// Nothing is downloaded. Dependencies have the versions of the nearest `Cargo.lock` in or above
/// `crate_dir`, or else above `work_dir`.
///
/// # Errors
/// If `rust-src` or a dependency is missing, the crate does not compile for the GPU, or its PTX fails the [`audit`].
pub fn compile_crate(crate_dir: &Path, work_dir: &Path) -> Result<String, Error> {
    audited(compiler::compile_crate(crate_dir, work_dir)?, |violation| violation.rule != Rule::Trap)
}

/// The audited PTX of all MathBlocks operations: a kernel for each, and the dispatcher. It is too
/// large to load whole; [`Module::extract`] cuts out what a program needs.
///
/// # Errors
/// As for [`compile_crate`].
pub fn compile_operations(work_dir: &Path) -> Result<String, Error> {
    audited(compiler::compile_operations(operations_source(), work_dir)?, |_| true)
}

/// The directory of the `mathblocks-ops` crate, for a build script to watch.
pub fn operations_source() -> &'static Path {
    Path::new(env!("MATHBLOCKS_OPS_SOURCE"))
}

fn audited(ptx: String, matters: fn(&Violation) -> bool) -> Result<String, Error> {
    let violations: Vec<_> = audit(&ptx).into_iter().filter(matters).collect();
    if violations.is_empty() { Ok(ptx) } else { Err(Error::Audit(violations)) }
}
