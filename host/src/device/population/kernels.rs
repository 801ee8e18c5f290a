//! Like steps of one level as one kernel, and its order.

use foldhash::{HashMap, HashMapExt, HashSet};
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::interpreter::{Formula, Formulas, Instruction, TILE, tag};
use mathblocks_ops::runtime::repeat::{Call, Repetitions, Series, form};

use super::wave::Layout;
use crate::Result;
use crate::device::DeviceWorker;
use crate::device::arena::Sheet;
use crate::device::driver::{Code, Kernel};
use crate::device::rooms::Need;
use crate::plan::{Chain, Port, Step, Work};

/// A launch for each step beats a block for each where a step has this many elements for each of its kind, and a few more.
const ELEMENTS_FOR_A_LAUNCH: usize = 4096;

/// Steps that do not depend on each other, and run in one kernel.
pub struct Group<'a> {
    pub level: u32,
    pub steps: Vec<(&'a Step, Need)>,
    /// Whether it is one large step, which all blocks run together.
    pub together: bool,
    code: Code,
    blocks: usize,
}

fn chain_of(step: &Step) -> Option<&Chain> {
    if let Work::Chain(chain) = &step.work { Some(chain) } else { None }
}

/// The groups of these steps, level by level. Their nodes are below `nodes`.
pub fn groups<'a>(
    worker: &DeviceWorker,
    nodes: usize,
    steps: impl Iterator<Item = (&'a Step, Need)>,
) -> Result<Vec<Group<'a>>> {
    let (mut levels, mut functions) = (vec![0; nodes], HashSet::default());
    let (mut alike, mut positions): (Vec<(u32, Vec<_>)>, _) = (Vec::new(), HashMap::new());
    for (step, need) in steps {
        let level = 1 + step.operands.iter().map(|&node| levels[node]).max().unwrap_or(0);
        levels[step.node] = level;
        functions.extend(chain_of(step).iter().flat_map(|chain| &chain.links).map(|link| link.operation));
        let position =
            *positions.entry((level, chain_of(step).is_none().then_some(&step.work))).or_insert(alike.len());
        alike.resize_with(alike.len().max(position + 1), || (level, Vec::new()));
        alike[position].1.push((step, need));
    }
    alike.sort_by_key(|&(level, _)| level);
    let mut functions = Vec::from_iter(functions);
    functions.sort_unstable_by_key(|operation| operation.number());
    let (interpreter, mut groups) = (Code::Interpreter(functions.into()), Vec::new());
    for (level, mut steps) in alike {
        let group = |steps: Vec<(&'a Step, Need)>, together| {
            let code = match &steps[0].0.work {
                Work::Chain(_) => interpreter.clone(),
                work if together => Code::Step(work.clone()),
                work => Code::Repeat(work.clone()),
            };
            Group { level, steps, together, code, blocks: 1 }
        };
        let least = ELEMENTS_FOR_A_LAUNCH * (steps.len() + 3);
        groups.extend(
            steps.extract_if(.., |(_, need)| need.elements > least).map(|large| group(vec![large], true)),
        );
        // Blocks take steps in turn, so the longest come first.
        steps.sort_by_cached_key(|(step, need)| {
            std::cmp::Reverse(need.elements * chain_of(step).map_or(1, |chain| chain.links.len()))
        });
        groups.extend((!steps.is_empty()).then(|| group(steps, false)));
    }
    worker.driver.prepare(&mut groups.iter().map(|group| group.code.clone()))?;
    for group in &mut groups {
        group.blocks = if group.together {
            worker.driver.blocks(&group.code, group.steps[0].1.elements)?
        } else {
            let affordable = worker.memory_limit / 4 / group.frame_bytes().max(1);
            group.steps.len().min(worker.driver.resident_blocks(&group.code)?).min(affordable).max(1)
        };
    }
    Ok(groups)
}

