//! One arena of a batch, which takes a piece at a time.

use std::ops::Range;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::repeat::Repetitions;
use mathblocks_ops::runtime::screening::{Census, Choice};

use super::column::{read_words, upload};
use super::kernels::Orders;
use super::plan::{Home, Pass, Plan};
use crate::batch::{Batch, Collector, Column, Selection};
use crate::device::DeviceWorker;
use crate::device::arena::{SLOT_BYTES, read_value};
use crate::device::driver::{Code, Kernel, Queue};
use crate::device::rooms::{Need, nothing_learnt};
use crate::value::types::MAX_SIZE;
use crate::{Keep, Result};

pub struct Lane {
    queue: Box<dyn Queue>,
    /// The positions of its piece within the batch.
    pub samples: Range<u64>,
    orders: Orders,
}

impl Lane {
    /// Allocates the arena, and uploads what is the same for all pieces.
    pub fn new(worker: &DeviceWorker, batch: &Batch, plan: &Plan) -> Result<Self> {
        let (driver, mut queue) = (&*worker.driver, worker.allocate(plan.bytes, 0..0)?);
        let base = queue.base();
        queue.clear(plan.workspace.clone())?;
        queue.upload(0..plan.shared_end, &mut |image| {
            for home in plan.homes.values() {
                if let Home::Shared(place, value) = home {
                    place.write(value, base, image, 0);
                }
            }
        })?;
        for ((place, _), (_, edges)) in plan.aggregates.iter().zip(&batch.options.aggregates) {
            queue.upload(place.clone(), &mut |image| image.copy_from_slice(bytemuck::cast_slice(edges)))?;
        }
        for pass in &plan.passes {
            let Pass::Repeat { position, need } = pass else { continue };
            let Home::Arrays(slots, payloads) = plan.homes[&batch.schedule.steps[*position].node] else {
                continue;
            };
            // Whole payloads are copied, also where a result is shorter or invalid.
            queue.clear(payloads.range(plan.piece))?;
            queue.upload(slots.range(plan.piece), &mut |image| {
                for (k, slot) in bytemuck::cast_slice_mut::<u8, Slot>(image).iter_mut().enumerate() {
                    let data_pointer = base + payloads.range(k).end as u64;
                    *slot = Slot { data_pointer, capacity: need.room.capacity as i32, ..Slot::default() };
                }
            })?;
        }
        let mut orders = plan.orders(batch, base, &(0..0), batch.selection);
        let sized =
            orders.kernels.drain(..).enumerate().map(|(k, (kernel, elements))| match plan.passes.get(k) {
                Some(pass) => Ok(Kernel { blocks: plan.blocks(driver, batch, pass)?, ..kernel }),
                None => {
                    let blocks = driver.blocks(&kernel.code, elements)?;
                    Ok(Kernel::job(
                        kernel.code,
                        blocks,
                        kernel.arguments[0],
                        base + plan.workspace.start as u64,
                    ))
                }
            });
        queue.list(sized.collect::<Result<_>>()?)?;
        Ok(Self { queue, samples: 0..0, orders })
    }

    /// Queues a piece's uploads, its work and the downloads whose size is known.
    pub fn submit(
        &mut self,
        batch: &Batch,
        plan: &Plan,
        samples: Range<u64>,
        selection: Option<Selection>,
    ) -> Result<()> {
        let (queue, positions) = (&mut *self.queue, samples.start as usize..samples.end as usize);
        for &node in &plan.uploads {
            let (records, source) = (plan.homes[&node].records(), batch.source(node).expect("an input"));
            let (heads, payloads) = (records[0], records[records.len() - 1]);
            let offsets = (heads.range(0).start, payloads.range(0).start);
            upload(queue, (&source, batch.program.kind(node), payloads.stride), positions.clone(), offsets)?;
        }
        (self.orders, self.samples) = (plan.orders(batch, queue.base(), &samples, selection), samples);
        let sheet = plan.sheet..plan.sheet + self.orders.sheet.bytes.len();
        queue.upload(sheet.clone(), &mut |image| image.copy_from_slice(&self.orders.sheet.bytes))?;
        queue.launch()?;
        let reports =
            self.orders.of(|code| matches!(code, Code::Repeat(_) | Code::Census | Code::Choice)).next();
        queue.download(if reports.is_some() { sheet } else { 0..0 })?;
        for (edges, memory) in plan.aggregates.iter().filter(|(edges, _)| !edges.is_empty()) {
            queue.download(*memory..memory + edges.len() + 8)?;
        }
        if selection.is_none() { self.download_rows(plan, positions.len()) } else { Ok(()) }
    }

    fn download_rows(&mut self, plan: &Plan, rows: usize) -> Result<()> {
        let mut kept = plan.outputs.iter().flat_map(|(_, kept)| kept);
        kept.try_for_each(|kept| self.queue.download(kept.gathered.unwrap_or(kept.from).range(rows)))
    }

