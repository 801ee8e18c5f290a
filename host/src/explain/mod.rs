//! How a program will run: its types, its fused steps and their memory.

mod dot;
mod look_back;
mod text;

use mathblocks_ops::runtime::{Size, Sketch};

pub use look_back::LookBack;

use crate::catalog::Callee;
use crate::formula::derivative::Jump;
use crate::plan::{Schedule, Step, Work};
use crate::program::Role;
use crate::{Error, Program, Result, Type, Value};

/// A program's types, steps, memory and fingerprint. It prints as a report, whose layout may change.
///
/// ```
/// use mathblocks::{NamedBuilder, Type, Value};
///
/// let mut builder = NamedBuilder::new();
/// builder.input("x", Type::vector()).apply("twice", "vector.add@1", &["x", "x"]);
/// let program = builder.apply("y", "vector.multiply@1", &["twice", "x"]).output("y", "y").build()?;
///
/// let explanation = program.explain(&[("x", Value::vector(vec![1.0; 1000])?)])?;
/// assert_eq!((explanation.steps(), explanation.peak_memory()), (1, Some(8000)));
/// println!("{explanation}");
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    program: Program,
    /// By node, with the sizes that follow from the given inputs.
    types: Vec<Type>,
    passes: Vec<Pass>,
    peak: Size,
    /// By output.
    look_backs: Vec<Option<LookBack>>,
}

/// One step of the schedule.
#[derive(Clone, Debug)]
struct Pass {
    /// The nodes that it computes, in order. Only the last reaches memory.
    nodes: Vec<usize>,
    result_bytes: Size,
    scratch_bytes: Size,
}

impl Program {
    /// Explains the program without running it. Values for any of the inputs settle open sizes.
    ///
    /// # Errors
    /// If a given input is unknown or unfit.
    pub fn explain(&self, inputs: &[(&str, Value)]) -> Result<Explanation> {
        let inputs = self.match_inputs(inputs)?;
        let nodes = self.nodes();
        let mut types: Vec<_> = self.nodes().map(|node| node.ty()).collect();
        let mut sketches: Vec<_> = types.iter().map(Type::sketch).collect();
        for (index, node) in self.nodes().enumerate() {
            let given =
                if let Role::Input(position) = node.role() { inputs[position] } else { node.constant() };
            let Some(value) = given else { continue };
            if !node.ty().admits(&value.ty()) {
                return Err(Error::unfit_value(self.describe(index), node.ty(), value.ty()));
            }
            (types[index], sketches[index]) = (value.ty(), value.sketch());
        }

        let plan = |step: &Step, sketches: &[Sketch]| {
            step.work.plan(&Vec::from_iter(step.operands.iter().map(|&node| sketches[node]))).ok()
        };
        let unfused = Schedule::unfused(self);
        let mut operands: Vec<&[usize]> = vec![&[]; nodes.len()];
        // Below a count that the data decides, a size is only a bound.
        let mut bounded = vec![false; nodes.len()];
        for step in &unfused.steps {
            operands[step.node] = &step.operands;
            let (Some(plan), ty) = (plan(step, &sketches), &mut types[step.node]) else { continue };
            sketches[step.node] = plan.result;
            bounded[step.node] = plan.bounded || step.operands.iter().any(|&node| bounded[node]);
            let settled = if bounded[step.node] { 0 } else { ty.kind().rank() };
            for (size, planned) in ty.sizes.iter_mut().zip(plan.result.sizes).take(settled) {
                *size = planned.get().and_then(|size| size.try_into().ok()).or(*size);
            }
        }

        let schedule = self.schedule();
        let mut uses = schedule.uses.clone();
        let mut passes = Vec::new();
        let mut bytes = vec![Size::Known(0); nodes.len()];
        let mut alive = Size::Known(0);
        let mut peak = Size::Known(0);
        for step in &schedule.steps {
            let (result_bytes, scratch_bytes) = match plan(step, &sketches) {
                Some(plan) => (plan.capacity * self.kind(step.node).element_bytes() as i64, plan.scratch * 8),
                None if matches!(step.work, Work::Custom(_) | Work::Loop) => (Size::Unknown, Size::Unknown),
                // Operands without a result need no memory.
                None => (Size::Known(0), Size::Known(0)),
            };
            bytes[step.node] = result_bytes;
            alive = alive + result_bytes;
            peak = peak.max(alive + scratch_bytes);
            for &operand in &step.operands {
                uses[operand] -= 1;
                if uses[operand] == 0 {
                    alive = alive - bytes[operand];
                }
            }
            let nodes = nodes_between(&step.operands, step.node, &operands);
            passes.push(Pass { nodes, result_bytes, scratch_bytes });
        }
        let look_backs = look_back::of_outputs(self, &types);
        Ok(Explanation { program: self.clone(), types, passes, peak, look_backs })
    }
}

/// The nodes that lead from `starts` to `end`, with `end`.
fn nodes_between(starts: &[usize], end: usize, operands: &[&[usize]]) -> Vec<usize> {
    let mut found = Vec::new();
    let mut pending = vec![end];
    while let Some(node) = pending.pop() {
        if !starts.contains(&node) && !found.contains(&node) {
            found.push(node);
            pending.extend(operands[node]);
        }
    }
    found.sort_unstable();
    found
}

impl Explanation {
    /// How many passes over memory, or kernels, a run takes after fusion.
    pub fn steps(&self) -> usize {
        self.passes.len()
    }

    /// The most bytes of results and scratch alive at once, if the steps run one after another.
    /// `None` while a size is open. A count that the data decides is taken at its planned bound.
    pub fn peak_memory(&self) -> Option<usize> {
        self.peak.get()
    }

    /// Which rows of the inputs an output's rows depend on, if it depends on a series or a frame.
    pub fn look_back(&self, output: &str) -> Option<&LookBack> {
        self.look_backs[self.program.find_output(output).ok()?.0].as_ref()
    }

    /// What may surprise in the results, a sentence each: the comparisons whose jumps a derivative leaves out.
    /// A program from JSON has none, since it holds its derivatives written out.
    pub fn warnings(&self) -> Vec<String> {
        let sentence = |Jump { input, line, operation }| {
            let line = line.map(|line| format!(" on line {line}")).unwrap_or_default();
            let input = input.escape_debug();
            format!(
                "`{input}` reaches the comparison {operation}{line}, so the derivative by it leaves out a jump"
            )
        };
        self.program.jumps().into_iter().map(sentence).collect()
    }

    /// A node's name, or else its position.
    fn label(&self, node: usize) -> String {
        let name = self.program.node(node).name();
        name.map_or_else(|| format!("#{node}"), |name| name.escape_debug().to_string())
    }

    /// A remark on a node whose operation has a newer version.
    fn superseded(&self, node: usize) -> Option<String> {
        let Callee::BuiltIn { operation, .. } = self.program.node(node).callee()? else { return None };
        Some(format!("superseded by {}", operation.superseded_by()?.id()))
    }

    /// What a node is, without its operands.
    fn role(&self, node: usize) -> String {
        let node = self.program.node(node);
        let value = match node.role() {
            Role::Constant(value) => value,
            Role::Input(_) => {
                return node.parameter().map_or("input".into(), |own| format!("parameter {own}"));
            }
            Role::Apply(callee) => return callee.id().into(),
            Role::Loop(definition) => return format!("loop of {} node(s)", definition.body.nodes().len()),
            Role::LoopResult(result) => return format!("result {result}"),
        };
        let number = value.as_scalar().map(|number| format!("{number:?}"));
        number.or(value.as_boolean().map(|truth| truth.to_string())).unwrap_or("constant".into())
    }
}
