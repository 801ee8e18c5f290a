//! One thread's run of a kernel over a tile of elements.

use std::ops::Range;

use mathblocks_ops::runtime::{Isa, canonical};

use super::tile_sums::TileSums;
use crate::Flag;
use crate::batch::Feed;
use crate::plan::kernel::{Assignment, Block, Call, Instruction, Kernel, Register, Validity};

/// The most elements of a tile.
pub const TILE: usize = 512;
/// The words of a cache line.
const CACHE_LINE: usize = 8;

/// Where one output of a kernel goes.
pub enum Sink<'a> {
    Numbers(&'a mut [f64]),
    Flags(&'a mut [Flag]),
}

impl Sink<'_> {
    pub fn split(self, middle: usize) -> (Self, Self) {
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

/// What a register holds. A loop's index and what follows from it are mostly the same in all elements, and computed once.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Varying,
    /// The same in all elements, of which only the first has been written.
    Uniform,
    /// The same, written in all.
    Spread,
}

/// A kernel's registers, each with a word for every element of a tile.
pub struct TileRunner<'a> {
    kernel: &'a Kernel,
    feeds: &'a [Feed<'a>],
    isa: Isa,
    words: Vec<f64>,
    /// Where the first register starts, which is at a cache line.
    origin: usize,
    /// The words from one register to the next.
    pitch: usize,
    /// For each register, whether all its elements are sure to be valid.
    all_valid: Vec<bool>,
    contents: Vec<Contents>,
    /// Whether the first invalid element decides that the outputs are invalid.
    stops_at_invalid: bool,
    sums: Vec<TileSums>,
    tile: Range<usize>,
}

pub fn all_finite(words: &[f64]) -> bool {
    // Adding 1 to the exponent carries into the sign bit only if the number is not finite. Unlike a
    // comparison of doubles, these integer steps vectorise on any processor.
    words.iter().fold(0, |carries, word| carries | ((word.to_bits() & (0x7ff << 52)) + (1 << 52))) >> 63 == 0
}

