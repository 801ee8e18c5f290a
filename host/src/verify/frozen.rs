//! The digests that freeze each operation's bits. `digests.txt` has a line for each operation.

use std::fmt;

use super::operands::{Data, largest_size, operands};
use super::{Runner, apply_to_each};
use crate::value::digest::Hasher;
use crate::{Operation, Result, Value};

/// Past the CPU's grain and 34 GPU blocks, and a multiple of no tile.
const LARGE_SIZE: usize = 70_001;
/// Each of these sizes is drawn with each of those data.
const SMALL_SIZES: [usize; 8] = [0, 1, 2, 3, 4, 7, 12, 37];
const SMALL_DATA: [Data; 9] = [
    Data::Random,
    Data::Random,
    Data::Ties,
    Data::Wide,
    Data::Extreme,
    Data::Offset,
    Data::Sorted,
    Data::Constant,
    Data::Edges,
];
/// The data of the large set, by its draw's number. Each is drawn [`DRAWS_OF_EACH`] times.
const LARGE_DATA: [Data; 4] = [Data::Random, Data::Sorted, Data::Ties, Data::Constant];
const DRAWS_OF_EACH: usize = 4;
const DIGITS: usize = 32;

/// Which operands a digest covers.
#[derive(Clone, Copy, Debug)]
pub enum Scale {
    /// Many small sets, with edge values.
    Small,
    /// One large set.
    Large,
}

impl fmt::Display for Scale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["small", "large"][*self as usize])
    }
}

/// One operation's line. It holds the size and the draw, so that no later choice of them moves a digest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frozen {
    operation: Operation,
    size: usize,
    draw: usize,
    digests: [String; 2],
}

impl Frozen {
    /// The line that this release was built with.
    pub fn built_in(operation: Operation) -> Option<Self> {
        Self::find(include_str!("digests.txt"), operation)
    }

    /// The operation's line in `text`.
    pub fn find(text: &str, operation: Operation) -> Option<Self> {
        let fields = text.lines().find_map(|line| line.strip_prefix(operation.id())?.strip_prefix(' '))?;
        let [size, draw, small, large] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let digests = [small.into(), large.into()];
        Some(Self { operation, size: size.parse().ok()?, draw: draw.parse().ok()?, digests })
    }

    /// A new line, with the first draw of large operands that has a valid result, if any has.
    ///
    /// # Errors
    /// If the worker fails.
    pub fn record(run: Runner, operation: Operation) -> Result<Self> {
        let size = LARGE_SIZE.min(largest_size(operation.0));
        let mut frozen = Self { operation, size, draw: 0, digests: Default::default() };
        for draw in 0..LARGE_DATA.len() * DRAWS_OF_EACH {
            if (Self { draw, ..frozen.clone() }).results(run, Scale::Large)?[0].is_valid() {
                frozen.draw = draw;
                break;
            }
        }
        frozen.digests = [frozen.measure(run, Scale::Small)?, frozen.measure(run, Scale::Large)?];
        Ok(frozen)
    }

    /// The frozen digest.
    pub fn digest(&self, scale: Scale) -> &str {
        &self.digests[scale as usize]
    }

    /// The digest that a worker gives.
    ///
    /// # Errors
    /// If the worker fails.
    pub fn measure(&self, run: Runner, scale: Scale) -> Result<String> {
        let mut hasher = Hasher::new("mathblocks frozen results 1");
        for result in self.results(run, scale)? {
            hasher.value(&result);
        }
        Ok(hasher.finish().to_string()[..DIGITS].into())
    }

    /// The results behind a digest.
    ///
    /// # Errors
    /// If the worker fails.
    pub fn results(&self, run: Runner, scale: Scale) -> Result<Vec<Value>> {
        let sets = match scale {
            Scale::Small => {
                let sets = SMALL_SIZES.into_iter().flat_map(|size| SMALL_DATA.map(|data| (size, data)));
                let draw = |(k, (size, data)): (usize, (usize, Data))| {
                    self.operands(scale, k, size.min(self.size / 2), data)
                };
                sets.enumerate().map(draw).collect()
            }
            Scale::Large => {
                let data = LARGE_DATA[self.draw / DRAWS_OF_EACH % LARGE_DATA.len()];
                vec![self.operands(scale, self.draw, self.size, data)]
            }
        };
        apply_to_each(run, self.operation, &sets)
    }

    /// The seed depends on no other operation. Even draws have equal sizes.
    fn operands(&self, scale: Scale, draw: usize, size: usize, data: Data) -> Vec<Value> {
        let mut hasher = Hasher::new("mathblocks frozen operands 1");
        let hash = hasher.bytes(self.operation.id()).number(scale as u64).number(draw as u64).finish();
        let seed = u64::from_le_bytes(std::array::from_fn(|k| hash.as_bytes()[k]));
        operands(self.operation.0, size, draw.is_multiple_of(2), data, seed)
    }
}

impl fmt::Display for Frozen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operation, size, draw, digests: [small, large] } = self;
        write!(f, "{} {size} {draw} {small} {large}", operation.id())
    }
}
