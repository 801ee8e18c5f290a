//! With the `cuda` feature, compiles the operations to PTX for the CUDA worker to embed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    {
        let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
        println!("cargo::rerun-if-changed={}", mathblocks_builder::operations_source().join("src").display());
        // Builds that name the same directory share one compilation.
        let work = std::env::var_os("MATHBLOCKS_PTX_DIR").map_or_else(|| out.join("ptx"), Into::into);
        match mathblocks_builder::compile_operations(&work) {
            Ok(ptx) => {
                let index = mathblocks_builder::Module::parse(&ptx).index();
                std::fs::write(out.join("operations.index"), index).expect("OUT_DIR is writable");
                std::fs::write(out.join("operations.ptx"), ptx).expect("OUT_DIR is writable");
            }
            Err(ref error @ mathblocks_builder::Error::MissingRustSource { ref expected })
                if cfg!(feature = "cuda-if-possible") =>
            {
                println!("cargo::warning=this build runs only on the CPU: {error}");
                // Cargo runs the script again as long as this path is missing.
                println!("cargo::rerun-if-changed={}", expected.display());
                for name in ["operations.index", "operations.ptx"] {
                    std::fs::write(out.join(name), "").expect("OUT_DIR is writable");
                }
            }
            Err(error) => {
                eprintln!("{error}");
                std::process::exit(1);
            }
        }
    }
}
