//! Where one piece of a batch lies in its arena, and the passes over it. Scalar steps form chains,
//! with a thread for each sample; any other step is a pass of its own, with a block for each.

use std::collections::HashMap;
use std::ops::Range;

use mathblocks_ops::runtime::repeat::Call;
use mathblocks_ops::runtime::screening::{Census, Choice};

use super::column::{DeviceColumn, stride};
use crate::batch::{Batch, is_word};
use crate::device::arena::{Cursor, Place, SLOT_BYTES, WORKSPACE_BYTES};
use crate::device::driver::{Code, Driver};
use crate::device::rooms::{self, Need};
use crate::plan::{Chain, End, Port, Step, Work};
use crate::{BatchInput, Keep, Result, Value};

/// Something of the same size for each sample.
#[derive(Clone, Copy)]
pub struct Records {
    /// An offset in the arena, where the piece's first lies, or an address, where the batch's first does.
    pub start: Start,
    /// The bytes from one to the next: 0 where all samples share one.
    pub stride: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Start {
    Arena(usize),
    Resident(u64),
}

impl Records {
    fn take(cursor: &mut Cursor, bytes: usize, count: usize) -> Self {
        Self { start: Start::Arena(cursor.take(bytes.saturating_mul(count)).start), stride: bytes, bytes }
    }

    fn resident(address: u64, bytes: usize) -> Self {
        Self { start: Start::Resident(address), stride: bytes, bytes }
    }

    /// Where the first `count` lie in the arena, if they do.
    pub fn range(self, count: usize) -> Range<usize> {
        let Start::Arena(offset) = self.start else { return 0..0 };
        offset..offset + count * self.stride
    }
}

/// Where a node's values are.
#[derive(Clone)]
pub enum Home {
    Shared(Place, Value),
    Index,
    Words(Records),
    /// Slots and payloads.
    Arrays(Records, Records),
}

impl Home {
    fn port(&self) -> Port {
        match self {
            Self::Shared(..) => Port::Scalar,
            Self::Index => Port::Index,
            _ => Port::Numbers,
        }
    }

    /// What must be downloaded to know the values.
    pub fn records(&self) -> Vec<Records> {
        let shared = |start, bytes| Records { start: Start::Arena(start), stride: 0, bytes };
        match *self {
            Self::Shared(Place { slot, ref payload }, _) => {
                vec![shared(slot, SLOT_BYTES), shared(payload.start, payload.len())]
            }
            Self::Index => Vec::new(),
            Self::Words(words) => vec![words],
            Self::Arrays(slots, payloads) => vec![slots, payloads],
        }
    }
}

pub enum Pass {
    Chain {
        work: Work,
        inputs: Vec<Home>,
        outputs: Vec<Records>,
    },
    /// The step at this position of the schedule.
    Repeat {
        position: usize,
        need: Need,
    },
}

/// Part of an output that is downloaded.
pub struct Kept {
    pub from: Records,
    /// Where it is gathered first, unless it is in order in the arena already.
    pub gathered: Option<Records>,
}

pub struct Plan {
    pub piece: usize,
    /// By node.
    pub homes: HashMap<usize, Home>,
    /// The end of the values that all samples share, with which the arena starts.
    pub shared_end: usize,
    /// The nodes whose columns are uploaded.
    pub uploads: Vec<usize>,
    pub passes: Vec<Pass>,
    /// For each output: where it is, and what is downloaded of it.
    pub outputs: Vec<(Home, Vec<Kept>)>,
    /// For each aggregate: its edges and its memory.
    pub aggregates: Vec<(Range<usize>, usize)>,
    pub choice: usize,
    pub frames: usize,
    pub workspace: Range<usize>,
    pub sheet: usize,
    pub bytes: usize,
    /// What crosses the bus for a piece, whatever its samples' results.
    pub copied_bytes: usize,
}

/// The need of each step, for the largest sample that the columns hold.
pub fn needs(batch: &Batch, seen: &HashMap<usize, Need>, guess: bool) -> Result<Vec<Need>> {
    let known = |input: &&BatchInput| {
        (input.extent().0, matches!(input, BatchInput::Shared(value) if value.is_valid()))
    };
    let inputs: Vec<_> = batch.inputs.iter().map(known).collect();
    rooms::needs((&batch.program, &batch.schedule.steps), &inputs, seen, guess).collect()
}

/// The words of a block's frame for a step.
pub fn frame_words(need: &Need) -> usize {
    (Call::WORDS + need.room.scratch_words).next_multiple_of(16)
}

impl Plan {
    pub fn new(
        driver: &dyn Driver,
        batch: &Batch,
        needs: &[Need],
        staying: &[DeviceColumn],
        piece: usize,
    ) -> Result<Self> {
        let (schedule, mut cursor) = (&batch.schedule, Cursor::default());
        let used = (0..schedule.uses.len()).filter(|&node| schedule.uses[node] > 0);
        let mut sources: Vec<_> = used.filter_map(|node| Some((node, batch.source(node)?))).collect();
        sources.sort_by_key(|(_, source)| !matches!(source, BatchInput::Shared(_)));
        let (mut homes, mut uploads, mut shared_end) = (HashMap::new(), Vec::new(), 0);
        for (node, source) in sources {
            let is_word = is_word(batch.program.kind(node));
            let home = match source {
                BatchInput::Shared(value) => {
                    let place = Place::take(&mut cursor, &value);
                    shared_end = cursor.0;
                    Home::Shared(place, value)
                }
                BatchInput::Index => Home::Index,
                BatchInput::Resident(DeviceColumn(column)) if is_word => {
                    Home::Words(Records::resident(column.addresses.0, 8))
                }
                BatchInput::Resident(DeviceColumn(column)) => Home::Arrays(
                    Records::resident(column.addresses.0, SLOT_BYTES),
                    Records::resident(column.addresses.1, stride(column.extent)),
                ),
                _ => {
                    uploads.push(node);
                    column_home(&mut cursor, (!is_word).then(|| stride(source.extent())), piece)
                }
            };
            homes.insert(node, home);
        }
        let mut plan = Self {
            piece,
            homes,
            shared_end,
            uploads,
            passes: Vec::new(),
            outputs: Vec::new(),
            aggregates: Vec::new(),
            choice: 0,
            frames: 0,
            workspace: 0..0,
            sheet: 0,
            bytes: 0,
            copied_bytes: cursor.0 - shared_end,
        };
        plan.add_steps(batch, needs, staying, &mut cursor);
        plan.add_outputs(batch, staying, &mut cursor);
        plan.add_working_memory(driver, batch, &mut cursor)?;
        plan.sheet = cursor.take(0).start;
        plan.bytes = plan.sheet.saturating_add(plan.sheet_bytes(batch)).max(8);
        Ok(plan)
    }

