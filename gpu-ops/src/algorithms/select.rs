//! Exact order statistics in linear work, and ranks.
//!
//! Selection follows Floyd and Rivest. Two pivots from a sample bracket the wanted ranks;
//! one pass counts the values around them and marks those strictly between, which alone go on to
//! the next round. Ties with a pivot are only counted. If a sample misleads, a bisection of the
//! keys takes over, which is slower but still linear. The sample never shows in a result.

use super::order::{Quantile, from_key, key, keyed_less};
use super::sorting::{sort_keys, sort_pairs};
use crate::arch::sqrt;
use crate::declare::plan::Size;
use crate::memory::{Ends, In, Out, Scratch, Source, element, from_fn, indices, words};
use crate::outcome::{Outcome, require};
use crate::team::{Fill, Lane, Team, sample_place, scan_scratch, sort_scratch};

/// This many values are their own sample.
const FEW: usize = 1024;
const LARGEST_SAMPLE: usize = 1 << 14;

/// The scratch of [`quantile`] over `n` values.
#[inline(always)]
pub fn select_scratch(n: Size) -> Size {
    let sample = n.min(LARGEST_SAMPLE as i64);
    let tiles = n.div_ceil(32);
    let sifting = words::<Marks>(tiles) + words::<u32>(tiles) + scan_scratch::<u32>(tiles);
    n.div_ceil(2) + n.div_ceil(4) + sifting.max(sample + sort_scratch::<u64>(sample))
}

/// The `p`-quantile of `x`; invalid if `x` is empty or `p` is outside [0, 1].
#[inline(never)]
pub fn quantile(team: &impl Team, x: In, p: f64, scratch: Scratch) -> Outcome<f64> {
    require(x.len() > 0 && (0.0..=1.0).contains(&p))?;
    let place = Quantile::new(x.len(), p);
    let ranks = [place.rank, place.rank + usize::from(place.fraction > 0.0)];
    let [low, high] = select(team, x, ranks, scratch)?;
    Ok(place.between(from_key(low), from_key(high)))
}

/// An order statistic, before and after it is found.
#[derive(Clone, Copy)]
enum Wanted {
    Rank(usize),
    Key(u64),
}

/// The keys at two equal or neighbouring `ranks`.
fn select(team: &impl Team, x: In, ranks: [usize; 2], mut scratch: Scratch) -> Outcome<[u64; 2]> {
    let mut next = scratch.take(x.len().div_ceil(2))?;
    let mut held = scratch.take(x.len().div_ceil(4))?;
    let mut wanted = [Wanted::Rank(ranks[0]), Wanted::Rank(ranks[1])];
    let mut count = x.len();
    // Each round at least halves the count.
    loop {
        let values = if count == x.len() { x } else { held.view().take(count) };
        let span = match wanted {
            [Wanted::Key(low), Wanted::Key(high)] => return Ok([low, high]),
            [Wanted::Rank(low), Wanted::Rank(high)] => (low, high),
            [Wanted::Rank(rank), _] | [_, Wanted::Rank(rank)] => (rank, rank),
        };
        let (low, high) = pivots(team, values, span, scratch.lend())?;
        if count <= FEW {
            return Ok([wanted[0].or(|_| low), wanted[1].or(|_| high)]);
        }
        let mut scratch = scratch.lend();
        let mut marks = scratch.take(count.div_ceil(32))?;
        let [below, through_low, between, through_high] = classify(team, &mut marks, values, low, high);
        if span.0 < below || span.1 >= through_high || between > count / 2 {
            let search = |rank| bisect(team, values, rank);
            return Ok([wanted[0].or(search), wanted[1].or(search)]);
        }
        let narrow = |wanted| match wanted {
            Wanted::Rank(rank) if rank < through_low => Wanted::Key(low),
            Wanted::Rank(rank) if rank < through_low + between => Wanted::Rank(rank - through_low),
            Wanted::Rank(_) => Wanted::Key(high),
            found => found,
        };
        wanted = [narrow(wanted[0]), narrow(wanted[1])];
        if !matches!(wanted, [Wanted::Key(_), Wanted::Key(_)]) {
            gather(team, next.slice(0, between), values, marks.view(), scratch)?;
        }
        (next, held, count) = (held, next, between);
    }
}

impl Wanted {
    #[inline(always)]
    fn or(self, search: impl FnOnce(usize) -> u64) -> u64 {
        match self {
            Self::Rank(rank) => search(rank),
            Self::Key(key) => key,
        }
    }
}

/// Keys that bracket the ranks in `span`, unless the sample is six standard deviations off. For
/// [`FEW`] values they are the keys at those ranks.
fn pivots(team: &impl Team, values: In, span: (usize, usize), mut scratch: Scratch) -> Outcome<(u64, u64)> {
    let count = values.len().max(1);
    let size = if count <= FEW { count } else { (count / 32).clamp(FEW / 2, LARGEST_SAMPLE) };
    let mut sample = scratch.take::<u64>(size)?;
    if count <= FEW {
        team.map(&mut sample, values, key);
    } else {
        team.fill(&mut sample, 8, move |lane, k| key(values.at(lane, sample_place(k, size, count))));
    }
    let margin = if count <= FEW { 0 } else { 3 * sqrt(size as f64) as usize };
    let (first, last) = ((span.0 * size / count).checked_sub(margin), span.1 * size / count + margin);
    team.select_ranks(&mut sample, [first.unwrap_or(last), last], scratch)?;
    let sample = sample.view();
    Ok(team.single(move |lane| {
        let low = first.map_or(0, |first| sample.at(lane, first));
        (low, if last < size { sample.at(lane, last) } else { u64::MAX })
    }))
}

