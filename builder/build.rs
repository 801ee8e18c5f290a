//! Records where the source of the operations is, so that the builder can compile it later.

fn main() {
    let source = std::env::var("DEP_MATHBLOCKS_OPS_SOURCE").expect("mathblocks-ops exports its location");
    println!("cargo::rustc-env=MATHBLOCKS_OPS_SOURCE={source}");
    println!("cargo::rerun-if-changed=build.rs");
}
