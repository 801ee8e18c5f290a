//! What the statistics operations promise beyond their regression cases.
