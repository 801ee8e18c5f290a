//! One arena of a batch, which takes a piece at a time.

use std::ops::Range;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::repeat::Repetitions;
use mathblocks_ops::runtime::screening::Choice;

use super::column::{Destination, read_words, upload};
use super::kernels::PieceDescriptors;
use super::layout::{AggregateOffsets, Layout, ResultSlots, Storage};
use super::passes::Variable;
use crate::batch::{Collector, Column, Selection};
use crate::value::types::MAX_SIZE;
use crate::worker::device::DeviceWorker;
use crate::worker::device::arena::{Image, SLOT_BYTES, read_value};
use crate::worker::device::driver::Queue;
use crate::worker::device::launch::Task;
use crate::worker::device::needs::{Need, nothing_learnt};
use crate::{Result, Value};

pub struct PieceArena {
    queue: Box<dyn Queue>,
    /// The positions of its piece within the batch.
    pub samples: Range<u64>,
    descriptors: PieceDescriptors,
}

impl PieceArena {
    /// Allocates the arena, and uploads what is the same for all pieces.
    pub fn new(worker: &DeviceWorker, layout: &Layout) -> Result<Self> {
        let mut queue = worker.allocate(layout.bytes, 0..0)?;
        let base = queue.base();
        queue.clear(layout.workspace.clone())?;
        queue.upload(0..layout.shared_end, &mut |bytes| {
            let mut image = Image { bytes, origin: 0, base };
            for storage in layout.storage.values() {
                if let Storage::Shared { offsets, value } = storage {
                    image.write_value(offsets, value);
                }
            }
        })?;
        for (offsets, (_, edges)) in layout.aggregates.iter().zip(&layout.batch.options.aggregates) {
            queue.upload(offsets.edges.clone(), &mut |bytes| {
                bytes.copy_from_slice(bytemuck::cast_slice(edges))
            })?;
        }
        for &ResultSlots { slots, payloads, capacity } in &layout.result_slots {
            queue.upload(slots.range(layout.piece), &mut |bytes| {
                for (k, slot) in bytemuck::cast_slice_mut::<u8, Slot>(bytes).iter_mut().enumerate() {
                    let data_pointer = base + payloads.range(k).end as u64;
                    *slot = Slot { data_pointer, capacity: capacity as i32, ..Slot::default() };
                }
            })?;
        }
        for output in &layout.passes.outputs {
            // Whole payloads are downloaded, also where a result is shorter or invalid.
            if let Storage::Arrays { payloads, .. } = layout.storage[output] {
                queue.clear(payloads.range(layout.piece))?;
            }
        }
        let descriptors = PieceDescriptors::new(layout, base, &(0..0), layout.batch.selection);
        queue.list(descriptors.kernels(&*worker.driver, layout, base)?)?;
        Ok(Self { queue, samples: 0..0, descriptors })
    }

    /// Queues a piece's uploads, its work, and the downloads whose size is known: the descriptors, the
    /// histograms, and the rows unless some are to be chosen.
    pub fn submit(
        &mut self,
        layout: &Layout,
        samples: Range<u64>,
        selection: Option<Selection>,
    ) -> Result<()> {
        let batch = layout.batch;
        let queue = &mut *self.queue;
        let positions = samples.start as usize..samples.end as usize;
        for &node in &layout.uploads {
            let (heads, payloads) = match layout.storage[&Variable::Node(node)] {
                Storage::Words(words) => (words, words),
                Storage::Arrays { slots, payloads } => (slots, payloads),
                Storage::Shared { .. } | Storage::Index => unreachable!("only columns are uploaded"),
            };
            let source = batch.source(node).expect("an uploaded node is an input");
            let to = Destination {
                heads: heads.range(0).start,
                payloads: payloads.range(0).start,
                stride: payloads.stride,
            };
            upload(queue, &source, batch.program.kind(node), positions.clone(), to)?;
        }
        self.descriptors = PieceDescriptors::new(layout, queue.base(), &samples, selection);
        self.samples = samples;
        queue.upload(layout.descriptors.clone(), &mut |bytes| {
            bytes.copy_from_slice(&self.descriptors.all.bytes)
        })?;
        queue.launch()?;

        // Of the kernels, only chains and gatherings leave no answer in their descriptors.
        let has_answers = selection.is_some()
            || !layout.aggregates.is_empty()
            || layout.passes.list.iter().any(|pass| pass.repeated.is_some());
        queue.download(if has_answers { layout.descriptors.clone() } else { 0..0 })?;
        for AggregateOffsets { edges, memory } in &layout.aggregates {
            let counts = if edges.is_empty() { 0 } else { edges.len() + 8 };
            queue.download(*memory..memory + counts)?;
        }
        if selection.is_none() { self.download_rows(layout, positions.len()) } else { Ok(()) }
    }

    fn download_rows(&mut self, layout: &Layout, rows: usize) -> Result<()> {
        let mut downloads = layout.downloads.iter().flatten();
        downloads.try_for_each(|part| self.queue.download(part.gathered.unwrap_or(part.from).range(rows)))
    }

