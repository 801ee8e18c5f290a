//! A user's Cargo settings change where a kernel's dependencies come from, and nothing else.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;

use mathblocks_builder::{Error, Rule, compile_crate};

/// It adds, which would trap under a profile that checks for overflow.
const KERNEL: &str = r#"#![no_std]
#![feature(abi_ptx)]

#[unsafe(no_mangle)]
pub unsafe extern "ptx-kernel" fn shift(x: *mut u64) {
    unsafe { *x += offset::OFFSET }
}
"#;

const VENDORED: &str =
    "[source.crates-io]\nreplace-with = 'vendored'\n[source.vendored]\ndirectory = 'vendor'\n";

/// A kernel crate. Two versions of its dependency are vendored, and no other crate is.
struct Project(tempfile::TempDir);

impl Project {
    fn new(settings: &str, locked_version: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write(".cargo/config.toml", settings);
        project.write("src/lib.rs", KERNEL);
        project.write(
            "Cargo.toml",
            "[package]\nname = 'shift'\nedition = '2024'\n[dependencies]\noffset = '1'\n[workspace]\n",
        );
        let lock_file = format!(
            "version = 4\n[[package]]\nname = 'offset'\nversion = '{locked_version}'\n\
             source = 'registry+https://github.com/rust-lang/crates.io-index'\n\
             [[package]]\nname = 'shift'\nversion = '0.0.0'\ndependencies = ['offset']\n"
        );
        project.write("Cargo.lock", &lock_file);
        for (version, offset) in [("1.0.0", 1111), ("1.1.0", 2222)] {
            let write = |name, text: &str| project.write(&format!("vendor/offset-{version}/{name}"), text);
            write(
                "Cargo.toml",
                &format!("[package]\nname = 'offset'\nversion = '{version}'\nedition = '2024'\n"),
            );
            write("src/lib.rs", &format!("#![no_std]\npub const OFFSET: u64 = {offset};\n"));
            write(".cargo-checksum.json", r#"{"files": {}}"#);
        }
        project
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// All projects take turns in one work directory, so that `core` is compiled once.
    fn compile(&self) -> Result<String, Error> {
        compile_crate(self.0.path(), &Path::new(env!("CARGO_TARGET_TMPDIR")).join("cargo-settings"))
    }
}

#[test]
fn the_lock_file_chooses_the_versions() {
    for (version, offset) in [("1.0.0", ", 1111;"), ("1.1.0", ", 2222;")] {
        let ptx = Project::new(VENDORED, version).compile().unwrap();
        assert!(ptx.contains(".entry shift(") && ptx.contains(offset), "{ptx}");
    }
    let absent = Project::new(VENDORED, "1.2.0").compile();
    assert!(matches!(absent, Err(Error::Dependencies(_))), "{absent:?}");
}

#[test]
fn nothing_is_downloaded() {
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    registry.set_nonblocking(true).unwrap();
    let settings = format!(
        "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = 'sparse+http://{}/'\n\
         [net]\noffline = false\nretry = 0\n[http]\ntimeout = 1\nproxy = ''\n",
        registry.local_addr().unwrap()
    );
    let error = Project::new(&settings, "1.0.0").compile().unwrap_err();
    assert!(error.to_string().contains("run `cargo fetch`"), "{error}");
    assert_eq!(registry.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn profiles_flags_and_wrappers_leave_the_ptx_as_it_is() {
    let project = Project::new(VENDORED, "1.0.0");
    let expected = project.compile().unwrap();
    for settings in [
        "[profile.release]\nlto = 'off'",
        "[profile.release]\nlto = 'thin'\ncodegen-units = 16\nincremental = true\ndebug = true\npanic = 'abort'",
        "[profile.release.package.'*']\nopt-level = 0\noverflow-checks = true\ndebug-assertions = true",
        "[build]\nrustflags = ['-Ctarget-cpu=native']\nrustc-wrapper = 'absent'\ntarget = 'wasm32-wasip1'",
        "[unstable]\nbuild-std = ['std']",
    ] {
        project.write(".cargo/config.toml", &format!("{VENDORED}{settings}"));
        assert_eq!(project.compile().unwrap(), expected, "{settings}");
    }
}

/// The outer Cargo holds the locks in these, so a build that used them would wait for ever.
#[test]
fn the_outer_directories_are_not_used() {
    let project =
        Project::new(&format!("{VENDORED}[build]\nbuild-dir = 'outer'\ntarget-dir = 'outer'"), "1.0.0");
    assert!(project.compile().unwrap().contains(".entry shift("));
    assert!(!project.0.path().join("outer").exists());
}

#[test]
fn a_crate_that_yields_no_kernel_fails_the_audit() {
    let project = Project::new(VENDORED, "1.0.0");
    project.write("src/lib.rs", &KERNEL.replace("#[unsafe(no_mangle)]", ""));
    let result = project.compile();
    assert!(
        matches!(&result, Err(Error::Audit(found)) if found[0].rule == Rule::MissingKernel),
        "{result:?}"
    );
}
