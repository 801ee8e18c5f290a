//! Loops. One node runs a body, which is a program of its own, and further nodes pick its results.

use std::ops::Range;

use super::{Node, Program, Role};
use crate::catalog::Argument;
use crate::{Error, ErrorKind, Kind, Result, Type};

/// The most steps of a loop, times those of the loops around it.
pub const MAX_LOOP_STEPS: f64 = 1e9;
/// The most loops within each other.
pub const MAX_LOOP_DEPTH: usize = 16;
/// The most states and collected values of one loop.
const MAX_RESULTS: usize = 1024;

/// The operands of its node are the first index, the end, the first states, and the values that the body captures.
/// Its results are the index, the states and the collected values.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Its inputs are the index, the states and the captured values. Its outputs are the next states, the
    /// collected values, and last the condition if there is one.
    pub body: Program,
    pub states: usize,
    pub has_condition: bool,
}

/// The steps from `start` up to `end`, unless the loop is invalid because they are not whole.
///
/// # Errors
/// If there are too many, within loops that have `outer_steps` in all.
pub fn step_count(start: f64, end: f64, outer_steps: f64) -> Result<Option<u64>> {
    let total = (end - start) * outer_steps;
    if total > MAX_LOOP_STEPS {
        let message = format!(
            "a loop has at most {MAX_LOOP_STEPS} steps, with those of the loops around it, and this one has {total}"
        );
        return Err(ErrorKind::TooLarge(message).into());
    }
    let is_index = |bound: f64| bound.fract() == 0.0 && bound.abs() <= Loop::MAX_INDEX;
    Ok((is_index(start) && is_index(end)).then_some((end - start) as u64))
}

impl Loop {
    /// Beyond this, doubles skip whole numbers.
    pub const MAX_INDEX: f64 = (1_u64 << 53) as f64;
    /// The position of the first state among the operands.
    pub const FIRST_STATE: usize = 2;

    /// The positions of the collected values among the body's outputs. Among the results they stand one later.
    pub fn collected(&self) -> Range<usize> {
        self.states..self.body.outputs().len() - usize::from(self.has_condition)
    }

    pub fn result_count(&self) -> usize {
        1 + self.collected().end
    }

    /// The body's node for its output at this position.
    pub fn output(&self, position: usize) -> usize {
        self.body.graph().outputs.node(position) as usize
    }

