//! Writes the operations as PTX.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use mathblocks_builder::{Module, compile_operations};

const USAGE: &str = "usage: mathblocks-builder --out DIR [--kernels]

Compiles and audits the operations, and writes the dispatcher to DIR/mathblocks.ptx.
  --kernels  also write each operation's kernel to DIR/kernels/, as the CUDA worker loads it";

fn write(path: &Path, text: &str) -> Result<(), String> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn run() -> Result<(), Box<dyn Error>> {
    let (mut out, mut kernels) = (None, false);
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--out") => out = arguments.next().map(PathBuf::from),
            Some("--kernels") => kernels = true,
            Some("--help" | "-h") => {
                println!("{USAGE}");
                return Ok(());
            }
            _ => return Err(format!("unknown argument {}\n\n{USAGE}", argument.display()).into()),
        }
    }
    let out = out.ok_or(USAGE)?;
    let ptx = compile_operations(&out.join("build"))?;
    let module = Module::parse(&ptx);
    write(&out.join("mathblocks.ptx"), &module.extract(&["mathblocks_operation_dispatch"])?)?;
    for kernel in module.kernels().filter(|_| kernels) {
        write(&out.join(format!("kernels/{kernel}.ptx")), &module.extract(&[kernel])?)?;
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
