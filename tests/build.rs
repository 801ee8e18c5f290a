//! With the `cuda` feature, compiles a kernel crate as a user of the builder would.

fn main() {
    println!("cargo::rerun-if-changed=cuda/math-kernels/src");
    #[cfg(feature = "cuda")]
    {
        let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
        println!(
            "cargo::rerun-if-changed={}",
            mathblocks_builder::operations_source().join("src/math").display()
        );
        let ptx = mathblocks_builder::compile_crate("cuda/math-kernels".as_ref(), &out.join("ptx"));
        std::fs::write(out.join("math.ptx"), ptx.unwrap_or_else(|error| panic!("{error}")))
            .expect("OUT_DIR is writable");
    }
}
