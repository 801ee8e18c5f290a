//! What the scalar operations promise beyond their regression cases.
