//! Statistics, probability and information.

mod correlation;
mod covariance_matrix;
mod distance_correlation;
mod divergence;
mod entropy;
mod extension;
mod histogram;
mod hull;
mod inequality;
mod laws;
mod majorization;
mod median_search;
mod merging;
mod moments;
mod mutual_information;
mod pooling;
mod quick;
mod rank_correlation;
mod robust;
mod set_functions;
mod shape;
mod slopes;
mod sorted;
mod survival;
#[rustfmt::skip]
mod tables;
mod weighted;
mod weights;

pub(super) use quick::{exp, ln};

crate::declare::subjects!(
    correlation,
    covariance_matrix,
    distance_correlation,
    divergence,
    entropy,
    extension,
    histogram,
    inequality,
    laws,
    majorization,
    moments,
    mutual_information,
    rank_correlation,
    robust,
    set_functions,
    shape,
    survival,
    weighted,
    weights,
);
