//! What the vector operations promise beyond their regression cases.
