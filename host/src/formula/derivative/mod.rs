//! `derivative(y, x)`: forward mode, as a rewrite into other operations.

#[expect(dead_code)]
pub(crate) mod rule;
