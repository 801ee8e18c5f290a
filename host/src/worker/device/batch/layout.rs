//! Where everything lies in the arena of one piece of a batch.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt};
use mathblocks_ops::runtime::repeat::{Call, Repetitions};
use mathblocks_ops::runtime::screening::{Choice, ColumnSummary, Gathering};
use mathblocks_ops::runtime::{MAX_BLOCKS, workspace_words};

use super::column::Stored;
use super::passes::{Pass, Passes, Variable};
use crate::batch::{Batch, Evaluation, Selection, is_word};
use crate::plan::sample::Input;
use crate::worker::device::allocator::{Allocator, Place, Stages, Temporary};
use crate::worker::device::arena::{SLOT_BYTES, ValueOffsets};
use crate::worker::device::driver::Driver;
use crate::worker::device::needs::Need;
use crate::{BatchInput, DeviceColumn, Keep, Result, Value};

/// A record of the same size for each sample.
#[derive(Clone, Copy)]
pub struct Records {
    /// In the arena, where the piece's first record lies. Outside it, where the batch's first does.
    pub place: Place,
    /// The bytes from one to the next: 0 where all samples share one.
    pub stride: usize,
    pub bytes: usize,
}

impl Records {
    /// Records that follow each other without a gap.
    fn at(place: Place, bytes: usize) -> Self {
        Self { place, stride: bytes, bytes }
    }

    fn take(allocator: &mut Allocator, bytes: usize, count: usize) -> Self {
        Self::at(Place::Arena(allocator.take(bytes.saturating_mul(count)).start), bytes)
    }

    /// Where the first `count` lie in the arena, if they do.
    pub fn range(self, count: usize) -> Range<usize> {
        let Place::Arena(offset) = self.place else { return 0..0 };
        offset..offset.saturating_add(count * self.stride)
    }

    /// The address of the first record of the piece that starts at position `first`, in the arena at `base`.
    pub fn address(self, base: u64, first: u64) -> u64 {
        match self.place {
            Place::Arena(offset) => base + offset as u64,
            Place::Outside(address) => address + first * self.stride as u64,
        }
    }
}

/// How a variable's values are stored.
#[derive(Clone)]
pub enum Storage {
    /// Once, for all samples.
    Shared {
        offsets: ValueOffsets,
        value: Value,
    },
    /// Not at all, since they are the samples' indices.
    Index,
    Words(Records),
    Arrays {
        slots: Records,
        payloads: Records,
    },
}

impl Storage {
    /// What must be downloaded to know the values.
    fn records(&self) -> Vec<Records> {
        let shared = |offset, bytes| Records { place: Place::Arena(offset), stride: 0, bytes };
        match *self {
            Self::Shared { offsets: ValueOffsets { slot, ref payload, .. }, .. } => {
                vec![shared(slot, SLOT_BYTES), shared(payload.start, payload.len())]
            }
            Self::Index => Vec::new(),
            Self::Words(words) => vec![words],
            Self::Arrays { slots, payloads } => vec![slots, payloads],
        }
    }
}

/// The slots through which repeated steps learn where their arrays go. They are uploaded once, and
/// kernels leave their addresses and capacities as they are.
#[derive(Clone, Copy)]
pub struct ResultSlots {
    pub slots: Records,
    pub payloads: Records,
    pub capacity: usize,
}

/// The words, the slots or the payloads of an output that is downloaded.
pub struct Download {
    pub from: Records,
    /// Where its rows are gathered first, unless they are in order in the arena already.
    pub gathered: Option<Records>,
}

pub struct AggregateOffsets {
    pub edges: Range<usize>,
    pub memory: usize,
}

pub struct Layout<'a> {
    pub batch: &'a Batch<'a>,
    pub passes: &'a Passes,
    /// By the position of the step.
    pub needs: Vec<Need>,
    /// The most samples.
    pub piece: usize,
    pub storage: HashMap<Variable, Storage>,
    /// The end of the values that all samples share, with which the arena starts.
    pub shared_end: usize,
    /// The nodes whose columns are uploaded.
    pub uploads: Vec<usize>,
    pub result_slots: Vec<ResultSlots>,
    /// By output.
    pub downloads: Vec<Vec<Download>>,
    pub aggregates: Vec<AggregateOffsets>,
    /// The working memory of the kernel that chooses samples.
    pub choice: usize,
    /// The working memory of the blocks of a repeated step.
    pub buffers: usize,
    pub workspace: Range<usize>,
    pub descriptors: Range<usize>,
    pub bytes: usize,
    /// What [`bytes`](Self::bytes) would be if no intermediates shared their memory.
    pub unshared_bytes: usize,
    /// What crosses the bus for a piece, whatever its samples' results.
    pub copied_bytes: usize,
}

/// A result of a pass that only later passes read.
struct Intermediate {
    variable: Variable,
    /// The bytes of its word or its payload, for each sample.
    bytes: usize,
    /// The elements that a payload has room for, unless it is a word.
    capacity: Option<usize>,
}

