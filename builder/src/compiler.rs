//! The one place that calls a compiler: rustc's own NVPTX back end, on a generated shim crate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::Error;

/// The oldest architecture that the PTX runs on. Newer cards compile it when it is loaded.
pub const TARGET: &str = "sm_75";
const TRIPLE: &str = "nvptx64-nvidia-cuda";

const SHIM_SOURCE: &str = "#![no_std]
extern crate kernels;

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
";

fn io_error(action: String) -> impl FnOnce(io::Error) -> Error {
    |source| Error::Io { action, source }
}

/// Cargo or rustc: the one that runs this build, if any does.
fn tool(variable: &str, name: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| name.into()))
}

fn output_of(command: &mut Command) -> Result<String, Error> {
    let output = command.output().map_err(io_error(format!("run {}", command.get_program().display())))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(Error::Compile(String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}

fn check_rust_source(sysroot: &Path) -> Result<(), Error> {
    let expected = sysroot.join("lib/rustlib/src/rust/library/core");
    if expected.is_dir() { Ok(()) } else { Err(Error::MissingRustSource { expected }) }
}

pub fn package_name(crate_dir: &Path) -> Result<String, Error> {
    let manifest = &*crate_dir
        .join("Cargo.toml")
        .canonicalize()
        .map_err(io_error(format!("find a crate in {}", crate_dir.display())))?;
    let arguments = ["metadata", "--no-deps", "--format-version=1", "--manifest-path"];
    let metadata = output_of(tool("CARGO", "cargo").args(arguments).arg(manifest))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap_or_default();
    let is_ours = |package: &&serde_json::Value| {
        package["manifest_path"].as_str().and_then(|path| fs::canonicalize(path).ok()).as_deref()
            == Some(manifest)
    };
    let name = metadata["packages"].as_array().and_then(|all| all.iter().find(is_ours)?["name"].as_str());
    name.map(str::to_owned).ok_or_else(|| Error::Compile(format!("{} is not a package", manifest.display())))
}

/// Leaves an unchanged file alone, so that Cargo does not rebuild.
fn write_if_changed(path: &Path, text: &str) -> Result<(), Error> {
    if fs::read_to_string(path).is_ok_and(|old| old == text) {
        return Ok(());
    }
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, text))
        .map_err(io_error(format!("write {}", path.display())))
}

/// Copies the operations' crate. Inside the shim's workspace its path no longer enters symbol
/// names, so the PTX is the same wherever the source lies.
pub fn copy_operations(source: &Path, copy: &Path) -> Result<(), Error> {
    const MANIFEST: &str = "[package]\nname = \"mathblocks-ops\"\nedition = \"2024\"\n\n\
                            [dependencies]\nbytemuck = \"1\"\n\n[lints.rust]\nunexpected_cfgs = \"allow\"\n";
    let files =
        crate::source::files(&source.join("src")).map_err(io_error(format!("read {}", source.display())))?;
    let earlier = crate::source::files(&copy.join("src")).unwrap_or_default();
    for name in earlier.keys().filter(|name| !files.contains_key(*name)) {
        fs::remove_file(copy.join("src").join(name))
            .map_err(io_error(format!("clean {}", copy.display())))?;
    }
    for (name, text) in files {
        write_if_changed(&copy.join("src").join(name), &text)?;
    }
    write_if_changed(&copy.join("Cargo.toml"), MANIFEST)
}

fn write_shim(crate_dir: &Path, package: &str, shim: &Path) -> Result<(), Error> {
    // A JSON string is a TOML string too.
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let manifest = format!(
        "[package]\nname = \"shim\"\nedition = \"2024\"\n\n\
         [lib]\npath = \"lib.rs\"\ncrate-type = [\"staticlib\"]\n\n\
         [dependencies]\nkernels = {{ package = {}, path = {} }}\n\n\
         [profile.release]\nlto = \"fat\"\ncodegen-units = 1\n\n[workspace]\n",
        quoted(package),
        quoted(&crate_dir.to_string_lossy()),
    );
    write_if_changed(&shim.join("Cargo.toml"), &manifest)?;
    write_if_changed(&shim.join("lib.rs"), SHIM_SOURCE)
}

pub fn compile(crate_dir: &Path, package: &str, work_dir: &Path, flags: &[&str]) -> Result<String, Error> {
    check_rust_source(Path::new(output_of(tool("RUSTC", "rustc").arg("--print=sysroot"))?.trim()))?;
    let absolute =
        |path: &Path| std::path::absolute(path).map_err(io_error(format!("find {}", path.display())));
    let (crate_dir, shim) = (absolute(crate_dir)?, absolute(work_dir)?);
    write_shim(&crate_dir, package, &shim)?;

    let target_cpu = format!("-Ctarget-cpu={TARGET}");
    // LLVM is not told that a block's threads meet at a barrier, and would copy a small block that
    // holds one into both arms of a branch. A warp that splits there can stay split, or hang.
    let whole_blocks = "-Cllvm-args=-simplifycfg-max-small-block-size=0";
    let recipe = [
        &target_cpu,
        "-Ctarget-feature=+ptx70",
        "-Zunstable-options",
        "-Cpanic=immediate-abort",
        whole_blocks,
    ];
    let ptx: PathBuf = shim.join("shim.ptx");
    let mut cargo = tool("CARGO", "cargo");
    // The outer build's profile and wrappers (clippy, coverage) are not meant for the GPU.
    for (name, _) in env::vars_os() {
        if name.to_string_lossy().starts_with("CARGO_PROFILE_") {
            cargo.env_remove(name);
        }
    }
    cargo
        .current_dir(&shim)
        .args(["rustc", "--release", "--target", TRIPLE, "-Zbuild-std=core", "--target-dir=target", "--"])
        .arg(format!("--emit=asm={}", ptx.display()))
        .env("RUSTC_BOOTSTRAP", "1")
        .env("CARGO_INCREMENTAL", "0")
        // Inside a build script this variable is set, and hides RUSTFLAGS.
        .env("CARGO_ENCODED_RUSTFLAGS", [&recipe, flags].concat().join("\x1f"))
        .env_remove("RUSTC_WORKSPACE_WRAPPER");
    output_of(&mut cargo)?;
    fs::read_to_string(&ptx).map_err(io_error(format!("read {}", ptx.display())))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sysroot_without_source_says_what_to_run() {
        let error = super::check_rust_source(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap_err();
        assert!(error.to_string().contains("rustup component add rust-src"), "{error}");
    }
}
