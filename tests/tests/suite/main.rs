//! Tests across the crates. Those that need a GPU are ignored unless asked for.

mod operations;
