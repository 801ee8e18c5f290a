//! What the geometry operations promise beyond their regression cases.
