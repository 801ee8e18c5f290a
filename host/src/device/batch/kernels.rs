//! The kernels of a piece. All that differs between pieces is in their orders, so one list of launches serves all.

use std::ops::Range;

use bytemuck::Zeroable;
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::repeat::{Repetitions, Series, form};
use mathblocks_ops::runtime::screening::{Census, Gathering};

use super::plan::{Home, Pass, Plan, Records, Start, frame_words};
use crate::Kind;
use crate::batch::{Batch, Selection};
use crate::device::arena::Sheet;
use crate::device::driver::{Code, Kernel};

/// The orders of one piece, with the kernels that read them.
pub struct Orders {
    pub sheet: Sheet,
    /// Each with the elements that size its grid. The passes' come first.
    pub kernels: Vec<(Kernel, usize)>,
}

impl Orders {
    /// The addresses of the orders of the kernels with such a code.
    pub fn of(&self, wanted: impl Fn(&Code) -> bool) -> impl Iterator<Item = u64> {
        self.kernels
            .iter()
            .filter(move |(kernel, _)| wanted(&kernel.code))
            .map(|(kernel, _)| kernel.arguments[0])
    }
}

impl Plan {
    pub(super) fn sheet_bytes(&self, batch: &Batch) -> usize {
        self.orders(batch, 0, &(0..0), batch.selection).sheet.bytes.len()
    }

    /// The orders for these positions of the batch, in the arena at `base`. The kernels' grids are yet to be sized.
    pub fn orders(
        &self,
        batch: &Batch,
        base: u64,
        samples: &Range<u64>,
        selection: Option<Selection>,
    ) -> Orders {
        let (count, at) = (samples.end - samples.start, |offset: usize| base.wrapping_add(offset as u64));
        let address = |records: &Records| match records.start {
            Start::Arena(offset) => at(offset),
            Start::Resident(address) => address + samples.start * records.stride as u64,
        };
        let column = |data_pointer| Slot { data_pointer, count: count as i32, ..Slot::default() };
        let slot = |home: &Home| match home {
            Home::Shared(_, value) => Slot { scalar_value: value.word(), ..Slot::default() },
            Home::Index => column(batch.samples.start + samples.start),
            Home::Words(words) | Home::Arrays(words, _) => column(address(words)),
        };
        let series = |node: usize| match &self.homes[&node] {
            Home::Shared(place, _) => Series { address: at(place.slot), form: form::SHARED },
            Home::Arrays(slots, _) => Series { address: address(slots), form: form::SLOTS },
            home if batch.program.kind(node) == Kind::Boolean => {
                Series { address: slot(home).data_pointer, form: form::BOOLEANS }
            }
            home => Series { address: slot(home).data_pointer, form: form::SCALARS },
        };

        let (mut sheet, mut kernels) = (Sheet::at(at(self.sheet).min(u64::MAX / 2)), Vec::new());
        for pass in &self.passes {
            let kernel = match pass {
                Pass::Chain { work, inputs, outputs } => {
                    let slots: Vec<_> = inputs.iter().map(|home| sheet.add([slot(home)])).collect();
                    let outputs = sheet.add(outputs.iter().map(|words| column(address(words))));
                    Kernel::step(work, 1, (sheet.add(slots), inputs.len()), outputs, 0, 0)
                }
                Pass::Repeat { position, need } => {
                    let step = &batch.schedule.steps[*position];
                    let order = Repetitions {
                        count,
                        arity: step.operands.len() as u64,
                        operands: std::array::from_fn(|k| {
                            step.operands.get(k).copied().map(series).unwrap_or_default()
                        }),
                        result: series(step.node),
                        frames: at(self.frames),
                        frame_words: frame_words(need) as u64,
                        extra: step.work.extra(),
                        ..Repetitions::default()
                    };
                    Kernel::job(pass.code(batch), 1, sheet.add([order]), 0)
                }
            };
            kernels.push((kernel, 0));
        }

        let mut job = |code, order, elements| kernels.push((Kernel::job(code, 1, order, 0), elements));
        let words = |output: usize| slot(&self.outputs[output].0).data_pointer;
        for (&output, (edges, memory)) in batch.aggregated.iter().zip(&self.aggregates) {
            let (edges, edge_count, memory) = (at(edges.start), edges.len() as u64 / 8, at(*memory));
            let order =
                Census { column: words(output), count, edges, edge_count, memory, ..Census::zeroed() };
            job(Code::Census, sheet.add([order]), self.piece);
        }
        let choice =
            selection.map(|selection| sheet.add([selection.order(words, count as usize, at(self.choice))]));
        choice.inspect(|&choice| job(Code::Choice, choice, self.piece));
        for (from, to) in self
            .outputs
            .iter()
            .flat_map(|(_, kept)| kept)
            .filter_map(|kept| Some((kept.from, kept.gathered?)))
        {
            let (stride, words) = (from.stride as u64 / 8, from.bytes as u64 / 8);
            let order = Gathering {
                choice: choice.unwrap_or(0),
                count,
                from: address(&from),
                stride,
                words,
                to: address(&to),
            };
            let rows = selection.map_or(self.piece, |selection| selection.limit.min(self.piece));
            job(Code::Gathering, sheet.add([order]), rows.saturating_mul(words as usize));
        }
        Orders { sheet, kernels }
    }
}