/// The words of a block's buffer for a step.
pub fn buffer_words(need: &Need) -> usize {
    (Call::WORDS + need.room.scratch_words).next_multiple_of(16)
}

impl<'a> Layout<'a> {
    /// `staying` has a column for each output, if they stay on the device.
    pub fn new(
        driver: &dyn Driver,
        batch: &'a Batch<'a>,
        passes: &'a Passes,
        needs: &[Need],
        staying: &[DeviceColumn],
        piece: usize,
    ) -> Result<Self> {
        let mut layout = Self {
            batch,
            passes,
            needs: needs.to_vec(),
            piece,
            storage: HashMap::new(),
            shared_end: 0,
            uploads: Vec::new(),
            result_slots: Vec::new(),
            downloads: Vec::new(),
            aggregates: Vec::new(),
            choice: 0,
            buffers: 0,
            workspace: 0..0,
            descriptors: 0..0,
            bytes: 0,
            unshared_bytes: 0,
            copied_bytes: 0,
        };
        let allocator = &mut Allocator::default();
        layout.place_sources(allocator);
        let saved = layout.place_results(allocator, staying);
        layout.place_downloads(allocator);
        layout.place_working_memory(allocator, driver)?;
        layout.descriptors = allocator.take(layout.descriptor_bytes());
        layout.bytes = allocator.end().max(8);
        layout.unshared_bytes = layout.bytes.saturating_add(saved);
        Ok(layout)
    }

    /// Places the inputs and constants that are in use.
    fn place_sources(&mut self, allocator: &mut Allocator) {
        let Self { batch, piece, .. } = *self;
        let uses = &batch.schedule.uses;
        let used = (0..uses.len()).filter(|&node| uses[node] > 0);
        let mut sources =
            Vec::from_iter(used.filter_map(|node| Some((Variable::Node(node), batch.source(node)?))));
        if let Evaluation::Kernel(kernel) = &batch.evaluation {
            let source = |input: &Input| match input {
                Input::Shared(value) => Some(BatchInput::Shared(value.clone())),
                &Input::Column(node) => batch.source(node),
            };
            sources = self.passes.list[0]
                .operands
                .iter()
                .copied()
                .zip(kernel.inputs.iter().filter_map(source))
                .collect();
        }
        sources.sort_by_key(|(_, source)| !matches!(source, BatchInput::Shared(_)));
        for (variable, source) in sources {
            let is_word = matches!(variable, Variable::Node(node) if is_word(batch.program.kind(node)));
            let storage = match source {
                BatchInput::Shared(value) => {
                    let offsets = ValueOffsets::take(allocator, &value);
                    self.shared_end = allocator.end();
                    Storage::Shared { offsets, value }
                }
                BatchInput::Index => Storage::Index,
                BatchInput::Resident(column) if is_word => resident_words(column),
                BatchInput::Resident(column) => Storage::Arrays {
                    slots: Records::at(Place::Outside(Stored::of(column).heads), SLOT_BYTES),
                    payloads: Records::at(
                        Place::Outside(Stored::of(column).payloads),
                        column.extent.stride(),
                    ),
                },
                _ if is_word => {
                    self.uploads.push(variable.node());
                    Storage::Words(Records::take(allocator, 8, piece))
                }
                _ => {
                    self.uploads.push(variable.node());
                    let slots = Records::take(allocator, SLOT_BYTES, piece);
                    Storage::Arrays {
                        slots,
                        payloads: Records::take(allocator, source.extent().stride(), piece),
                    }
                }
            };
            self.storage.insert(variable, storage);
        }
        self.copied_bytes = allocator.end() - self.shared_end;
    }

    /// Places what the passes write, and tells how many bytes the intermediates save by sharing memory.
    fn place_results(&mut self, allocator: &mut Allocator, staying: &[DeviceColumn]) -> usize {
        let Self { batch, passes, piece, .. } = *self;
        let outputs: HashMap<Variable, usize> = passes.outputs.iter().copied().zip(0..).collect();
        let mut intermediates = Vec::new();
        let mut temporaries: Vec<Temporary> = Vec::new();
        let mut positions = HashMap::<Variable, usize>::new();
        for (stage, pass) in passes.list.iter().enumerate() {
            for &position in pass.operands.iter().filter_map(|operand| positions.get(operand)) {
                temporaries[position].read_in(stage);
            }
            for &variable in &pass.results {
                let kind = batch.program.kind(variable.node());
                let room = pass.repeated.filter(|_| !is_word(kind)).map(|position| self.needs[position].room);
                let bytes = room.map_or(8, |room| 8 * room.payload_words(kind));
                let capacity = room.map(|room| room.capacity);
                let Some(&output) = outputs.get(&variable) else {
                    positions.insert(variable, temporaries.len());
                    temporaries.push(Temporary::new(bytes.saturating_mul(piece), stage));
                    intermediates.push(Intermediate { variable, bytes, capacity });
                    continue;
                };
                let storage = staying.get(output).map(resident_words).unwrap_or_else(|| {
                    let records = Records::take(allocator, bytes, piece);
                    self.storage_in(allocator, records, capacity)
                });
                self.storage.insert(variable, storage);
            }
        }

        let start = allocator.end();
        let mut unshared = 0_usize;
        let offsets = allocator.share(&Stages::in_turn(passes.list.len()), &temporaries);
        // Arrays with the same payloads and the same capacity have the same slots too. Those that are
        // empty may be alive together, so each has slots of its own.
        let mut shared = HashMap::new();
        for (Intermediate { variable, bytes, capacity }, offset) in intermediates.into_iter().zip(offsets) {
            let records = Records::at(Place::Arena(offset), bytes);
            let key = (offset, bytes, capacity, (bytes == 0).then_some(variable));
            let storage = shared.entry(key).or_insert_with(|| self.storage_in(allocator, records, capacity));
            self.storage.insert(variable, storage.clone());
            let sample_bytes = bytes + capacity.map_or(0, |_| SLOT_BYTES);
            unshared = unshared.saturating_add(sample_bytes.saturating_mul(piece));
        }
        unshared.saturating_sub(allocator.end() - start)
    }

