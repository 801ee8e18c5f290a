//! Tapes on a device. Many of them go in a few launches, so that the first run while the host lowers the others.

use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use mathblocks_ops::runtime::tape::{self, Instruction, Tape, Tapes};
use mathblocks_ops::runtime::{interpreter::TILE, workspace_words};

use super::DeviceWorker;
use super::allocator::Allocator;
use super::driver::Queue;
use super::launch::{Address, Code, KernelLaunch, Task};
use super::memory::{COPY_BYTES, Memory};
use crate::Result;
use crate::plan::tape::TapeSet;
use crate::value::buffer::copy;
use crate::worker::Columns;

/// The whole grid takes each tape if there are this many rows for each tape, or for each block that could take one.
const ROWS_FOR_A_GRID: usize = 2048;
/// The blocks' memory takes at most one part in so many of the device's.
const MEMORY_SHARE: usize = 32;
/// The most launches for one call.
const LAUNCHES: usize = 4;
/// Fewer tapes are lowered in less time than a launch of their own takes.
const TAPES_FOR_A_LAUNCH: usize = 512;

/// Where the parts lie in the arena. Those up to the constants are uploaded.
struct Layout {
    descriptor: Range<usize>,
    /// The counter, and the workspace of a grid. They start as zeros.
    taken: Range<usize>,
    workspace: Range<usize>,
    tapes: Range<usize>,
    code: Range<usize>,
    constants: Range<usize>,
    losses: Range<usize>,
    memory: Range<usize>,
}

/// Cuts the bytes into a part for each set, with room for so many items.
fn parts<T: Pod>(bytes: &mut [u8], counts: impl Iterator<Item = usize>) -> Vec<&mut [T]> {
    let mut rest = bytemuck::cast_slice_mut::<u8, T>(bytes);
    counts.map(|count| rest.split_off_mut(..count).expect("the layout has room for all")).collect()
}

impl Layout {
    fn new(sets: &[&mut TapeSet], workspace_words: usize, memory_words: usize) -> Self {
        let allocator = &mut Allocator::default();
        let total = |count: fn(&TapeSet) -> usize| sets.iter().map(|set| count(set)).sum::<usize>();
        Self {
            descriptor: allocator.take(size_of::<Tapes>()),
            taken: allocator.take(8),
            workspace: allocator.take(8 * workspace_words),
            tapes: allocator.take(size_of::<Tape>() * total(|set| set.tapes.len())),
            code: allocator.take(size_of::<Instruction>() * total(|set| set.code.len())),
            constants: allocator.take(8 * total(|set| set.constants.len())),
            losses: allocator.take(8 * total(|set| set.tapes.len())),
            memory: allocator.take(memory_words.saturating_mul(8)),
        }
    }

    /// Lays the sets end to end.
    fn write(&self, image: &mut [u8], descriptor: Tapes, sets: &[&mut TapeSet]) {
        image[..self.tapes.start].fill(0);
        image[self.descriptor.clone()].copy_from_slice(bytemuck::bytes_of(&descriptor));
        let mut places = bytemuck::cast_slice_mut::<u8, Tape>(&mut image[self.tapes.clone()]).iter_mut();
        let mut first_instruction = 0;
        let mut first_constant = 0;
        for set in sets {
            for (tape, place) in set.tapes.iter().zip(&mut places) {
                let sections = tape.sections.map(|start| first_instruction + start);
                *place = Tape { sections, constants: first_constant + tape.constants, ..*tape };
            }
            first_instruction += set.code.len() as u32;
            first_constant += set.constants.len() as u32;
        }
        let constants = parts(&mut image[self.constants.clone()], sets.iter().map(|set| set.constants.len()));
        constants.into_iter().zip(sets).for_each(|(to, set)| to.copy_from_slice(&set.constants));
        let code = parts(&mut image[self.code.clone()], sets.iter().map(|set| set.code.len()));
        code.into_iter().zip(sets).for_each(|(to, set)| to.copy_from_slice(&set.code));
    }
}

impl DeviceWorker {
    fn upload_columns(&self, columns: &Columns) -> Result<Arc<Memory>> {
        let bytes = 8 * tape::pitch(columns.rows);
        Memory::new(self, bytes.saturating_mul(columns.values.len()), |queue| {
            for column in 0..columns.values.len() {
                let cells = columns.cells(column);
                let padding = vec![cells[cells.len() - 1]; bytes / 8 - cells.len()];
                let mut start = column * bytes;
                for part in cells.chunks(COPY_BYTES / 8).chain([&padding[..]]) {
                    let part: &[u8] = bytemuck::cast_slice(part);
                    queue.upload(start..start + part.len(), &mut |to| copy(part, to))?;
                    queue.synchronize(&mut |_| {})?;
                    start += part.len();
                }
            }
            Ok(())
        })
    }

