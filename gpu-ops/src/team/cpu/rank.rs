//! [`Team::rank_in_cache`](crate::team::Team::rank_in_cache) on the CPU.
//!
//! Each number gets a short code that never decreases with it. Two counting passes sort the positions by
//! their codes, and only the few numbers that share a code are then compared.

use crate::team::sample_place;

/// The most numbers, whose positions and counts fit in 16 bits.
pub const LONGEST: usize = u16::MAX as usize;
/// Up to so many numbers, comparing all pairs in vectors is faster.
const FEW: usize = 32;

/// The bits of each of a code's two digits. Neither has more values than there are numbers.
#[inline(always)]
fn digit_bits(len: usize) -> u32 {
    len.max(2).ilog2().min(12)
}

/// The 16-bit words that [`rank`] needs for so many numbers: at most six for each.
pub fn memory_len(len: usize) -> usize {
    if len <= FEW { 0 } else { 4 * len + (2 << digit_bits(len)) }
}

/// A scale that is linear near the middle of the data and logarithmic away from it, so that neither an
/// offset nor outliers crowd the numbers into few codes.
#[derive(Clone, Copy)]
struct Scale {
    centre: f64,
    /// The distance from the centre at which it turns logarithmic.
    knee: f64,
    shift: u32,
    /// The code of the centre.
    middle: u32,
}

impl Scale {
    #[inline(always)]
    fn of(x: &[f64], code_bits: u32) -> Self {
        let mut sample: [f64; 9] = core::array::from_fn(|k| x[sample_place(k, 9, x.len())]);
        sample.sort_unstable_by(f64::total_cmp);
        let centre = sample[4];
        let reach = f64::from_bits(x.iter().fold(0, |most, x| (x - centre).abs().to_bits().max(most)));
        let spread = sample[6] - sample[2];
        let knee = if spread > 0.0 { spread / 4.0 } else { reach / 65536.0 }.abs();
        let steps = (reach + knee).to_bits() - knee.to_bits();
        let shift = (u64::BITS - steps.leading_zeros()).saturating_sub(code_bits - 1);
        Self { centre, knee, shift, middle: 1 << (code_bits - 1) }
    }

    #[inline(always)]
    fn code(self, x: f64) -> u32 {
        let offset = x - self.centre;
        let steps = (((offset.abs() + self.knee).to_bits() - self.knee.to_bits()) >> self.shift) as u32;
        self.middle.wrapping_add(if offset < 0.0 { !steps } else { steps })
    }
}

/// Writes the rank of each of at most [`LONGEST`] finite numbers. Equal ones share the mean of their ranks.
#[inline(always)]
pub fn rank(out: &mut [f64], x: &[f64], memory: &mut [u16]) {
    let len = x.len();
    if len <= FEW {
        for (rank, &mine) in out.iter_mut().zip(x) {
            let halves: u64 = x.iter().map(|&other| u64::from(other < mine) + u64::from(other <= mine)).sum();
            *rank = (halves + 1) as f64 * 0.5;
        }
        return;
    }
    let bits = digit_bits(len);
    let mask = (1 << bits) - 1;
    let out = &mut out[..len];
    let (codes, memory) = memory.split_at_mut(2 * len);
    let codes = &mut bytemuck::cast_slice_mut::<_, u32>(codes)[..len];
    let (by_low, memory) = memory.split_at_mut(len);
    let (order, memory) = memory.split_at_mut(len);
    let (counters, _) = memory.split_at_mut(2 << bits);
    counters.fill(0);
    let (lows, highs) = counters.split_at_mut(mask + 1);
    let highs = &mut highs[..=mask];

    let scale = Scale::of(x, 2 * bits);
    codes.iter_mut().zip(x).for_each(|(code, &x)| *code = scale.code(x));
    for &code in &*codes {
        lows[code as usize & mask] += 1;
        highs[(code >> bits) as usize & mask] += 1;
    }
    to_starts(lows);
    to_starts(highs);
    for (position, &code) in codes.iter().enumerate() {
        let next = &mut lows[code as usize & mask];
        by_low[usize::from(*next)] = position as u16;
        *next += 1;
    }
    for &position in &*by_low {
        let next = &mut highs[(codes[usize::from(position)] >> bits) as usize & mask];
        order[usize::from(*next)] = position;
        *next += 1;
    }

    let mut place = 0;
    let mut previous = u32::MAX;
    let mut rank = 0.0;
    while place < len {
        let position = usize::from(order[place]);
        let code = codes[position];
        if code == previous {
            let more = order[place..].iter().take_while(|&&other| codes[usize::from(other)] == code).count();
            rank_crowd(out, x, &mut order[place - 1..place + more], place - 1);
            place += more;
            rank = place as f64;
        } else {
            place += 1;
            rank += 1.0;
            out[position] = rank;
            previous = code;
        }
    }
}

/// Replaces each count with the sum of those before it, four at a time: a product adds up the parts of a word.
#[inline(always)]
fn to_starts(counts: &mut [u16]) {
    const EACH: u64 = 0x0001_0001_0001_0001;
    let mut total = 0;
    for four in counts.as_chunks_mut::<4>().0 {
        let word = four.iter().rev().fold(0, |word, &count| word << 16 | u64::from(count));
        let sums = word.wrapping_mul(EACH);
        let starts = sums - word + total * EACH;
        *four = core::array::from_fn(|k| (starts >> (16 * k)) as u16);
        total += sums >> 48;
    }
}

/// Ranks the numbers at `positions`, which share a code and have `below` numbers below them.
#[inline(always)]
fn rank_crowd(out: &mut [f64], x: &[f64], positions: &mut [u16], mut below: usize) {
    let value = |position: &u16| x[usize::from(*position)];
    let mut share = |ties: &[u16]| {
        let rank = (2 * below + ties.len() + 1) as f64 * 0.5;
        ties.iter().for_each(|&position| out[usize::from(position)] = rank);
        below += ties.len();
    };
    let first = value(&positions[0]);
    if positions.iter().all(|position| value(position) == first) {
        return share(positions);
    }
    positions.sort_unstable_by(|a, b| value(a).total_cmp(&value(b)));
    positions.chunk_by(|a, b| value(a) == value(b)).for_each(share);
}
