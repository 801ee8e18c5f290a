//! The embedded PTX, and linking it to a consumer's CUDA C++ with the CUDA toolkit.

use std::process::Command;

use super::Selection;
use crate::worker::device::OPERATIONS_PTX;
use crate::{Error, ErrorKind, Result};

/// The dispatcher with these operations, and the `math` functions: the artifact's `mathblocks.ptx`.
///
/// # Errors
/// Only if the build is broken.
pub fn ptx(selection: &Selection) -> Result<String> {
    Ok(selection.ptx(OPERATIONS_PTX)?)
}

/// `source` after the header. Its own lines keep their numbers in the compiler's messages.
pub fn compose(selection: &Selection, source: &str) -> String {
    format!("{}#line 1 \"consumer.cu\"\n{source}", selection.header())
}

/// Compiles `source` with the header and links it to the operations. The result is a cubin for this
/// compute capability, which `cuModuleLoadData` loads. It runs `nvcc`, `ptxas` and `nvlink` from the `PATH`.
///
/// The whole catalog takes a minute or more to link, and a few operations take seconds.
///
/// # Errors
/// If a tool is missing or fails. The message holds what it printed.
pub fn compile(selection: &Selection, source: &str, (major, minor): (u32, u32)) -> Result<Vec<u8>> {
    let failed = |what: &str, error: std::io::Error| {
        Error::from(ErrorKind::Unsupported(format!("cannot {what}: {error}")))
    };
    let directory = tempfile::tempdir().map_err(|error| failed("make a temporary directory", error))?;
    // The empty header lets a source that includes it compile as it is.
    for (name, text) in [
        ("consumer.cu", compose(selection, source)),
        ("mathblocks.h", String::new()),
        ("mathblocks.ptx", ptx(selection)?),
    ] {
        std::fs::write(directory.path().join(name), text)
            .map_err(|error| failed("write a temporary file", error))?;
    }
    for (tool, arguments) in [
        ("nvcc", "-I. -rdc=true -cubin consumer.cu -o consumer.cubin"),
        ("ptxas", "-c mathblocks.ptx -o mathblocks.cubin"),
        ("nvlink", "consumer.cubin mathblocks.cubin -o linked.cubin"),
    ] {
        let mut command = Command::new(tool);
        command.current_dir(&directory).arg(format!("-arch=sm_{major}{minor}")).args(arguments.split(' '));
        let output =
            command.output().map_err(|error| failed(&format!("run {tool} of the CUDA toolkit"), error))?;
        if !output.status.success() {
            let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            return Err(Error::malformed(format!("{tool} failed:\n{printed}")));
        }
    }
    std::fs::read(directory.path().join("linked.cubin"))
        .map_err(|error| failed("read the linked module", error))
}
