//! Gathering the like steps of many formulas into few kernels.

use std::cmp::Reverse;

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::Result;
use crate::plan::Work;
use crate::worker::device::DeviceWorker;
use crate::worker::device::graph::{Group, Member};
use crate::worker::device::launch::Code;

/// A step gets a launch of its own if it has this many elements for each step like it, and for three more.
/// Below that, a block for each step is faster.
const ELEMENTS_FOR_A_LAUNCH: usize = 4096;
/// Steps with so many elements run formula by formula, so that few of their results are held at a time.
const ELEMENTS_IN_TURN: usize = 1 << 22;

/// The groups of these steps, whose nodes are below `node_count`, in an order in which they can run.
pub fn groups<'a>(
    worker: &DeviceWorker,
    node_count: usize,
    members: impl Iterator<Item = Member<'a>> + Clone,
) -> Result<Vec<Group<'a>>> {
    let interpreter = interpreter_for(members.clone());
    let group = |members: Vec<Member<'a>>, is_one_team| {
        let code = match &members[0].step.work {
            Work::Chain(_) => interpreter.clone(),
            work if is_one_team => Code::Step(work.clone()),
            work => Code::Repeat(work.clone()),
        };
        Group { members, code, blocks: 1, is_one_team }
    };
    let mut groups = Vec::new();
    for mut alike in alike_by_level(node_count, members) {
        let least = ELEMENTS_FOR_A_LAUNCH * (alike.len() + 3);
        let large = alike.extract_if(.., |member| member.need.elements > least);
        groups.extend(large.map(|member| group(vec![member], true)));
        // Blocks take steps in turn, so the longest come first.
        alike.sort_by_cached_key(|member| {
            Reverse(member.need.elements * member.chain().map_or(1, |chain| chain.body.len()))
        });
        groups.extend((!alike.is_empty()).then(|| group(alike, false)));
    }
    worker.driver.prepare(&mut groups.iter().map(|group| group.code.clone()))?;
    for group in &mut groups {
        group.blocks = if group.is_one_team {
            worker.driver.blocks(&group.code, group.members[0].need.elements)?
        } else {
            let affordable = worker.memory_limit / 4 / (8 * group.buffer_words()).max(1);
            group.members.len().min(worker.driver.resident_blocks(&group.code)?).min(affordable).max(1)
        };
    }
    Ok(groups)
}

/// The sets of steps that have one level and one operation, lowest level first. All chains count as one operation.
/// A step's level is one more than that of its deepest operand, and for a very large one, than that of the last such.
fn alike_by_level<'a>(node_count: usize, members: impl Iterator<Item = Member<'a>>) -> Vec<Vec<Member<'a>>> {
    let mut levels = vec![0_u32; node_count];
    let mut sets: Vec<Vec<Member>> = Vec::new();
    let mut positions = HashMap::new();
    let mut last_in_turn = 0;
    for member in members {
        let step = member.step;
        let mut level = 1 + step.operands.iter().map(|&node| levels[node]).max().unwrap_or(0);
        if member.need.elements >= ELEMENTS_IN_TURN {
            level = level.max(last_in_turn + 1);
            last_in_turn = level;
        }
        levels[step.node] = level;
        let operation = member.chain().is_none().then_some(&step.work);
        let position = *positions.entry((level, operation)).or_insert_with(|| {
            sets.push(Vec::new());
            sets.len() - 1
        });
        sets[position].push(member);
    }
    sets.sort_by_key(|set| levels[set[0].step.node]);
    sets
}

/// The interpreter that has every function which these steps' chains call.
fn interpreter_for<'a>(members: impl Iterator<Item = Member<'a>>) -> Code {
    let mut called = HashSet::default();
    for chain in members.filter_map(Member::chain) {
        chain.for_each_call(|call| _ = called.insert(call.operation));
    }
    let mut functions = Vec::from_iter(called);
    functions.sort_unstable_by_key(|operation| operation.number());
    Code::Interpreter(functions.into())
}