    /// A new column of words for a node, which is the output's own if that stays on the device.
    fn words(&self, batch: &Batch, node: usize, staying: &[DeviceColumn], cursor: &mut Cursor) -> Records {
        match batch.schedule.outputs.iter().zip(staying).find(|(output, _)| **output == node) {
            Some((_, column)) => Records::resident(column.0.addresses.0, 8),
            None => Records::take(cursor, 8, self.piece),
        }
    }

    /// Adds a pass that writes what a node's home stands for as a column of words.
    fn spell_out(&mut self, node: usize, words: Records) -> Home {
        let from = self.homes[&node].clone();
        let (chain, _) = Chain::new(&[], &[node], |_| from.port(), End::Samples);
        self.passes.push(Pass::Chain {
            work: Work::Chain(chain.into()),
            inputs: vec![from],
            outputs: vec![words],
        });
        Home::Words(words)
    }

    fn add_steps(&mut self, batch: &Batch, needs: &[Need], staying: &[DeviceColumn], cursor: &mut Cursor) {
        // Scalar steps have even phases and the others odd ones, each as early as its operands allow.
        let (steps, mut phases) = (&batch.schedule.steps, vec![0; batch.schedule.uses.len()]);
        let mut leaves_its_phase = vec![false; phases.len()];
        batch.schedule.outputs.iter().for_each(|&node| leaves_its_phase[node] = true);
        for step in steps {
            let ready = step.operands.iter().map(|&node| phases[node]).max().unwrap_or(0_usize);
            phases[step.node] = if batch.is_scalar(step) { ready.next_multiple_of(2) } else { ready | 1 };
            step.operands
                .iter()
                .for_each(|&node| leaves_its_phase[node] |= phases[node] != phases[step.node]);
        }
        let mut order: Vec<usize> = (0..steps.len()).collect();
        order.sort_by_key(|&position| phases[steps[position].node]);
        for phase in order.chunk_by(|&a, &b| phases[steps[a].node] == phases[steps[b].node]) {
            if batch.is_scalar(&steps[phase[0]]) {
                let links: Vec<Step> = phase.iter().map(|&position| steps[position].clone()).collect();
                let nodes: Vec<_> =
                    links.iter().map(|step| step.node).filter(|&node| leaves_its_phase[node]).collect();
                let (chain, inputs) =
                    Chain::new(&links, &nodes, |node| self.homes[&node].port(), End::Samples);
                let outputs: Vec<_> =
                    nodes.iter().map(|&node| self.words(batch, node, staying, cursor)).collect();
                self.homes.extend(nodes.into_iter().zip(outputs.iter().copied().map(Home::Words)));
                let inputs = inputs.iter().map(|node| self.homes[node].clone()).collect();
                self.passes.push(Pass::Chain { work: Work::Chain(chain.into()), inputs, outputs });
                continue;
            }
            for &position in phase {
                let (step, need) = (&steps[position], needs[position]);
                for &node in &step.operands {
                    if let Home::Index = self.homes[&node] {
                        let home = self.spell_out(node, Records::take(cursor, 8, self.piece));
                        self.homes.insert(node, home);
                    }
                }
                let home = match batch.program.kind(step.node) {
                    kind if is_word(kind) => Home::Words(self.words(batch, step.node, staying, cursor)),
                    kind => column_home(cursor, Some(8 * need.room.payload_words(kind)), self.piece),
                };
                self.homes.insert(step.node, home);
                self.passes.push(Pass::Repeat { position, need });
            }
        }
    }

