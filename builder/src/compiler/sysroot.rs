//! `core`, compiled for the GPU. Cargo's `-Zbuild-std` would download all that `std` depends on, which
//! no user's lock file names, and so would fail offline and with vendored sources.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::files::write_if_changed;
use super::{FLAGS, TRIPLE, io_error, output_of, tool};
use crate::Error;

/// rustc demands this crate, but leaves it out of LTO, so none of its functions could reach the PTX.
const COMPILER_BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

pub struct Toolchain {
    pub rustc: PathBuf,
    core_source: PathBuf,
}

fn core_source(root: &Path) -> Result<PathBuf, Error> {
    let expected = root.join("lib/rustlib/src/rust/library/core");
    if expected.is_dir() {
        Ok(expected.join("src/lib.rs"))
    } else {
        Err(Error::MissingRustSource { expected })
    }
}

impl Toolchain {
    pub fn find() -> Result<Self, Error> {
        let mut rustc = tool("RUSTC", "rustc");
        let root = PathBuf::from(output_of(rustc.arg("--print=sysroot"))?.trim());
        // rustup's proxy could choose another toolchain in the directory where Cargo will run.
        let own = root.join("bin/rustc").with_extension(env::consts::EXE_EXTENSION);
        let rustc = if own.is_file() { own } else { rustc.get_program().into() };
        Ok(Self { rustc, core_source: core_source(&root)? })
    }

    /// Fills `sysroot`, unless this compiler has already done so with these flags.
    pub fn build_sysroot(&self, sysroot: &Path) -> Result<(), Error> {
        let recipe = output_of(Command::new(&self.rustc).arg("-vV"))? + &FLAGS.join("\n");
        let stamp = sysroot.join("recipe.txt");
        if fs::read_to_string(&stamp).is_ok_and(|old| old == recipe) {
            return Ok(());
        }
        if stamp.exists() {
            fs::remove_file(&stamp).map_err(io_error("remove", &stamp))?;
        }
        let builtins = sysroot.join("compiler_builtins.rs");
        write_if_changed(&builtins, COMPILER_BUILTINS)?;
        for (name, source) in [("core", &self.core_source), ("compiler_builtins", &builtins)] {
            output_of(
                Command::new(&self.rustc)
                    .args(["--crate-name", name, "--crate-type=rlib", "--edition=2024", "--target", TRIPLE])
                    .args(["--cap-lints=allow", "-Zforce-unstable-if-unmarked", "-Clinker-plugin-lto"])
                    .args(FLAGS)
                    .arg("--sysroot")
                    .arg(sysroot)
                    .arg("--out-dir")
                    .arg(sysroot.join("lib/rustlib").join(TRIPLE).join("lib"))
                    .arg(source)
                    .env("RUSTC_BOOTSTRAP", "1"),
            )?;
        }
        write_if_changed(&stamp, &recipe)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_toolchain_without_source_says_what_to_run() {
        let error = super::core_source(env!("CARGO_MANIFEST_DIR").as_ref()).unwrap_err();
        assert!(error.to_string().contains("rustup component add rust-src"), "{error}");
    }
}