impl Group<'_> {
    /// The words of one block's frame, or of the scratch of a step that all blocks run.
    fn frame_words(&self) -> usize {
        let words = |(step, need): &(&Step, Need)| match chain_of(step) {
            Some(chain) => (chain.registers - chain.inputs.len()) * TILE,
            None => Call::WORDS + need.room.scratch_words,
        };
        self.steps.iter().map(words).max().unwrap_or(0).next_multiple_of(16)
    }

    pub fn frame_bytes(&self) -> usize {
        (8 * self.frame_words()).saturating_mul(if let Code::Step(_) = self.code { 1 } else { self.blocks })
    }

    /// At least what [`kernel`](Self::kernel) adds to the sheet.
    pub fn order_bytes(&self) -> usize {
        let code =
            |step: &Step| chain_of(step).map_or(0, |chain| chain.links.len()) * size_of::<Instruction>();
        let each =
            self.steps.iter().map(|(step, _)| 8 * step.operands.len() + size_of::<Formula>() + code(step));
        size_of::<Repetitions>() + each.sum::<usize>()
    }

    /// Adds its order to the sheet.
    pub fn kernel(&self, layout: &Layout, base: u64, sheet: &mut Sheet) -> Kernel {
        let slot = |node: &usize| base + layout.places[node].slot as u64;
        let workspace = if self.together { base + layout.workspace.start as u64 } else { 0 };
        let (count, frames, frame_words) =
            (self.steps.len() as u64, base + layout.frames as u64, self.frame_words() as u64);
        let (first, steps) = (self.steps[0].0, self.steps.iter().map(|&(step, _)| step));
        let order = match &self.code {
            Code::Step(work) => {
                let table = (sheet.add(first.operands.iter().map(slot)), first.operands.len());
                return Kernel::step(
                    work,
                    self.blocks,
                    table,
                    slot(&first.node),
                    self.steps[0].1.room.scratch_words,
                    workspace,
                );
            }
            Code::Repeat(work) => {
                let mut series = |node: &dyn Fn(&Step) -> usize| Series {
                    address: sheet.add(steps.clone().map(|step| slot(&node(step)))),
                    form: form::ADDRESSES,
                };
                let (arity, result, extra) = (first.operands.len(), series(&|step| step.node), work.extra());
                let operands = std::array::from_fn(|k| {
                    if k < arity { series(&|step| step.operands[k]) } else { Series::default() }
                });
                sheet.add([Repetitions {
                    count,
                    arity: arity as u64,
                    operands,
                    result,
                    frames,
                    frame_words,
                    extra,
                    ..Default::default()
                }])
            }
            _ => {
                let formulas: Vec<_> = steps.map(|step| formula(step, layout, base, sheet)).collect();
                let first = sheet.add(formulas);
                sheet.add([Formulas { first, count, frames, frame_words }])
            }
        };
        Kernel::job(self.code.clone(), self.blocks, order, workspace)
    }
}

/// Adds a chain's table and instructions to the sheet.
fn formula(step: &Step, layout: &Layout, base: u64, sheet: &mut Sheet) -> Formula {
    let chain = chain_of(step).expect("only chains are interpreted");
    let tagged = |node: usize, port| {
        let place = &layout.places[&node];
        base + match port {
            Port::Scalar => (place.slot + std::mem::offset_of!(Slot, scalar_value)) as u64 + tag::SCALAR,
            Port::Boolean => (place.slot + std::mem::offset_of!(Slot, boolean_value)) as u64 + tag::BOOLEAN,
            Port::Flags => place.payload.start as u64 + tag::FLAGS,
            _ => place.payload.start as u64 + tag::NUMBERS,
        }
    };
    let (mut code, mut writers) =
        (Vec::<Instruction>::with_capacity(chain.links.len()), vec![0; chain.registers]);
    for (position, link) in chain.links.iter().enumerate() {
        let operands = std::array::from_fn(|k| {
            let register = link.operands[k];
            match register.checked_sub(chain.inputs.len()) {
                _ if k >= link.operation.arity() => tag::PREVIOUS,
                None => tagged(step.operands[register], chain.inputs[register]),
                Some(_) if writers[register] + 1 == position => tag::PREVIOUS,
                Some(number) => {
                    code[writers[register]].keep = number as u32;
                    8 * number as u64 + tag::KEPT
                }
            }
        });
        writers[link.target] = position;
        code.push(Instruction { operands, function: link.operation.number(), keep: u32::MAX });
    }
    Formula {
        inputs: sheet.add(step.operands.iter().map(|node| base + layout.places[node].slot as u64)),
        input_count: step.operands.len() as u64,
        arrays: chain.arrays(),
        output: base + layout.places[&step.node].slot as u64,
        result: tagged(step.node, chain.output_port()),
        length: code.len() as u64,
        code: sheet.add(code),
    }
}
