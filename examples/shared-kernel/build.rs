fn main() {
    println!("cargo::rerun-if-changed=kernel");
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    let ptx = mathblocks_builder::compile_crate("kernel".as_ref(), &out.join("ptx"));
    std::fs::write(out.join("kernel.ptx"), ptx.unwrap_or_else(|error| panic!("{error}")))
        .expect("OUT_DIR is writable");
}
