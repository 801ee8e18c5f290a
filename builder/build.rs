//! Records where the source of the operations is, and its fingerprints.

#[path = "src/hash.rs"]
mod hash;
#[path = "src/source.rs"]
mod source;

fn main() {
    let directory = std::env::var("DEP_MATHBLOCKS_OPS_SOURCE").expect("mathblocks-ops exports its location");
    let tree = std::path::Path::new(&directory).join("src");
    let files = source::files(&tree).expect("the source of mathblocks-ops is readable");
    let codec = files.get_key_value("codec.rs").expect("mathblocks-ops has a codec");
    println!("cargo::rustc-env=MATHBLOCKS_OPS_SOURCE={directory}");
    println!(
        "cargo::rustc-env=MATHBLOCKS_SOURCE_FINGERPRINT={}",
        hash::fingerprint("mathblocks source 1", &files)
    );
    println!(
        "cargo::rustc-env=MATHBLOCKS_CODEC_FINGERPRINT={}",
        hash::fingerprint("mathblocks codec 1", [codec])
    );
    println!("cargo::rerun-if-changed={}", tree.display());
}
