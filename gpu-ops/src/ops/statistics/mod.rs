//! Statistics, probability and information.

mod correlation;

crate::declare::subjects!(correlation);
