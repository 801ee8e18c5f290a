//! Writes `docs/operations.md`.

fn main() -> std::io::Result<()> {
    std::fs::write(
        concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/operations.md"),
        mathblocks_tests::reference::reference(),
    )
}
