//! What the matrix operations promise beyond their regression cases.