    fn add_outputs(&mut self, batch: &Batch, staying: &[DeviceColumn], cursor: &mut Cursor) {
        let rows = batch.selection.map_or(self.piece, |selection| selection.limit.min(self.piece));
        for &node in &batch.schedule.outputs {
            let mut home = self.homes[&node].clone();
            if is_word(batch.program.kind(node)) && batch.source(node).is_some() {
                home = self.spell_out(node, self.words(batch, node, staying, cursor));
            }
            let mut kept = Vec::new();
            for from in home
                .records()
                .into_iter()
                .filter(|_| !matches!(batch.options.kept(), Keep::Nothing | Keep::OnDevice))
            {
                let in_order = batch.selection.is_none() && !from.range(1).is_empty();
                kept.push(Kept {
                    from,
                    gathered: (!in_order).then(|| Records::take(cursor, from.bytes, rows)),
                });
                if batch.selection.is_none() {
                    self.copied_bytes = self.copied_bytes.saturating_add(from.bytes.saturating_mul(rows));
                }
            }
            self.outputs.push((home, kept));
        }
    }

    fn add_working_memory(&mut self, driver: &dyn Driver, batch: &Batch, cursor: &mut Cursor) -> Result<()> {
        let screening =
            [(Code::Choice, batch.selection.is_some()), (Code::Census, !batch.aggregated.is_empty())];
        let screening = screening.into_iter().filter_map(|(code, wanted)| wanted.then_some(code));
        driver.prepare(&mut self.passes.iter().map(|pass| pass.code(batch)).chain(screening.clone()))?;
        let mut frame_bytes = 0;
        for pass in &self.passes {
            if let Pass::Repeat { need, .. } = pass {
                frame_bytes = (8 * frame_words(need))
                    .saturating_mul(self.blocks(driver, batch, pass)?)
                    .max(frame_bytes);
            }
        }
        self.frames = cursor.take(frame_bytes).start;
        for (_, edges) in &batch.options.aggregates {
            self.aggregates
                .push((cursor.take(8 * edges.len()), cursor.take(8 * Census::words(edges.len())).start));
        }
        self.choice = cursor
            .take(batch.selection.map_or(0, |selection| 8 * Choice::words(self.piece, selection.limit)))
            .start;
        let gathers = self.outputs.iter().flat_map(|(_, kept)| kept).any(|kept| kept.gathered.is_some());
        self.workspace = cursor.take(if gathers || screening.count() > 0 { WORKSPACE_BYTES } else { 0 });
        Ok(())
    }

    pub fn blocks(&self, driver: &dyn Driver, batch: &Batch, pass: &Pass) -> Result<usize> {
        match pass {
            Pass::Chain { .. } => driver.blocks(&pass.code(batch), self.piece),
            Pass::Repeat { .. } => Ok(self.piece.min(driver.resident_blocks(&pass.code(batch))?)),
        }
    }
}

impl Pass {
    pub fn code(&self, batch: &Batch) -> Code {
        match self {
            Self::Chain { work, .. } => Code::Step(work.clone()),
            &Self::Repeat { position, .. } => Code::Repeat(batch.schedule.steps[position].work.clone()),
        }
    }
}

/// Room in the arena for a piece of words, or of arrays with this stride.
fn column_home(cursor: &mut Cursor, stride: Option<usize>, piece: usize) -> Home {
    match stride {
        None => Home::Words(Records::take(cursor, 8, piece)),
        Some(stride) => {
            Home::Arrays(Records::take(cursor, SLOT_BYTES, piece), Records::take(cursor, stride, piece))
        }
    }
}
