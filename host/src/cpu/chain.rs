//! Chains on the CPU: each link runs over a tile that stays in the cache.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::reduction::Tiles;
use mathblocks_ops::runtime::{CPU_GRAIN, Isa, Stop};

use super::CpuWorker;
use crate::batch::canonical;
use crate::plan::{Chain, End};
use crate::{Flag, Operation, Value};

const TILE: usize = 512;
/// The words of a cache line.
const LINE: usize = 8;

/// The data behind one input of a chain.
#[derive(Clone, Copy)]
pub enum Feed<'a> {
    /// A register's value for all elements.
    Shared(f64),
    Numbers(&'a [f64]),
    Flags(&'a [Flag]),
    Booleans(&'a [bool]),
    /// Values of their own, which are scalars or booleans.
    Values(&'a [Value]),
    /// Counts from this number.
    Index(u64),
}

impl<'a> Feed<'a> {
    pub fn of(value: &'a Value) -> Self {
        let array = value.as_reals().map(Self::Numbers).or_else(|| value.as_flags().map(Self::Flags));
        array.unwrap_or(Self::Shared(value.word()))
    }

    /// Writes the elements from `first` on as words.
    pub fn copy_to(self, first: usize, words: &mut [f64]) {
        fn convert<T>(words: &mut [f64], items: impl Iterator<Item = T>, word: impl Fn(T) -> f64) {
            words.iter_mut().zip(items).for_each(|(to, item)| *to = word(item));
        }
        match self {
            Self::Shared(word) => words.fill(word),
            Self::Numbers(all) => words.copy_from_slice(&all[first..][..words.len()]),
            Self::Flags(all) => convert(words, all[first..].iter(), |flag| flag.get().into()),
            Self::Booleans(all) => convert(words, all[first..].iter(), |&flag| flag.into()),
            Self::Values(all) => convert(words, all[first..].iter(), Value::word),
            Self::Index(start) => {
                let start = (start + first as u64) as f64;
                convert(words, 0..i32::MAX, |offset| start + f64::from(offset));
            }
        }
    }
}

/// Where one output of a chain goes.
pub enum Sink<'a> {
    Numbers(&'a mut [f64]),
    Flags(&'a mut [Flag]),
}

impl Sink<'_> {
    fn split(self, middle: usize) -> (Self, Self) {
        match self {
            Self::Numbers(all) => {
                let (left, right) = all.split_at_mut(middle);
                (Self::Numbers(left), Self::Numbers(right))
            }
            Self::Flags(all) => {
                let (left, right) = all.split_at_mut(middle);
                (Self::Flags(left), Self::Flags(right))
            }
        }
    }
}

/// One thread's tile of each register.
struct Registers<'a> {
    chain: &'a Chain,
    feeds: &'a [Feed<'a>],
    isa: Isa,
    words: Vec<f64>,
    /// Where the first tile starts, which is at a cache line, and the words from one to the next.
    origin: usize,
    pitch: usize,
    /// For samples, whether each register's tile is all valid.
    clean: Vec<bool>,
}

fn all_finite(words: &[f64]) -> bool {
    // The exponent's carry reaches the sign only from all ones. Integer steps vectorise on any processor.
    words.iter().fold(0, |carries, word| carries | ((word.to_bits() & (0x7ff << 52)) + (1 << 52))) >> 63 == 0
}

impl<'a> Registers<'a> {
    fn new(chain: &'a Chain, feeds: &'a [Feed<'a>], isa: Isa, elements: usize) -> Self {
        // The spare line keeps tiles from lying whole pages apart, where loads wait for unrelated stores.
        let pitch = TILE.min(elements).next_multiple_of(LINE) + LINE;
        let mut words = vec![0.0; chain.registers * pitch + LINE];
        let origin = (words.as_ptr() as usize / 8).wrapping_neg() % LINE;
        for (feed, tile) in feeds.iter().zip(words[origin..].chunks_mut(pitch)) {
            if let Feed::Shared(word) = feed {
                tile.fill(*word);
            }
        }
        let clean = vec![true; if chain.end == End::Samples { chain.registers } else { 0 }];
        Self { chain, feeds, isa, words, origin, pitch, clean }
    }

    /// Runs the links on a tile, with the last one's results in `last` if there is such a place.
    /// Unless the elements are samples, it stops at an invalid result, and then says false.
    fn compute(&mut self, tile: &Range<usize>, mut last: Option<&mut [f64]>) -> bool {
        let Self { chain, feeds, isa, pitch, .. } = *self;
        let (words, len) = (&mut self.words[self.origin..], tile.len());
        for (k, (&feed, register)) in feeds.iter().zip(words.chunks_mut(pitch)).enumerate() {
            let numbers = match feed {
                Feed::Shared(_) => &register[..1],
                Feed::Numbers(all) => &all[tile.clone()],
                _ => {
                    feed.copy_to(tile.start, &mut register[..len]);
                    &register[..len]
                }
            };
            if let Some(clean) = self.clean.get_mut(k) {
                *clean = all_finite(numbers);
            }
        }
        for (position, link) in chain.links.iter().enumerate() {
            let (below, rest) = words.split_at_mut(link.target * pitch);
            let (own, above) = rest.split_at_mut(pitch);
            let operands = link.operands.map(|register| match feeds.get(register) {
                Some(Feed::Numbers(all)) => &all[tile.clone()],
                _ if register < link.target => &below[register * pitch..][..len],
                _ => &above[(register - link.target - 1) * pitch..][..len],
            });
            let results = last.take_if(|_| position + 1 == chain.links.len()).unwrap_or(&mut own[..len]);
            let mut valid = (link.function().columns)(isa, operands, results);
            if chain.end != End::Samples {
                if !valid {
                    return false;
                }
                continue;
            }
            for (operand, _) in
                operands.iter().zip(link.operands).filter(|&(_, register)| !self.clean[register])
            {
                let spoil = |(result, word): (&mut f64, &f64)| {
                    *result = if word.is_finite() { *result } else { f64::NAN }
                };
                results.iter_mut().zip(*operand).for_each(spoil);
                valid = false;
            }
            self.clean[link.target] = valid;
        }
        true
    }

    /// A register's values for the tile that was just computed.
    fn read(&self, register: usize, tile: &Range<usize>) -> &[f64] {
        match self.feeds.get(register) {
            Some(Feed::Numbers(all)) => &all[tile.clone()],
            _ => &self.words[self.origin + register * self.pitch..][..tile.len()],
        }
    }

    /// Computes a tile into each sink, from its element `at` on.
    fn store(&mut self, tile: &Range<usize>, sinks: &mut [Sink], at: usize) -> bool {
        let chain = self.chain;
        if let ([Sink::Numbers(all)], true) = (&mut *sinks, chain.end != End::Samples) {
            return self.compute(tile, Some(&mut all[at..][..tile.len()]));
        }
        let valid = self.compute(tile, None);
        for (sink, &register) in sinks.iter_mut().zip(&chain.outputs) {
            let words = self.read(register, tile);
            match sink {
                Sink::Numbers(all) => {
                    all[at..].iter_mut().zip(words).for_each(|(to, &word)| *to = canonical(word))
                }
                Sink::Flags(all) => {
                    all[at..].iter_mut().zip(words).for_each(|(to, &word)| *to = (word != 0.0).into())
                }
            }
        }
        valid
    }
}

impl CpuWorker {
    /// Computes the `elements` of the feeds into the sinks, and tells whether the result is valid.
    pub(super) fn run_chain(
        &self,
        chain: &Chain,
        feeds: &[Feed],
        mut sinks: Vec<Sink>,
        elements: Range<usize>,
    ) -> bool {
        let worth_a_fork = elements.len() > (2 * CPU_GRAIN / chain.links.len().max(1)).max(16 * TILE);
        let Some(threads) = self.threads.as_ref().filter(|_| worth_a_fork) else {
            let mut registers = Registers::new(chain, feeds, self.isa, elements.len());
            let mut tiles = elements.clone().step_by(TILE).map(|first| first..elements.end.min(first + TILE));
            return tiles.all(|tile| registers.store(&tile, &mut sinks, tile.start - elements.start));
        };
        let half = (elements.len() / 2).next_multiple_of(TILE);
        let (left, right) = sinks.into_iter().map(|sink| sink.split(half)).unzip();
        let (left, right) = threads.join(
            || self.run_chain(chain, feeds, left, elements.start..elements.start + half),
            || self.run_chain(chain, feeds, right, elements.start + half..elements.end),
        );
        left && right
    }

    /// The slot of the reduction that ends a chain of `len` elements.
    pub(super) fn reduce_chain(
        &self,
        chain: &Chain,
        feeds: &[Feed],
        reduction: Operation,
        len: usize,
    ) -> Result<Slot, Stop> {
        // The last are for the caller, which is none of the pool's threads.
        let own: Vec<Mutex<Option<Registers>>> = (0..=self.threads()).map(|_| Mutex::default()).collect();
        let fill = |first: usize, operands: [&mut [f64]; 2]| {
            let thread = self.threads.as_ref().and_then(|threads| threads.current());
            let mut own =
                own[thread.unwrap_or(self.threads())].lock().unwrap_or_else(PoisonError::into_inner);
            let registers = own.get_or_insert_with(|| Registers::new(chain, feeds, self.isa, len));
            let (tile, [left, right]) = (first..first + operands[0].len(), operands);
            match chain.outputs[..] {
                [_] => registers.compute(&tile, Some(left)),
                _ => registers.store(&tile, &mut [Sink::Numbers(left), Sink::Numbers(right)], 0),
            }
        };
        let end = reduction.chain_end().expect("only such operations end a chain");
        (end.cpu)(&self.team(), Tiles { len, cost: (1 + chain.links.len()).min(8), fill: &fill })
    }
}
