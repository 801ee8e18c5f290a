//! Tapes on a device: one upload, one launch and one download for all of them.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use mathblocks_ops::runtime::tape::{self, Instruction, Tape, Tapes};
use mathblocks_ops::runtime::{interpreter::TILE, workspace_words};

use super::DeviceWorker;
use super::allocator::Allocator;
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
        crate::threads::for_each(code.into_iter().zip(sets), |(to, set)| to.copy_from_slice(&set.code));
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

    pub(in crate::worker) fn run_tapes(
        &self,
        columns: &Columns,
        sets: &mut [&mut TapeSet],
        max_steps: u32,
    ) -> Result<()> {
        let data = match columns.on_device.get() {
            Some(data) => data,
            None => self.upload_columns(columns).map(|data| columns.on_device.get_or_init(|| data))?,
        };
        let functions: Arc<[_]> = TapeSet::functions(sets).into();
        let resident = self.driver.resident_blocks(&Code::Tapes(functions.clone()))?;
        let count: usize = sets.iter().map(|set| set.tapes.len()).sum();
        let parameters = sets.iter().map(|set| set.most_parameters()).max().unwrap_or(0);
        let memory_words = tape::memory_words(columns.rows, parameters).next_multiple_of(32);
        let is_one_team = columns.rows >= ROWS_FOR_A_GRID * count.min(resident);
        let affordable =
            (self.memory_limit / 2).min(self.info().memory as usize / MEMORY_SHARE) / (8 * memory_words);
        let teams = if is_one_team { 1 } else { count.min(resident).min(affordable).max(1) };
        let blocks = if is_one_team { columns.rows.div_ceil(TILE).min(resident) } else { teams };
        let layout =
            Layout::new(sets, if is_one_team { workspace_words(blocks) } else { 0 }, teams * memory_words);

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
        queue.upload(0..layout.constants.end, &mut |image| layout.write(image, descriptor, sets))?;
        let task = Task::RunTapes(functions, Address::in_arena(base, layout.descriptor.start));
        let workspace = is_one_team.then(|| Address::in_arena(base, layout.workspace.start));
        queue.list(vec![KernelLaunch::new(task, blocks, workspace)])?;
        queue.launch()?;

        let first = if parameters > 0 { layout.constants.start } else { layout.losses.start };
        queue.download(first..layout.losses.end)?;
        queue.synchronize(&mut |bytes| {
            let mut losses = bytemuck::cast_slice::<u8, f64>(&bytes[layout.losses.start - first..]);
            let mut constants = bytemuck::cast_slice::<u8, f64>(bytes);
            for set in sets.iter_mut() {
                set.losses.extend(losses.split_off(..set.tapes.len()).expect("a loss for each tape"));
                if parameters > 0 {
                    let own = constants.split_off(..set.constants.len()).expect("all constants came back");
                    set.constants.copy_from_slice(own);
                }
            }
        })
    }
}