element! {
    /// How 32 values compare with the pivots.
    struct Marks {
        /// A bit for each value that lies strictly between them.
        between: u32,
        /// The four counts of [`classify`], a byte each.
        counts: u32,
    }
}

/// Fills `marks`, and counts the keys below `low`, up to `low`, strictly between, and up to `high`.
fn classify(team: &impl Team, marks: &mut Out<Marks>, values: In, low: u64, high: u64) -> [usize; 4] {
    team.fill(
        marks,
        32,
        #[inline(always)]
        move |lane, tile| {
            let values = values.skip(32 * tile).take(32);
            let mut marks = 0_u64;
            for k in 0..values.len() {
                let key = key(values.at(lane, k));
                let between = u64::from((low < key) & (key < high));
                let counts = u64::from(key < low) | u64::from(key <= low) << 8 | u64::from(key <= high) << 24;
                marks = marks.wrapping_add(between << k | (counts | between << 16) << 32);
            }
            Marks { between: marks as u32, counts: (marks >> 32) as u32 }
        },
    );
    let add = |a: [usize; 4], b: [usize; 4]| [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]];
    let unpack = |Marks { counts, .. }| crate::arch::unrolled(|k| (counts >> (8 * k) & 0xff) as usize);
    team.fold(marks.view().map(unpack), [0; 4], add, add)
}

/// Copies the marked values, which fill `out`.
fn gather(team: &impl Team, mut out: Out, values: In, marks: In<Marks>, mut scratch: Scratch) -> Outcome<()> {
    let mut ends = scratch.take::<u32>(marks.len())?;
    let counts = marks.map(|marks| marks.between.count_ones());
    team.scan(&mut ends, Fill::Unchecked, counts, u32::wrapping_add, |_, _, end| end, scratch)?;
    team.each(out.between(team, Ends(ends.view())), 8, move |lane, tile, mut kept| {
        let mut bits = marks.at(lane, tile).between;
        for k in 0..kept.len() {
            kept.set(lane, k, values.at(lane, 32 * tile + bits.trailing_zeros() as usize));
            bits &= bits.wrapping_sub(1);
        }
    });
    Ok(())
}

/// The key at `rank`, by one counting pass for each of its bits.
#[inline(never)]
fn bisect(team: &impl Team, values: In, rank: usize) -> u64 {
    (0..64).rev().fold(0, |found, bit| {
        let trial = found | 1 << bit;
        let below = team.fold(values, 0, move |count, x| count + usize::from(key(x) < trial), |a, b| a + b);
        if below <= rank { trial } else { found }
    })
}

/// The scratch of [`sorted_with_positions`] and of [`ranks`] over `n` values.
#[inline(always)]
pub fn ranks_scratch(n: Size) -> Size {
    words::<(u64, u64)>(n) + sort_scratch::<(u64, u64)>(n)
}

/// The keys of `x` with their positions, sorted, with both zeros as +0. They stay in `scratch`.
#[inline(never)]
pub fn sorted_with_positions<'a, T: Team>(
    team: &T,
    x: In,
    scratch: &mut Scratch<'a>,
) -> Outcome<In<'a, (u64, u64)>> {
    let mut sorted = scratch.take(x.len())?;
    // Try single words first, with each position in the lowest bits of its key.
    if T::TUNING.packed_sort.is_some_and(|longest| x.len() <= longest) {
        let mut spare = scratch.lend();
        let low = x.len().next_power_of_two() as u64 - 1;
        let mut words = spare.take(x.len())?;
        team.map(&mut words, (x, indices(x.len())), move |(x, index)| key(x + 0.0) & !low | index as u64);
        sort_keys(team, &mut words, spare)?;
        let words = words.view();
        team.fill(&mut sorted, 2, move |lane, place| {
            let index = words.at(lane, place) & low;
            (key(x.at(lane, index as usize) + 0.0), index)
        });
        if team.all((sorted.view(), sorted.view().skip(1)), |(first, next)| keyed_less(first, next)) {
            return Ok(sorted.into_view());
        }
    }
    team.map(&mut sorted, (x, indices(x.len())), |(x, index)| (key(x + 0.0), index as u64));
    sort_pairs(team, &mut sorted, scratch.lend())?;
    Ok(sorted.into_view())
}

/// Writes the rank of each value, counted from 1. Equal values share the mean of their ranks.
#[inline(always)]
pub fn ranks(team: &impl Team, out: &mut Out, x: In, mut scratch: Scratch) -> Outcome<()> {
    if team.rank_in_cache(out, x, scratch.lend())? { Ok(()) } else { sorted_ranks(team, out, x, scratch) }
}

#[inline(never)]
fn sorted_ranks(team: &impl Team, out: &mut Out, x: In, mut scratch: Scratch) -> Outcome<()> {
    let sorted = sorted_with_positions(team, x, &mut scratch)?;
    let rank = move |lane: &Lane, place: usize| {
        let (key, index) = sorted.at(lane, place);
        let before = reach(place, |distance| sorted.at(lane, place - distance).0 == key);
        let after = reach(sorted.len() - 1 - place, |distance| sorted.at(lane, place + distance).0 == key);
        Some((index as usize, (2 * place + 2 + after - before) as f64 * 0.5))
    };
    team.scatter(out, from_fn(x.len(), rank).costing(8));
    Ok(())
}

/// The greatest distance up to `limit` that is `tied`, in a number of steps near its logarithm.
#[inline(always)]
fn reach(limit: usize, tied: impl Fn(usize) -> bool) -> usize {
    let mut distance = 0;
    let mut step = 1;
    while distance + step <= limit && tied(distance + step) {
        (distance, step) = (distance + step, 2 * step);
    }
    while step > 1 {
        step /= 2;
        if distance + step <= limit && tied(distance + step) {
            distance += step;
        }
    }
    distance
}
