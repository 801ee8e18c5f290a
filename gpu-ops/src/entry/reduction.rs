//! A reduction that ends a chain. Its own body runs over elements that the chain computes on
//! demand. An invalid element is noted and replaced by zero, so that the body sees only finite data.

use super::{LaunchWith, blank, chain, conclude};
use crate::Slot;
use crate::arch::{Thread, atomic};
use crate::declare::Operation;
use crate::declare::elementwise::{Words, pad};
use crate::declare::kinds::{ResultKind, finite};
use crate::declare::plan::{Size, Sketch};
use crate::memory::{Shared, Source, from_fn};
use crate::outcome::Outcome;
use crate::team::Team;
use crate::team::device::DeviceTeam;

/// An element of each of a reduction's one or two operands.
pub type Pair = [f64; 2];

/// What the reduction form implements.
pub(crate) trait Reduction: Operation {
    fn reduce(
        team: &impl Team,
        elements: impl Source<Item = Words>,
    ) -> Outcome<<Self::Kind as ResultKind>::Value>;
}

/// The result in `slot`, for elements that are all valid if `were_valid` says so afterwards.
#[inline(always)]
fn run<O: Reduction>(
    team: &impl Team,
    elements: impl Source<Item = Pair>,
    were_valid: impl FnOnce() -> bool,
    mut slot: Slot,
) -> Outcome<Slot> {
    const {
        assert!(
            O::OPERANDS.len() <= 2
                && <O::Kind as crate::declare::kinds::OperandKind>::KIND.element_bytes() == 0
        )
    };
    O::plan(&[Sketch { sizes: [Size::Known(elements.len() as i64), Size::Known(0)], value: None }; 2])?;
    let value = O::reduce(team, elements.map(pad));
    finite(were_valid())?;
    // SAFETY: the value lives in the slot itself.
    unsafe { O::Kind::deliver(team, value?, &mut slot) }?;
    Ok(slot)
}

/// The kernel. The launch's word marks the chain's arrays, and `element` computes the chain.
///
/// # Safety
/// As for [`chain::begin`]. All threads of the block or grid call this.
#[inline(always)]
pub(crate) unsafe fn on_device<O: Reduction>(
    thread: Thread,
    LaunchWith(launch, arrays): LaunchWith,
    element: impl Fn(usize) -> Pair + Copy + Sync,
) {
    let mut spoiled = 0_u32;
    let invalid = InvalidFlag(&raw mut spoiled);
    let screened = move |_: &_, index| {
        let pair = element(index);
        if !pair.is_finite() {
            invalid.set();
        }
        if pair.is_finite() { pair } else { [0.0; 2] }
    };
    // SAFETY: the caller's duty; the flag is this thread's own.
    unsafe {
        let team = DeviceTeam::new(thread, launch.workspace);
        let outcome = chain::shape(launch, arrays).and_then(|shape| {
            let were_valid = || team.everyone(*invalid.0 == 0);
            run::<O>(&team, from_fn(shape.count as usize, screened), were_valid, blank(&*launch.output))
        });
        conclude(thread, &team, launch.output, outcome);
    }
}

/// A word that outlives the reduction, and is set where an element is invalid.
#[derive(Clone, Copy)]
struct InvalidFlag(*mut u32);

// SAFETY: threads only store to it atomically, and it is read when they are done.
unsafe impl Sync for InvalidFlag {}