    /// Starts these sets, as one of so many `launches` that share the memory.
    fn start_tapes<'a>(
        &self,
        columns: &Columns,
        sets: Vec<&'a mut TapeSet>,
        max_steps: u32,
        launches: usize,
    ) -> Result<Running<'a>> {
        let data = match columns.on_device.get() {
            Some(data) => data,
            None => self.upload_columns(columns).map(|data| columns.on_device.get_or_init(|| data))?,
        };
        let functions: Arc<[_]> = TapeSet::functions(&sets).into();
        let resident = self.driver.resident_blocks(&Code::Tapes(functions.clone()))?;
        let count = tape_count(&sets);
        let parameters = sets.iter().map(|set| set.most_parameters()).max().unwrap_or(0);
        let memory_words = tape::memory_words(columns.rows, parameters).next_multiple_of(32);
        let is_one_team = columns.rows >= ROWS_FOR_A_GRID * count.min(resident);
        let budget = (self.memory_limit / 2).min(self.info().memory as usize / MEMORY_SHARE) / launches;
        let affordable = budget / (8 * memory_words);
        let teams = if is_one_team { 1 } else { count.min(resident).min(affordable).max(1) };
        let blocks = if is_one_team { columns.rows.div_ceil(TILE).min(resident) } else { teams };
        let layout =
            Layout::new(&sets, if is_one_team { workspace_words(blocks) } else { 0 }, teams * memory_words);

        // Generations differ a little in size, and a round size lets them reuse one arena.
        let bytes = layout.memory.end;
        let rounded = bytes.checked_next_multiple_of(1 << (bytes.ilog2() - 2)).unwrap_or(bytes);
        let mut queue = self.allocate(rounded.min(self.memory_limit).max(bytes), 0..0)?;
        let base = queue.base();
        let address = |part: &Range<usize>| base + part.start as u64;
        let descriptor = Tapes {
            first: address(&layout.tapes),
            count: count as u64,
            taken: address(&layout.taken),
            code: address(&layout.code),
            constants: address(&layout.constants),
            losses: address(&layout.losses),
            columns: data.address,
            rows: columns.rows as u64,
            memory: address(&layout.memory),
            memory_words: memory_words as u64,
            max_steps: max_steps.into(),
        };
        queue.upload(0..layout.constants.end, &mut |image| layout.write(image, descriptor, &sets))?;
        let task = Task::RunTapes(functions, Address::in_arena(base, layout.descriptor.start));
        let workspace = is_one_team.then(|| Address::in_arena(base, layout.workspace.start));
        queue.list(vec![KernelLaunch::new(task, blocks, workspace)])?;
        queue.launch()?;

        let first = if parameters > 0 { layout.constants.start } else { layout.losses.start };
        queue.download(first..layout.losses.end)?;
        Ok(Running { queue, sets, constant_bytes: layout.losses.start - first })
    }
}

fn tape_count(sets: &[&mut TapeSet]) -> usize {
    sets.iter().map(|set| set.tapes.len()).sum()
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One launch on its way.
struct Running<'a> {
    queue: Box<dyn Queue>,
    sets: Vec<&'a mut TapeSet>,
    /// What comes back before the losses. It is nothing unless constants are fitted.
    constant_bytes: usize,
}

impl Running<'_> {
    fn finish(mut self) -> Result<()> {
        self.queue.synchronize(&mut |bytes| {
            let (mut constants, mut losses) =
                bytemuck::cast_slice::<u8, f64>(bytes).split_at(self.constant_bytes / 8);
            for set in &mut self.sets {
                set.losses.extend(losses.split_off(..set.tapes.len()).expect("a loss for each tape"));
                if self.constant_bytes > 0 {
                    let own = constants.split_off(..set.constants.len()).expect("all constants came back");
                    set.constants.copy_from_slice(own);
                }
            }
        })
    }
}

/// Takes sets of tapes from any thread, and launches them as soon as there are enough.
pub(in crate::worker) struct TapeLaunches<'a> {
    worker: &'a DeviceWorker,
    columns: &'a Columns,
    max_steps: u32,
    sets_for_a_launch: usize,
    waiting: Mutex<Vec<&'a mut TapeSet>>,
    /// The thread that launches holds this, so that only one compiles a kernel that is missing.
    started: Mutex<Vec<Result<Running<'a>>>>,
}

impl<'a> TapeLaunches<'a> {
    /// It will get so many `sets`.
    pub fn new(worker: &'a DeviceWorker, columns: &'a Columns, sets: usize, max_steps: u32) -> Self {
        let sets_for_a_launch = sets.div_ceil(LAUNCHES);
        Self {
            worker,
            columns,
            max_steps,
            sets_for_a_launch,
            waiting: Mutex::default(),
            started: Mutex::default(),
        }
    }

    pub fn add(&self, set: &'a mut TapeSet) {
        locked(&self.waiting).extend((!set.tapes.is_empty()).then_some(set));
        let Ok(mut started) = self.started.try_lock() else { return };
        while let Some(sets) = self.enough() {
            started.push(self.worker.start_tapes(self.columns, sets, self.max_steps, LAUNCHES));
        }
    }

    /// The sets of the next launch. Launches of one size can use each other's memory again.
    fn enough(&self) -> Option<Vec<&'a mut TapeSet>> {
        let mut waiting = locked(&self.waiting);
        let count = tape_count(waiting.get(..self.sets_for_a_launch)?);
        (count >= TAPES_FOR_A_LAUNCH).then(|| waiting.drain(..self.sets_for_a_launch).collect())
    }

    /// Launches the rest, and gives every set its results.
    pub fn finish(self) -> Result<()> {
        let rest = std::mem::take(&mut *locked(&self.waiting));
        let mut started = locked(&self.started);
        if !rest.is_empty() {
            let launches = if started.is_empty() { 1 } else { LAUNCHES };
            started.push(self.worker.start_tapes(self.columns, rest, self.max_steps, launches));
        }
        started.drain(..).try_for_each(|running| running?.finish())
    }
}
