//! An exact running sum for each element of a tile.

use mathblocks_ops::runtime::{Isa, RunningSum};

/// Most terms go to pairs of doubles that lie side by side, so that SIMD adds them.
#[derive(Default)]
pub struct TileSums {
    /// The high parts, the low parts, and the terms that were last left over.
    pairs: [Vec<f64>; 3],
    others: Vec<RunningSum>,
}

impl TileSums {
    pub fn new(elements: usize) -> Self {
        Self {
            pairs: [(); 3].map(|()| vec![0.0; elements]),
            others: (0..elements).map(|_| RunningSum::EMPTY).collect(),
        }
    }

    /// Adds the terms, or their exact products with the factors, for the `active` elements or all.
    pub fn add(&mut self, isa: Isa, terms: &[f64], factors: Option<&[f64]>, active: Option<&[bool]>) {
        let terms = match factors.is_none() && active.is_none() {
            true if !RunningSum::add_to_pairs(isa, self.pairs.each_mut().map(Vec::as_mut_slice), terms) => {
                return;
            }
            true => &self.pairs[2][..terms.len()],
            false => terms,
        };
        for (k, (sum, &term)) in self.others.iter_mut().zip(terms).enumerate() {
            match factors {
                _ if active.is_some_and(|active| !active[k]) => {}
                Some(factors) => sum.add_product(term, factors[k]),
                None => sum.add(term),
            }
        }
    }

    /// Writes each sum over its divisor, and empties it.
    pub fn take(&mut self, divisors: &[f64], results: &mut [f64]) {
        for (k, (result, sum)) in results.iter_mut().zip(&mut self.others).enumerate() {
            self.pairs[..2].iter_mut().for_each(|parts| sum.add(std::mem::take(&mut parts[k])));
            *result = sum.take(divisors[k]);
        }
    }
}