    /// Waits for the piece and hands it to the collector, unless it shows what some steps need, by node.
    pub fn collect(
        &mut self,
        layout: &Layout,
        collector: &mut Collector,
        guess: bool,
    ) -> Result<Vec<(usize, Need)>> {
        let first = self.samples.start;
        let rows = (self.samples.end - first) as usize;
        // The output that each download belongs to, if any.
        let of_rows =
            layout.downloads.iter().enumerate().flat_map(|(k, parts)| parts.iter().map(move |_| Some(k)));
        let mut owners = std::iter::repeat_n(None, 1 + layout.aggregates.len()).chain(of_rows);
        let mut parts = Vec::new();
        self.queue.synchronize(&mut |bytes| {
            match owners.next().flatten().map(|output| &mut collector.columns()[output]) {
                // Words go straight to their place. A piece that runs again overwrites them.
                Some(Column::Words(words)) => read_words(bytes, &mut words[first as usize..][..rows]),
                _ => parts.push(bytes.to_vec()),
            }
        })?;
        let mut parts = parts.into_iter();
        self.descriptors.all.bytes = parts.next().expect("the descriptors were downloaded");
        let learnt = self.learn(layout, guess)?;
        if !learnt.is_empty() {
            return Ok(learnt);
        }
        for (k, (&address, counts)) in self.descriptors.aggregations.iter().zip(&mut parts).enumerate() {
            let aggregation = self.descriptors.all.read(address);
            collector.count(k, first, &aggregation, &bytemuck::pod_collect_to_vec(&counts));
        }
        match self.descriptors.choice {
            Some(address) => self.collect_chosen(layout, &self.descriptors.all.read(address), collector)?,
            None => append_rows(layout, rows, parts, collector)?,
        }
        Ok(Vec::new())
    }

    /// Downloads the rows that a choice has kept, and hands them to the collector.
    fn collect_chosen(&mut self, layout: &Layout, choice: &Choice, collector: &mut Collector) -> Result<()> {
        collector.count_undecided(self.samples.start, choice);
        let rows = choice.chosen as usize;
        self.queue.download(layout.choice..layout.choice + size_of::<[u64; 2]>() * rows)?;
        self.download_rows(layout, rows)?;
        let mut parts = Vec::new();
        self.queue.synchronize(&mut |bytes| parts.push(bytes.to_vec()))?;
        let ranked: Vec<[u64; 2]> = bytemuck::pod_collect_to_vec(&parts.remove(0));
        append_rows(layout, rows, parts.into_iter(), collector)?;
        let first_index = layout.batch.samples.start + self.samples.start;
        collector.chosen(ranked.into_iter().map(|[_rank, position]| first_index + position));
        Ok(())
    }

    /// What the steps that ran out of room need. A `guess` at least doubles it, so that few plans follow.
    fn learn(&self, layout: &Layout, guess: bool) -> Result<Vec<(usize, Need)>> {
        let batch = layout.batch;
        let mut learnt = Vec::new();
        for (pass, task) in layout.passes.list.iter().zip(&self.descriptors.passes) {
            let (Some(position), &Task::Repeat(_, address)) = (pass.repeated, task) else { continue };
            let Repetitions { failures, failed, failed_call, .. } = self.descriptors.all.read(address);
            if failures == 0 {
                continue;
            }
            let step = &batch.schedule.steps[position];
            let had = layout.needs[position];
            let mut need = had
                .learnt(
                    &batch.program,
                    step,
                    &failed_call.operands[..step.operands.len()],
                    &failed_call.result,
                )
                .and_then(|need| need.ok_or_else(nothing_learnt))
                .map_err(|error| error.in_sample(batch.samples.start + self.samples.start + failed))?;
            let doubled = |had: usize, now: usize| if guess && now > had { now.max(2 * had) } else { now };
            need.room.capacity = doubled(had.room.capacity, need.room.capacity).min(MAX_SIZE);
            need.room.scratch_words = doubled(had.room.scratch_words, need.room.scratch_words);
            learnt.push((step.node, need));
        }
        Ok(learnt)
    }
}

/// Appends so many rows of each output, from the downloaded `parts` that have not gone straight to their place.
fn append_rows(
    layout: &Layout,
    rows: usize,
    mut parts: impl Iterator<Item = Vec<u8>>,
    collector: &mut Collector,
) -> Result<()> {
    let batch = layout.batch;
    let mut next = || parts.next().expect("each part was downloaded");
    for (output, (&node, downloads)) in batch.schedule.outputs.iter().zip(&layout.downloads).enumerate() {
        let column = match &downloads[..] {
            [_] if batch.selection.is_some() => Column::Words(bytemuck::pod_collect_to_vec(&next())),
            [_, payload_download] => {
                let ty = batch.program.node(node).ty();
                let slots = next();
                let payloads = next();
                let value = |row: usize| {
                    let payload = &payloads[row * payload_download.from.bytes..];
                    read_value(&ty, &slots[row * SLOT_BYTES..], payload)?.ok_or_else(nothing_learnt)
                };
                Column::Values((0..rows).map(value).collect::<Result<Vec<Value>>>()?)
            }
            _ => continue,
        };
        collector.append(output, column)?;
    }
    Ok(())
}