impl<'a> TileRunner<'a> {
    /// A runner for tiles of at most so many elements.
    pub fn new(kernel: &'a Kernel, feeds: &'a [Feed<'a>], isa: Isa, elements: usize) -> Self {
        // The spare line keeps registers from lying whole pages apart, where loads wait for unrelated stores.
        let pitch = TILE.min(elements).next_multiple_of(CACHE_LINE) + CACHE_LINE;
        let mut words = vec![0.0; kernel.registers * pitch + CACHE_LINE];
        let origin = (words.as_ptr() as usize / 8).wrapping_neg() % CACHE_LINE;
        for (feed, register) in feeds.iter().zip(words[origin..].chunks_mut(pitch)) {
            if let Feed::Shared(word) = feed {
                register.fill(*word);
            }
        }
        let stops_at_invalid =
            kernel.validity() == Validity::Whole && kernel.is_straight() && !kernel.expects_invalid();
        let sums = (0..kernel.sums).map(|_| TileSums::new(TILE.min(elements))).collect();
        let all_valid = vec![true; kernel.registers];
        let contents = |register| {
            if let Some(Feed::Shared(_)) = feeds.get(register) { Contents::Spread } else { Contents::Varying }
        };
        let contents = (0..kernel.registers).map(contents).collect();
        Self {
            kernel,
            feeds,
            isa,
            words,
            origin,
            pitch,
            all_valid,
            contents,
            stops_at_invalid,
            sums,
            tile: 0..0,
        }
    }

    /// Computes a tile into each sink, from its element `at` on. It says false if that makes an output invalid as a whole.
    pub fn run(&mut self, tile: Range<usize>, sinks: &mut [Sink], at: usize) -> bool {
        let kernel = self.kernel;
        let place = at..at + tile.len();
        self.load(tile);
        let by_element = kernel.validity() == Validity::ByElement;
        match (&mut *sinks, kernel.body.split_last()) {
            // The last call writes straight to a lone output.
            ([Sink::Numbers(all)], Some((Instruction::Call(last), earlier)))
                if last.target == kernel.stores[0] =>
            {
                let results = &mut all[place];
                let valid = self.execute(earlier, None) && self.call(last, Some(results));
                if !valid {
                    results.iter_mut().for_each(|result| *result = canonical(*result));
                }
                valid || by_element || !self.stops_at_invalid && all_finite(results)
            }
            _ => self.execute(&kernel.body, None) && (self.store(sinks, place) || by_element),
        }
    }

    fn load(&mut self, tile: Range<usize>) {
        let may_be_invalid = self.kernel.validity() == Validity::ByElement;
        let registers = self.words[self.origin..].chunks_mut(self.pitch);
        for ((&feed, register), all_valid) in self.feeds.iter().zip(registers).zip(&mut self.all_valid) {
            let numbers = match feed {
                Feed::Shared(_) | Feed::Table(_) => &register[..1],
                // Numbers are read where they lie.
                Feed::Numbers(all) => &all[tile.clone()],
                _ => {
                    feed.copy_to(tile.start, &mut register[..tile.len()]);
                    &register[..tile.len()]
                }
            };
            *all_valid = !may_be_invalid || all_finite(numbers);
        }
        self.tile = tile;
    }

    /// Stores the outputs, and tells whether all their elements are valid.
    fn store(&mut self, sinks: &mut [Sink], place: Range<usize>) -> bool {
        let mut valid = true;
        for (sink, &register) in sinks.iter_mut().zip(&self.kernel.stores) {
            self.spread(register);
            let words = self.read(register);
            valid &= self.all_valid[register] || all_finite(words);
            match sink {
                Sink::Numbers(all) => {
                    all[place.clone()].iter_mut().zip(words).for_each(|(to, &word)| *to = canonical(word))
                }
                Sink::Flags(all) => all[place.clone()]
                    .iter_mut()
                    .zip(words)
                    .for_each(|(to, &word)| *to = (word != 0.0).into()),
            }
        }
        valid
    }

    fn read(&self, register: Register) -> &[f64] {
        match self.feeds.get(register) {
            Some(Feed::Numbers(all)) => &all[self.tile.clone()],
            _ => &self.words[self.origin + register * self.pitch..][..self.tile.len()],
        }
    }

    /// The number in all elements of a register, if they are known to be the same.
    fn uniform(&self, register: Register) -> Option<f64> {
        (self.contents[register] != Contents::Varying)
            .then(|| self.words[self.origin + register * self.pitch])
    }

    fn set_uniform(&mut self, register: Register, word: f64) {
        self.words[self.origin + register * self.pitch] = word;
        self.contents[register] = Contents::Uniform;
        self.all_valid[register] = word.is_finite();
    }

    /// Writes all elements of a register, before they are read.
    #[inline(always)]
    fn spread(&mut self, register: Register) {
        if self.contents[register] == Contents::Uniform {
            let words = &mut self.words[self.origin + register * self.pitch..][..self.tile.len()];
            words.fill(words[0]);
            self.contents[register] = Contents::Spread;
        }
    }

    /// A register to write, and others to read. All of it is inlined, because stores to the stack queue up behind
    /// those of the last call, which wait for memory.
    #[inline(always)]
    fn split<const N: usize>(
        &mut self,
        target: Register,
        sources: [Register; N],
    ) -> (&mut [f64], [&[f64]; N]) {
        for source in sources {
            self.spread(source);
        }
        self.contents[target] = Contents::Varying;
        let Self { feeds, pitch, .. } = *self;
        let len = self.tile.len();
        let (below, rest) = self.words[self.origin..].split_at_mut(target * pitch);
        let (own, above) = rest.split_at_mut(pitch);
        let mut operands = [&[][..]; N];
        for (operand, register) in operands.iter_mut().zip(sources) {
            *operand = match feeds.get(register) {
                Some(Feed::Numbers(all)) => &all[self.tile.clone()],
                _ if register < target => &below[register * pitch..][..len],
                _ => &above[(register - target - 1) * pitch..][..len],
            };
        }
        (&mut own[..len], operands)
    }

    /// Runs instructions for all elements, of which only the `active` ones enter blocks and add to sums. It says false if it
    /// has [stopped](Self::stops_at_invalid).
    fn execute(&mut self, instructions: &[Instruction], active: Option<&[bool]>) -> bool {
        for instruction in instructions {
            match instruction {
                Instruction::Call(call) => {
                    if !self.call(call, None) && self.stops_at_invalid {
                        return false;
                    }
                }
                &Instruction::Copy(copy) => self.assign(copy, None),
                Instruction::Block(block) => self.block(block, active),
                &Instruction::Lookup { target, table, index } => self.lookup(target, table, index),
                &Instruction::Accumulate { sum, term, factor } => self.accumulate(sum, term, factor, active),
                &Instruction::Total { target, sum, divisor } => self.total(target, sum, divisor),
            }
        }
        true
    }

    /// Makes a call, into `results` if they are given, and tells whether all are sure to be valid.
    fn call(&mut self, call: &Call, results: Option<&mut [f64]>) -> bool {
        if results.is_none() && call.operands.iter().all(|&operand| self.uniform(operand).is_some()) {
            let words = call.operands.map(|operand| self.words[self.origin + operand * self.pitch]);
            self.set_uniform(call.target, (call.function().step)(words));
            return self.all_valid[call.target];
        }
        let isa = self.isa;
        let operands_valid = call.operands.iter().all(|&register| self.all_valid[register]);
        let (own, operands) = self.split(call.target, call.operands);
        let valid = call.function().columns(isa, &operands, operands_valid, results.unwrap_or(own));
        self.all_valid[call.target] = valid;
        valid
    }

    fn lookup(&mut self, target: Register, table: Register, index: Register) {
        let Feed::Table(table) = self.feeds[table] else { unreachable!("only tables are looked up") };
        let (results, [indices]) = self.split(target, [index]);
        for (result, &index) in results.iter_mut().zip(indices) {
            let position = index as usize;
            *result = table.get(position).copied().filter(|_| position as f64 == index).unwrap_or(f64::NAN);
        }
        self.all_valid[target] = all_finite(results);
    }

    fn accumulate(&mut self, sum: usize, term: Register, factor: Option<Register>, active: Option<&[bool]>) {
        factor.into_iter().chain([term]).for_each(|register| self.spread(register));
        let mut sums = std::mem::take(&mut self.sums[sum]);
        sums.add(self.isa, self.read(term), factor.map(|factor| self.read(factor)), active);
        self.sums[sum] = sums;
    }

    fn total(&mut self, target: Register, sum: usize, divisor: Register) {
        let mut sums = std::mem::take(&mut self.sums[sum]);
        let (results, [divisors]) = self.split(target, [divisor]);
        sums.take(divisors, results);
        self.all_valid[target] = all_finite(results);
        self.sums[sum] = sums;
    }

    /// Copies the elements that the mask selects, or all.
    fn assign(&mut self, Assignment { target, source }: Assignment, mask: Option<&[bool]>) {
        match (self.uniform(source), mask) {
            (Some(word), None) => return self.set_uniform(target, word),
            (_, None) => {}
            (_, Some(_)) => self.spread(target),
        }
        self.all_valid[target] = self.all_valid[source] && (mask.is_none() || self.all_valid[target]);
        let (to, [from]) = self.split(target, [source]);
        let Some(mask) = mask else { return to.copy_from_slice(from) };
        for ((to, &from), &is_selected) in to.iter_mut().zip(from).zip(mask) {
            *to = if is_selected { from } else { *to };
        }
    }

    /// All elements run the body as long as any is active, and the others ignore its updates.
    fn block(&mut self, block: &Block, outer: Option<&[bool]>) {
        let active = &mut [true; TILE][..self.tile.len()];
        outer.inspect(|outer| active.copy_from_slice(outer));
        let mut count =
            outer.map_or(active.len(), |outer| outer.iter().filter(|&&is_active| is_active).count());
        loop {
            // An element that has left gets the same values again, so those of the last test are right for all.
            self.execute(&block.test, outer);
            if let Some(condition) = self.uniform(block.condition) {
                count *= usize::from(condition > 0.0);
            } else {
                count = 0;
                for (is_active, &condition) in active.iter_mut().zip(self.read(block.condition)) {
                    *is_active &= condition > 0.0;
                    count += usize::from(*is_active);
                }
            }
            if count == 0 {
                return;
            }
            let mask = (count < active.len()).then_some(&*active);
            self.execute(&block.body, mask);
            block.updates.iter().for_each(|&update| self.assign(update, mask));
            if !block.repeats {
                return;
            }
        }
    }
}