    /// Waits for the piece and hands it to the collector, unless it shows what some steps need, by node.
    pub fn collect(
        &mut self,
        batch: &Batch,
        plan: &Plan,
        collector: &mut Collector,
        guess: bool,
    ) -> Result<Vec<(usize, Need)>> {
        // Columns of words go straight to their place; a piece that runs again overwrites them.
        let (first, mut rows) =
            (self.samples.start as usize, (self.samples.end - self.samples.start) as usize);
        let histograms = plan.aggregates.iter().filter(|(edges, _)| !edges.is_empty()).count();
        let outputs =
            plan.outputs.iter().enumerate().flat_map(|(output, (_, kept))| kept.iter().map(move |_| output));
        let (mut owners, mut copies) =
            (std::iter::repeat_n(usize::MAX, 1 + histograms).chain(outputs), Vec::new());
        self.queue.synchronize(&mut |bytes| match collector
            .columns()
            .get_mut(owners.next().unwrap_or(usize::MAX))
        {
            Some(Column::Words(words)) => read_words(bytes, &mut words[first..][..rows]),
            _ => copies.push(bytes.to_vec()),
        })?;
        let mut copies = copies.into_iter();
        self.orders.sheet.bytes = copies.next().expect("the sheet was downloaded");
        let learnt = self.learn(batch, plan, guess)?;
        if !learnt.is_empty() {
            return Ok(learnt);
        }
        for (k, order) in self.orders.of(|code| *code == Code::Census).enumerate() {
            let census: Census = self.orders.sheet.read(order);
            let counts = (census.edge_count > 0).then(|| copies.next()).flatten().unwrap_or_default();
            collector.count(k, self.samples.start, &census, &bytemuck::pod_collect_to_vec(&counts));
        }

        let (choice, mut chosen) = (self.orders.of(|code| *code == Code::Choice).next(), Vec::new());
        if let Some(choice) = choice {
            let choice: Choice = self.orders.sheet.read(choice);
            collector.count_undecided(self.samples.start, &choice);
            rows = choice.chosen as usize;
            self.queue.download(plan.choice..plan.choice + 16 * rows)?;
            self.download_rows(plan, rows)?;
            let mut more = Vec::new();
            self.queue.synchronize(&mut |bytes| more.push(bytes.to_vec()))?;
            copies = more.into_iter();
            chosen = bytemuck::pod_collect_to_vec::<u8, [u64; 2]>(&copies.next().expect("just downloaded"));
        }
        for (output, (&node, (_, kept))) in batch.schedule.outputs.iter().zip(&plan.outputs).enumerate() {
            let mut copy = || copies.next().expect("each kept part was downloaded");
            let column = match &kept[..] {
                [_] if batch.options.kept() != Keep::All => Column::Words(
                    bytemuck::pod_collect_to_vec(&copy()).into_iter().map(crate::batch::canonical).collect(),
                ),
                [_, payloads] => {
                    let (ty, stride, slots, payloads) =
                        (batch.program.nodes()[node].ty(), payloads.from.bytes, copy(), copy());
                    let value = |row: usize| {
                        read_value(&ty, &slots[row * SLOT_BYTES..], &payloads[row * stride..])?
                            .ok_or_else(nothing_learnt)
                    };
                    Column::Values((0..rows).map(value).collect::<Result<_>>()?)
                }
                _ => continue,
            };
            collector.append(output, column)?;
        }
        collector.chosen(chosen.into_iter().map(|[_, row]| batch.samples.start + self.samples.start + row));
        Ok(Vec::new())
    }

    /// What the steps that ran out of room need. A `guess` at least doubles it, so that few plans follow.
    fn learn(&self, batch: &Batch, plan: &Plan, guess: bool) -> Result<Vec<(usize, Need)>> {
        let mut learnt = Vec::new();
        for (pass, (kernel, _)) in plan.passes.iter().zip(&self.orders.kernels) {
            let &Pass::Repeat { position, need: had } = pass else { continue };
            let (step, order) =
                (&batch.schedule.steps[position], self.orders.sheet.read::<Repetitions>(kernel.arguments[0]));
            if order.failures == 0 {
                continue;
            }
            let need = had.learnt(
                &batch.program,
                step,
                &order.failed_call.operands[..step.operands.len()],
                &order.failed_call.result,
            );
            let in_sample = |error: crate::Error| {
                error.in_sample(batch.samples.start + self.samples.start + order.failed)
            };
            let mut need = need.and_then(|need| need.ok_or_else(nothing_learnt)).map_err(in_sample)?;
            let doubled = |had: usize, now: usize| if guess && now > had { now.max(2 * had) } else { now };
            need.room.capacity = doubled(had.room.capacity, need.room.capacity).min(MAX_SIZE);
            need.room.scratch_words = doubled(had.room.scratch_words, need.room.scratch_words);
            learnt.push((step.node, need));
        }
        Ok(learnt)
    }
}
