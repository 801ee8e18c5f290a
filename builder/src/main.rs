//! Writes the artifact for CUDA consumers.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mathblocks_builder::artifact::Selection;
use mathblocks_builder::{KernelPtx, Module, compile_operations};

const USAGE: &str = "usage: mathblocks-builder --out DIR [--only NAMES]... [--kernels] [--work DIR]

Writes mathblocks.ptx, mathblocks.h and manifest.json to DIR.
  --only NAMES  keep these operations or groups, such as vector.sum@1,scalar.add,geometry
  --kernels     also write each operation's kernel to DIR/kernels/, as the CUDA worker loads it
  --work DIR    where to keep build files, so that the next run is quick [default: a temporary directory]";

fn write(path: &Path, text: &str) -> Result<(), String> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn run() -> Result<(), Box<dyn Error>> {
    let mut out = None;
    let mut work = None;
    let mut only = Vec::new();
    let mut kernels = false;
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--out") => out = arguments.next().map(PathBuf::from),
            Some("--work") => work = Some(PathBuf::from(arguments.next().ok_or(USAGE)?)),
            Some("--only") => only.push(arguments.next().ok_or(USAGE)?.to_string_lossy().into_owned()),
            Some("--kernels") => kernels = true,
            Some("--help" | "-h") => {
                println!("{USAGE}");
                return Ok(());
            }
            _ => return Err(format!("unknown argument {}\n\n{USAGE}", argument.display()).into()),
        }
    }
    let out = out.ok_or(USAGE)?;
    let names: Vec<_> = only.iter().flat_map(|names| names.split(',')).map(str::trim).collect();
    let selection = if names.is_empty() { Selection::all() } else { Selection::only(&names)? };
    let temporary = tempfile::tempdir()?;
    let ptx = compile_operations(work.as_deref().unwrap_or(temporary.path()))?;
    write(&out.join("mathblocks.ptx"), &selection.ptx(&ptx)?)?;
    write(&out.join("mathblocks.h"), &selection.header())?;
    write(&out.join("manifest.json"), &selection.manifest())?;
    let module = Module::parse(&ptx);
    for kernel in module.kernels().filter(|name| kernels && name.starts_with("mathblocks_kernel_")) {
        let ptx =
            KernelPtx::new(kernel, module.extract(&[kernel])?).finish(KernelPtx::USUAL_REGISTERS, (7, 5))?;
        write(&out.join(format!("kernels/{kernel}.ptx")), &ptx)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    run().map_or_else(
        |error| {
            eprintln!("mathblocks-builder: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
