//! The crates that are written into the work directory.

use std::fs;
use std::path::Path;

use super::io_error;
use crate::Error;

const SHIM_SOURCE: &str = "#![no_std]
extern crate kernels;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
";

/// Leaves an unchanged file alone, so that Cargo does not rebuild.
pub fn write_if_changed(path: &Path, text: &str) -> Result<(), Error> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(io_error("write", path))
}

/// Copies the operations' crate. Inside the shim's workspace its path no longer enters symbol
/// names, so the PTX is the same wherever the source lies.
pub fn copy_operations(source: &Path, copy: &Path) -> Result<(), Error> {
    const MANIFEST: &str = "[package]\nname = \"mathblocks-ops\"\nedition = \"2024\"\n\n\
                            [dependencies]\nbytemuck = \"1\"\n\n[lints.rust]\nunexpected_cfgs = \"allow\"\n";
    let files = crate::source::files(&source.join("src")).map_err(io_error("read", source))?;
    let earlier = crate::source::files(&copy.join("src")).unwrap_or_default();
    for name in earlier.keys().filter(|name| !files.contains_key(*name)) {
        fs::remove_file(copy.join("src").join(name)).map_err(io_error("clean", copy))?;
    }
    for (name, text) in files {
        write_if_changed(&copy.join("src").join(name), &text)?;
    }
    write_if_changed(&copy.join("Cargo.toml"), MANIFEST)
}

/// Writes a workspace whose one library links the package and adds a panic handler.
pub fn write_shim(crate_dir: &Path, package: &str, shim: &Path) -> Result<(), Error> {
    // A JSON string is a TOML string too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let manifest = format!(
        "[package]\nname = \"shim\"\nedition = \"2024\"\n\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"staticlib\"]\n\n\
         [dependencies]\nkernels = {{ package = {}, path = {} }}\n\n[workspace]\n",
        quoted(package),
        quoted(&crate_dir.to_string_lossy()),
    );
    write_if_changed(&shim.join("Cargo.toml"), &manifest)?;
    write_if_changed(&shim.join("lib.rs"), SHIM_SOURCE)
}