    /// The body's node for its input at this position.
    pub fn input(&self, position: usize) -> Node<'_> {
        self.body.node(self.body.graph().inputs()[position] as usize)
    }

    pub fn condition(&self) -> Option<usize> {
        self.has_condition.then(|| self.output(self.collected().end))
    }

    /// The name that a result has in the body.
    pub fn result_name(&self, result: usize) -> &str {
        match result <= self.states {
            true => self.input(result).name(),
            false => self.body.outputs().nth(result - 1).map(|(name, _)| name),
        }
        .unwrap_or_default()
    }

    /// An error if a loop cannot have so many states and collected values.
    pub fn check_result_count(count: usize) -> Result<()> {
        if count > MAX_RESULTS {
            return Err(ErrorKind::TooLarge(format!(
                "a loop has at most {MAX_RESULTS} states and collected values"
            ))
            .into());
        }
        Ok(())
    }

    /// This loop as a program. Its inputs are the operands, and its outputs the index and the states.
    pub fn alone(&self) -> Result<Program> {
        let mut builder = Program::builder();
        let types = [Type::scalar()].into_iter().chain(self.body.inputs().map(|(_, ty)| ty));
        let operands =
            types.enumerate().map(|(k, ty)| builder.input(&k.to_string(), ty)).collect::<Result<Vec<_>>>()?;
        let node = builder.add_loop(None, self.clone(), &operands)?;
        for result in 0..=self.states {
            let value = builder.loop_result(None, node, result)?;
            builder.output(&result.to_string(), value)?;
        }
        builder.finish()
    }

    /// An error unless the body and these operands fit each other.
    pub(super) fn check(&self, arguments: &[Argument]) -> Result<()> {
        let inputs = self.body.inputs().len();
        let outputs = self.body.outputs().len();
        if arguments.len() != inputs + 1
            || self.states >= inputs
            || self.states + usize::from(self.has_condition) > outputs
        {
            return Err(Error::malformed(
                "a loop's operands and states do not match its body's inputs and outputs",
            ));
        }
        if self.body.parameters().len() > 0 {
            return Err(Error::malformed("a parameter is declared outside all loops"));
        }
        Self::check_result_count(self.collected().end)?;
        let require = |subject: std::fmt::Arguments, wanted: Type, found: Type| {
            if wanted.admits(&found) { Ok(()) } else { Err(Error::unfit_value(subject, wanted, found)) }
        };
        require(format_args!("the loop's start"), Type::scalar(), arguments[0].ty)?;
        require(format_args!("the loop's end"), Type::scalar(), arguments[1].ty)?;
        for ((name, ty), argument) in self.body.inputs().zip(&arguments[1..]) {
            require(format_args!("`{name}`"), ty, argument.ty)?;
        }
        let output = |position| self.body.node(self.output(position)).ty();
        for state in 0..self.states {
            require(
                format_args!("the next `{}`", self.result_name(1 + state)),
                self.input(1 + state).ty(),
                output(state),
            )?;
        }
        self.collected().try_for_each(|position| stacked(output(position), None).map(drop))?;
        if self.has_condition {
            require(
                format_args!("the loop's condition"),
                Type::new(Kind::Boolean),
                output(self.collected().end),
            )?;
        }
        self.check_steps(known_steps(arguments[0].constant, arguments[1].constant, 1.0)?, 1)
    }

    /// Checks the loops within this one, which lies at `depth` and is known to take so many `steps` in all.
    fn check_steps(&self, steps: f64, depth: usize) -> Result<()> {
        if depth > MAX_LOOP_DEPTH {
            return Err(ErrorKind::TooLarge(format!(
                "at most {MAX_LOOP_DEPTH} loops may lie within each other"
            ))
            .into());
        }
        for node in self.body.nodes() {
            let Role::Loop(inner) = node.role() else { continue };
            let [start, end] = node.loop_bounds();
            inner.check_steps(known_steps(start, end, steps)?, depth + 1)?;
        }
        Ok(())
    }

    /// The type of a result, for a loop with these bounds where they are constant.
    pub(super) fn result_type(&self, result: usize, [start, end]: [Option<f64>; 2]) -> Result<Type> {
        if result >= self.result_count() {
            return Err(Error::malformed(format!("the loop has no result {result}")));
        }
        if result <= self.states {
            return Ok(self.input(result).ty());
        }
        let steps = start
            .zip(end)
            .filter(|_| !self.has_condition)
            .and_then(|(start, end)| step_count(start, end, 1.0).ok()?);
        stacked(
            self.body.node(self.output(result - 1)).ty(),
            steps.filter(|&steps| steps > 0).map(|steps| steps as u32),
        )
    }
}

/// The steps of a loop times `outer_steps`, where a bound that is not constant counts as one step.
fn known_steps(start: Option<f64>, end: Option<f64>, outer_steps: f64) -> Result<f64> {
    let steps = start.zip(end).map(|(start, end)| step_count(start, end, outer_steps)).transpose()?;
    Ok(steps.flatten().unwrap_or(1) as f64 * outer_steps)
}

/// The type that holds a value of type `ty` for each step.
pub fn stacked(ty: Type, steps: Option<u32>) -> Result<Type> {
    let kind = match ty.kind {
        Kind::Scalar => Kind::Vector,
        Kind::Boolean => Kind::BooleanVector,
        Kind::Vector => Kind::Matrix,
        Kind::Series => Kind::Frame,
        _ => return Err(Error::unfit("a collected value", "a scalar, a boolean, a vector or a series", ty)),
    };
    Ok(Type { kind, sizes: [steps, ty.sizes[0].filter(|&length| length > 0)], ..ty })
}

impl Node<'_> {
    /// The start and the end of a loop's node, where they are constant.
    pub(super) fn loop_bounds(self) -> [Option<f64>; 2] {
        [0, 1].map(|position| self.operand(position).as_argument().constant)
    }
}

impl Program {
    pub(crate) fn has_loops(&self) -> bool {
        self.graph().has_loops()
    }

    /// The operations in the bodies of its loops, each counted once.
    pub(crate) fn operations_in_loops(&self) -> usize {
        let of_body = |node: Node| match node.role() {
            Role::Loop(Loop { body, .. }) => {
                body.nodes().filter_map(Node::callee).count() + body.operations_in_loops()
            }
            _ => 0,
        };
        if self.has_loops() { self.nodes().map(of_body).sum() } else { 0 }
    }
}
