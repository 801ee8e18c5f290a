//! Borrowed views of a team's memory.
//!
//! Views wrap raw pointers, never slices: on a GPU every thread holds a copy of each view, and a
//! `&[f64]` could be loaded through a cache that misses earlier writes. A body cannot make a view
//! from a local array, and can touch an element only with a [`Lane`](crate::team::Lane).

#![allow(unsafe_code)]

mod bounds;
mod element;
mod matrix;
mod pieces;
mod ranked_bits;
mod scratch;
mod source;
mod spaced;
mod view;

pub use bounds::{Bounds, Ends, Multiples};
pub use element::{Element, Shared};
pub(crate) use element::{element, element_fields};
pub use matrix::{Mat, MatOut, REST, divide};
pub use pieces::Pieces;
pub use ranked_bits::{BitWord, RankedBits};
pub use scratch::{Scratch, words};
pub use source::{Repeat, Source, Stage, Zip, from_fn, indices, load_group};
pub use view::{In, Out};