    /// The storage of words in these records, or of payloads with this capacity, which get new slots.
    fn storage_in(
        &mut self,
        allocator: &mut Allocator,
        records: Records,
        capacity: Option<usize>,
    ) -> Storage {
        let Some(capacity) = capacity else { return Storage::Words(records) };
        let slots = Records::take(allocator, SLOT_BYTES, self.piece);
        self.result_slots.push(ResultSlots { slots, payloads: records, capacity });
        Storage::Arrays { slots, payloads: records }
    }

    fn place_downloads(&mut self, allocator: &mut Allocator) {
        let keeps_all = self.batch.selection.is_none();
        let is_downloaded = !matches!(self.batch.options.kept(), Keep::Nothing | Keep::OnDevice);
        let rows = self.most_rows();
        for output in &self.passes.outputs {
            let mut downloads = Vec::new();
            for from in self.storage[output].records().into_iter().filter(|_| is_downloaded) {
                let is_in_order = keeps_all && !from.range(1).is_empty();
                let gathered = (!is_in_order).then(|| Records::take(allocator, from.bytes, rows));
                downloads.push(Download { from, gathered });
                if keeps_all {
                    self.copied_bytes = self.copied_bytes.saturating_add(from.bytes.saturating_mul(rows));
                }
            }
            self.downloads.push(downloads);
        }
    }

    fn place_working_memory(&mut self, allocator: &mut Allocator, driver: &dyn Driver) -> Result<()> {
        let batch = self.batch;
        let mut buffer_bytes = 0;
        for pass in &self.passes.list {
            let Some(position) = pass.repeated else { continue };
            let each = 8 * buffer_words(&self.needs[position]);
            buffer_bytes = each.saturating_mul(self.blocks(driver, pass)?).max(buffer_bytes);
        }
        self.buffers = allocator.take(buffer_bytes).start;
        for (_, edges) in &batch.options.aggregates {
            let memory = allocator.take(8 * ColumnSummary::words(self.piece, edges.len())).start;
            self.aggregates.push(AggregateOffsets { edges: allocator.take(8 * edges.len()), memory });
        }
        let choice_words = batch.selection.map_or(0, |Selection { limit, .. }| {
            Choice::words(self.piece, limit, Choice::group_for(self.piece, limit))
        });
        self.choice = allocator.take(8 * choice_words).start;
        let has_grid =
            batch.selection.is_some() || !self.aggregates.is_empty() || self.gathered().count() > 0;
        self.workspace = allocator.take(if has_grid { 8 * workspace_words(MAX_BLOCKS) } else { 0 });
        Ok(())
    }

    fn descriptor_bytes(&self) -> usize {
        let of_pass = |pass: &Pass| match pass.repeated {
            Some(_) => size_of::<Repetitions>(),
            None => (8 + SLOT_BYTES) * pass.operands.len() + SLOT_BYTES * pass.results.len(),
        };
        self.passes.list.iter().map(of_pass).sum::<usize>()
            + self.aggregates.len() * size_of::<ColumnSummary>()
            + self.batch.selection.map_or(0, |_| size_of::<Choice>())
            + self.gathered().count() * size_of::<Gathering>()
    }

    /// The most rows that a piece keeps.
    pub fn most_rows(&self) -> usize {
        self.batch.selection.map_or(self.piece, |selection| selection.limit.min(self.piece))
    }

    /// The downloads whose rows are gathered first, each with where they go.
    pub fn gathered(&self) -> impl Iterator<Item = (&Download, Records)> {
        self.downloads.iter().flatten().filter_map(|download| Some((download, download.gathered?)))
    }

    pub fn blocks(&self, driver: &dyn Driver, pass: &Pass) -> Result<usize> {
        match pass.repeated {
            Some(_) => Ok(self.piece.min(driver.resident_blocks(&pass.code)?)),
            None => driver.blocks(&pass.code, self.piece),
        }
    }
}

fn resident_words(column: &DeviceColumn) -> Storage {
    Storage::Words(Records::at(Place::Outside(Stored::of(column).heads), 8))
}