impl InvalidFlag {
    #[inline(always)]
    fn set(self) {
        // SAFETY: the word is alive.
        unsafe { atomic::store(self.0, 1) }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{ChainEnd, Tiles};

#[cfg(not(target_arch = "nvptx64"))]
mod host {
    use core::ops::Range;

    use super::{InvalidFlag, LaunchWith, Outcome, Pair, Reduction, Slot, Source, Thread};
    use crate::memory::Stage;
    use crate::team::Lane;
    use crate::team::cpu::CpuTeam;

    /// A chain's elements on the CPU.
    #[derive(Clone, Copy)]
    pub struct Tiles<'a> {
        /// How many there are.
        pub len: usize,
        /// The work for one, in additions.
        pub cost: usize,
        /// Computes both operands from an index on, at most 512 of each, and tells whether all are valid.
        pub fill: &'a (dyn Fn(usize, [&mut [f64]; 2]) -> bool + Sync),
    }

    /// A reduction's entry points at the end of a chain.
    #[derive(Clone, Copy, Debug)]
    pub struct ChainEnd {
        /// The result's slot.
        pub cpu: fn(&CpuTeam, Tiles) -> Outcome<Slot>,
        /// The kernel that every simulated thread calls, with the duties of `chain::begin`.
        pub device: unsafe fn(Thread, LaunchWith, &(dyn Fn(usize) -> Pair + Sync)),
    }

    impl ChainEnd {
        pub(crate) const fn of<O: Reduction>() -> Self {
            // SAFETY: the caller's duty.
            let device = |thread, launch, element: &(dyn Fn(usize) -> Pair + Sync)| unsafe {
                super::on_device::<O>(thread, launch, element);
            };
            Self { cpu: on_cpu::<O>, device }
        }
    }

    fn on_cpu<O: Reduction>(team: &CpuTeam, tiles: Tiles) -> Outcome<Slot> {
        let mut spoiled = 0;
        let source = Staged { tiles, invalid: InvalidFlag(&raw mut spoiled), origin: None };
        // SAFETY: the reduction has ended by then.
        let were_valid = || unsafe { *source.invalid.0 == 0 };
        super::run::<O>(team, source, were_valid, Slot { valid: 1, ..Slot::default() })
    }

    #[derive(Clone, Copy)]
    struct Staged<'a> {
        tiles: Tiles<'a>,
        invalid: InvalidFlag,
        /// Where item 0 would lie in the stage.
        origin: Option<*const f64>,
    }

    // SAFETY: a copy with a stage stays on the stage's thread.
    unsafe impl Sync for Staged<'_> {}

    impl Staged<'_> {
        #[inline(never)]
        fn fill(&self, first: usize, [left, right]: [&mut [f64]; 2]) {
            if !(self.tiles.fill)(first, [left, right]) {
                self.invalid.set();
                left.fill(0.0);
                right.fill(0.0);
            }
        }
    }

    impl Source for Staged<'_> {
        type Item = Pair;

        #[inline(always)]
        fn len(&self) -> usize {
            self.tiles.len
        }

        #[inline(always)]
        fn cost(&self) -> usize {
            self.tiles.cost
        }

        #[inline(always)]
        unsafe fn staged(&self, items: Range<usize>, stage: &mut Stage) -> Self {
            if !items.is_empty() && (items.start < stage.items.start || items.end > stage.items.end) {
                if stage.items.is_empty() {
                    stage.words.write([[0.0; Stage::ITEMS]; 2]);
                }
                stage.items = items.start..self.tiles.len.min(items.start + Stage::ITEMS);
                // SAFETY: written when the stage was first used.
                let [left, right] = unsafe { stage.words.assume_init_mut() };
                self.fill(items.start, [&mut left[..stage.items.len()], &mut right[..stage.items.len()]]);
            }
            Self { origin: Some(stage.words.as_ptr().cast::<f64>().wrapping_sub(stage.items.start)), ..*self }
        }

        #[inline(always)]
        unsafe fn get(&self, _: &Lane, index: usize) -> Pair {
            let Some(origin) = self.origin else {
                let [mut left, mut right] = [[0.0]; 2];
                self.fill(index, [&mut left, &mut right]);
                return [left[0], right[0]];
            };
            // SAFETY: only staged items are fetched.
            unsafe { [*origin.wrapping_add(index), *origin.wrapping_add(Stage::ITEMS + index)] }
        }
    }
}
