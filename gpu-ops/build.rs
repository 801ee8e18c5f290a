//! Tells dependants where this source is, so that their build scripts can compile it to PTX.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=source={}", env!("CARGO_MANIFEST_DIR"));
    // Set by the builder when it wants the kernels of the operations themselves.
    println!("cargo::rustc-check-cfg=cfg(mathblocks_entries)");
}
