//! The one place that calls a compiler: rustc's own NVPTX back end, on a generated shim crate.
//!
//! This often runs in a build script, under a user's Cargo settings. Their sources, such as mirrors and
//! vendored crates, apply here too. Their profiles, flags, wrappers and directories do not. A build
//! script cannot learn of `--locked` or `--offline`, so this always behaves as if both were given.

pub(crate) mod files;
mod lock;
mod sysroot;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use crate::Error;
use lock::Project;

/// The oldest architecture that the PTX runs on. Newer cards compile it when it is loaded.
pub const TARGET: &str = "sm_75";
const TRIPLE: &str = "nvptx64-nvidia-cuda";

/// For every crate that is compiled for the GPU, `core` included.
const FLAGS: &[&str] = &[
    "-Ctarget-cpu=sm_75",
    "-Ctarget-feature=+ptx70",
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    // LLVM is not told that a block's threads meet at a barrier, and would copy a small block that
    // holds one into both arms of a branch. A warp that splits there can stay split, or hang.
    "-Cllvm-args=-simplifycfg-max-small-block-size=0",
    // As flags, these also outrank a user's profile for single packages.
    "-Copt-level=3",
    "-Ccodegen-units=1",
    "-Cdebuginfo=0",
    "-Cdebug-assertions=off",
    "-Coverflow-checks=off",
];

/// Settings on Cargo's command line outrank all of a user's.
const SETTINGS: &[&str] = &[
    // Only fat LTO brings the kernels of the shim's dependencies into its PTX.
    "profile.release.lto='fat'",
    // The outer Cargo holds the lock on its own build directory until this one has ended.
    "build.build-dir='{workspace-root}/target'",
    // Only rustc needs this. Given to Cargo, it would switch on a user's `[unstable]` settings.
    "env.RUSTC_BOOTSTRAP='1'",
];

fn io_error(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let action = format!("{action} {}", path.display());
    |source| Error::Io { action, source }
}

fn absolute(path: &Path) -> Result<PathBuf, Error> {
    std::path::absolute(path).map_err(io_error("find", path))
}

/// Cargo or rustc: the one that runs this build, if any does.
fn tool(variable: &str, name: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| name.into()))
}

fn output_of(command: &mut Command) -> Result<String, Error> {
    let output = command.output().map_err(io_error("run", command.get_program().as_ref()))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(Error::Compile(String::from_utf8_lossy(&output.stderr).into_owned()))
    }
}

fn package_name(crate_dir: &Path) -> Result<String, Error> {
    let manifest =
        &*crate_dir.join("Cargo.toml").canonicalize().map_err(io_error("find a crate in", crate_dir))?;
    let arguments = ["metadata", "--no-deps", "--offline", "--format-version=1", "--manifest-path"];
    let metadata = output_of(tool("CARGO", "cargo").args(arguments).arg(manifest))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap_or_default();
    let is_ours = |package: &&serde_json::Value| {
        package["manifest_path"].as_str().and_then(|path| fs::canonicalize(path).ok()).as_deref()
            == Some(manifest)
    };
    let name = metadata["packages"].as_array().and_then(|all| all.iter().find(is_ours)?["name"].as_str());
    name.map(str::to_owned).ok_or_else(|| Error::Compile(format!("{} is not a package", manifest.display())))
}

/// The PTX of a user's crate, with the versions of the lock file that governs that crate.
pub fn compile_crate(crate_dir: &Path, work_dir: &Path) -> Result<String, Error> {
    let package = package_name(crate_dir)?;
    let crate_dir = crate_dir.canonicalize().map_err(io_error("find", crate_dir))?;
    let build = Build::start(work_dir)?;
    files::write_shim(&crate_dir, &package, &build.directory)?;
    let project = Project::around(&[&crate_dir, &build.directory], &build.directory);
    project.resolve(&build)?;
    build.compile(&project, &[])
}

/// The PTX of the operations, with the versions of the project that is being built.
pub fn compile_operations(source: &Path, work_dir: &Path) -> Result<String, Error> {
    let build = Build::start(work_dir)?;
    let copy = build.directory.join("operations");
    files::copy_operations(source, &copy)?;
    files::write_shim(&copy, "mathblocks-ops", &build.directory)?;
    let project = Project::around(&[&build.directory, source], &build.directory);
    // Where the build's directory lies outside its project, the lock file may be the one that was
    // published with the source. The build need not have downloaded those versions.
    project.resolve(&build).or_else(|_| project.without_lock_file().resolve(&build))?;
    build.compile(&project, &["--cfg=mathblocks_entries"])
}

/// The sole use of a work directory.
struct Build {
    directory: PathBuf,
    toolchain: sysroot::Toolchain,
    /// Other builds that name this directory wait until it is closed.
    _guard: fs::File,
}

impl Build {
    fn start(work_dir: &Path) -> Result<Self, Error> {
        let toolchain = sysroot::Toolchain::find()?;
        let directory = absolute(work_dir)?;
        let guard = fs::create_dir_all(&directory)
            .and_then(|()| fs::File::create(directory.join("in-use")))
            .map_err(io_error("write to", &directory))?;
        // Like Cargo, this goes on where the file system has no locks.
        drop(guard.lock());
        Ok(Self { directory, toolchain, _guard: guard })
    }

    /// A Cargo command on the shim. It runs in the project, so that it finds that project's sources.
    fn cargo(&self, project: &Project, command: &str) -> Command {
        let mut cargo = tool("CARGO", "cargo");
        for (name, _) in env::vars_os() {
            if name.to_string_lossy().starts_with("CARGO_PROFILE_") {
                cargo.env_remove(name);
            }
        }
        cargo
            .current_dir(&project.directory)
            .args([command, "--offline", "--target", TRIPLE, "--manifest-path"])
            .arg(self.directory.join("Cargo.toml"))
            .args(SETTINGS.iter().flat_map(|setting| ["--config", setting]))
            .env("RUSTC", &self.toolchain.rustc)
            .env("CARGO_INCREMENTAL", "0")
            .env_remove("RUSTC_BOOTSTRAP")
            // An empty value also hides what a configuration file says.
            .envs(
                ["RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER", "CARGO_ENCODED_RUSTFLAGS"]
                    .map(|name| (name, "")),
            );
        cargo
    }

    fn compile(&self, project: &Project, more_flags: &[&str]) -> Result<String, Error> {
        let sysroot = self.directory.join("sysroot");
        self.toolchain.build_sysroot(&sysroot)?;
        let sysroot = format!("--sysroot={}", sysroot.display());
        // Cargo may find an earlier build of this graph fresh, and write nothing, so each graph has a file of its own.
        let mut graph = DefaultHasher::new();
        for path in ["Cargo.toml", "Cargo.lock"].map(|name| self.directory.join(name)) {
            fs::read(&path).map_err(io_error("read", &path))?.hash(&mut graph);
        }
        let ptx = self.directory.join(format!("shim-{:016x}.ptx", graph.finish()));
        output_of(
            self.cargo(project, "rustc")
                .args(["--release", "--locked", "--target-dir"])
                .arg(self.directory.join("target"))
                .args(["--", &format!("--emit=asm={}", ptx.display())])
                // This variable outranks RUSTFLAGS and every configuration file.
                .env("CARGO_ENCODED_RUSTFLAGS", [FLAGS, &[&sysroot], more_flags].concat().join("\x1f")),
        )?;
        fs::read_to_string(&ptx).map_err(io_error("read", &ptx))
    }
}
