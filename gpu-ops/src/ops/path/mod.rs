//! Paths: series whose order matters.

mod events;
mod excursions;
mod signatures;
mod similarity;
mod summary;
mod variation;

crate::declare::subjects!(events, excursions, signatures, similarity, variation);
