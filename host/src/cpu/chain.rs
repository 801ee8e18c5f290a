//! Chains on the CPU: each link runs over a tile that stays in the cache.

use std::ops::Range;

use mathblocks_ops::runtime::CPU_GRAIN;

use super::CpuWorker;
use crate::Flag;
use crate::batch::{Feed, canonical};
use crate::plan::Chain;

const TILE: usize = 512;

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

    /// Stores a tile from `first` on, and tells whether all of it is valid.
    fn store(&mut self, first: usize, tile: &[f64]) -> bool {
        match self {
            Self::Numbers(all) => {
                all[first..].iter_mut().zip(tile).for_each(|(to, &word)| *to = canonical(word))
            }
            Self::Flags(all) => {
                all[first..].iter_mut().zip(tile).for_each(|(to, &word)| *to = (word != 0.0).into())
            }
        }
        tile.iter().map(|word| u64::from(word.abs() < f64::INFINITY)).sum::<u64>() == tile.len() as u64
    }
}

impl CpuWorker {
    /// Computes the `elements` of the feeds into the sinks, and tells whether all results are valid.
    pub(super) fn run_chain(
        &self,
        chain: &Chain,
        feeds: &[Feed],
        sinks: Vec<Sink>,
        elements: Range<usize>,
    ) -> bool {
        let worth_a_fork = elements.len() > (2 * CPU_GRAIN / chain.links.len().max(1)).max(16 * TILE);
        let Some(threads) = self.threads.as_ref().filter(|_| worth_a_fork) else {
            return self.run_tiles(chain, feeds, sinks, elements);
        };
        let half = (elements.len() / 2).next_multiple_of(TILE);
        let (left, right) = sinks.into_iter().map(|sink| sink.split(half)).unzip();
        let (left, right) = threads.0.join(
            || self.run_chain(chain, feeds, left, elements.start..elements.start + half),
            || self.run_chain(chain, feeds, right, elements.start + half..elements.end),
        );
        left && right
    }

    fn run_tiles(&self, chain: &Chain, feeds: &[Feed], mut sinks: Vec<Sink>, elements: Range<usize>) -> bool {
        let blank = |register: usize| match feeds.get(register) {
            Some(Feed::Numbers(_)) => Vec::new(),
            Some(&Feed::Shared(word)) => vec![word; TILE.min(elements.len())],
            _ => vec![0.0; TILE.min(elements.len())],
        };
        let mut registers: Vec<Vec<f64>> = (0..chain.registers).map(blank).collect();
        let mut valid = true;
        for first in elements.clone().step_by(TILE) {
            let tile = first..elements.end.min(first + TILE);
            for (feed, register) in feeds.iter().zip(&mut registers) {
                match feed {
                    Feed::Flags(all) => {
                        register.iter_mut().zip(&all[first..]).for_each(|(to, flag)| *to = flag.get().into())
                    }
                    Feed::Booleans(all) => {
                        register.iter_mut().zip(&all[first..]).for_each(|(to, &flag)| *to = flag.into())
                    }
                    Feed::Shared(_) | Feed::Numbers(_) => {}
                }
            }
            for link in &chain.links {
                let mut target = std::mem::take(&mut registers[link.target]);
                let operands = link.operands.map(|register| read(feeds, &registers, register, &tile));
                (link.function().columns)(self.isa, operands, &mut target);
                registers[link.target] = target;
            }
            for (sink, &(register, _)) in sinks.iter_mut().zip(&chain.outputs) {
                valid &= sink.store(first - elements.start, read(feeds, &registers, register, &tile));
            }
        }
        valid
    }
}

/// A register's values for a tile. A column of numbers is read where it lies.
fn read<'a>(
    feeds: &[Feed<'a>],
    registers: &'a [Vec<f64>],
    register: usize,
    tile: &Range<usize>,
) -> &'a [f64] {
    match feeds.get(register) {
        Some(Feed::Numbers(column)) => &column[tile.clone()],
        _ => &registers[register][..tile.len()],
    }
}
