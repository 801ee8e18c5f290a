//! Operations on vectors and sequences, and transforms.

mod alignment;
mod arithmetic;
mod construction;
mod elementwise;
mod fourier;
mod holes;
mod interpolation;
mod masks;
mod norms;
mod order;
mod products;
mod rolling;
mod rolling_pairs;
mod rolling_places;
mod rolling_products;
mod smoothing;
mod sums;
mod wavelets;

crate::declare::subjects!(
    holes,
    alignment,
    arithmetic,
    construction,
    elementwise,
    fourier,
    interpolation,
    masks,
    norms,
    order,
    products,
    rolling,
    rolling_pairs,
    rolling_places,
    rolling_products,
    smoothing,
    sums,
    wavelets
);
