//! Moving marked numbers together and apart on the CPU. AVX-512 has an instruction for each.
//!
//! `marks` has a word for every 32 cells, and `packed` has an element for each of their set bits.

use super::isa::Isa;

impl Isa {
    /// Copies the marked `cells` to `packed`.
    pub(crate) fn compress(self, mut packed: &mut [f64], cells: &[f64], marks: impl Iterator<Item = u32>) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512() {
            // SAFETY: just checked.
            return unsafe { avx512::compress(packed, cells, marks) };
        }
        for (cells, bits) in cells.chunks(32).zip(marks) {
            let (these, rest) = packed.split_at_mut(bits.count_ones() as usize);
            these.iter_mut().zip(set_bits(bits)).for_each(|(place, k)| *place = cells[k]);
            packed = rest;
        }
    }

    /// Copies `packed` to the marked `cells`, and NaN to the others.
    pub(crate) fn expand(self, cells: &mut [f64], mut packed: &[f64], marks: impl Iterator<Item = u32>) {
        #[cfg(target_arch = "x86_64")]
        if self.has_avx512() {
            // SAFETY: just checked.
            return unsafe { avx512::expand(cells, packed, marks) };
        }
        for (cells, bits) in cells.chunks_mut(32).zip(marks) {
            let (these, rest) = packed.split_at(bits.count_ones() as usize);
            cells.fill(f64::NAN);
            these.iter().zip(set_bits(bits)).for_each(|(&value, k)| cells[k] = value);
            packed = rest;
        }
    }
}

/// The positions of the set bits, lowest first. The caller knows how many there are.
#[inline(always)]
fn set_bits(mut bits: u32) -> impl Iterator<Item = usize> {
    core::iter::repeat_with(move || {
        let lowest = bits.trailing_zeros() as usize;
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

#[cfg(target_arch = "x86_64")]
mod avx512 {
    use core::arch::x86_64::{
        _mm512_mask_expand_pd, _mm512_mask_storeu_pd, _mm512_maskz_compress_pd, _mm512_maskz_loadu_pd,
        _mm512_set1_pd,
    };

    /// The mask of the first lanes, one for each of at most eight numbers.
    #[inline(always)]
    fn lanes_of(numbers: &[f64]) -> u8 {
        ((1_u32 << numbers.len()) - 1) as u8
    }

    #[target_feature(enable = "avx512f,popcnt,bmi2")]
    pub fn compress(mut packed: &mut [f64], cells: &[f64], marks: impl Iterator<Item = u32>) {
        for (cells, bits) in cells.chunks(32).zip(marks) {
            for (cells, mask) in cells.chunks(8).zip(bits.to_le_bytes()) {
                let (these, rest) = packed.split_at_mut(mask.count_ones() as usize);
                // SAFETY: the masks keep the load and the store within their slices.
                unsafe {
                    let values = _mm512_maskz_loadu_pd(lanes_of(cells), cells.as_ptr());
                    let together = _mm512_maskz_compress_pd(mask, values);
                    _mm512_mask_storeu_pd(these.as_mut_ptr(), lanes_of(these), together);
                }
                packed = rest;
            }
        }
    }

    #[target_feature(enable = "avx512f,popcnt,bmi2")]
    pub fn expand(cells: &mut [f64], mut packed: &[f64], marks: impl Iterator<Item = u32>) {
        for (cells, bits) in cells.chunks_mut(32).zip(marks) {
            for (cells, mask) in cells.chunks_mut(8).zip(bits.to_le_bytes()) {
                let (these, rest) = packed.split_at(mask.count_ones() as usize);
                // SAFETY: the masks keep the load and the store within their slices.
                unsafe {
                    let values = _mm512_maskz_loadu_pd(lanes_of(these), these.as_ptr());
                    let apart = _mm512_mask_expand_pd(_mm512_set1_pd(f64::NAN), mask, values);
                    _mm512_mask_storeu_pd(cells.as_mut_ptr(), lanes_of(cells), apart);
                }
                packed = rest;
            }
        }
    }
}
