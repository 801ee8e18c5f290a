//! Replaying a program, one operation at a time, to find where a result became invalid.

use foldhash::HashMap;
use mathblocks_ops::runtime::{MAX_ELEMENT_OPERANDS, TOTAL_TOLERANCE};

use super::{CpuWorker, Run};
use crate::batch::Feed;
use crate::plan::{Schedule, Step, Work};
use crate::program::Role;
use crate::program::diagnosis::number_text;
use crate::{Culprit, Diagnosis, Kind, Operation, Program, Reason, Result, Value};

/// Why a result is invalid.
#[derive(Clone)]
pub(super) enum Cause {
    /// The operand at this position is.
    Operand(usize),
    Own(Box<Diagnosis>),
}

impl CpuWorker {
    /// Says where an output becomes invalid for these inputs, or `None` if it is valid. Every worker
    /// gives the same bits, so this also explains a result from a GPU, a batch or a population.
    ///
    /// It runs what the output needs, without fusion, and follows the invalid value back to where it arose.
    ///
    /// ```
    /// use mathblocks::{CpuWorker, Program, Value};
    ///
    /// let program = Program::from_text("input x: vector \n output y = mean(sqrt(x))")?;
    /// let inputs = [("x", Value::vector(vec![4.0, -1.0])?)];
    /// let found = CpuWorker::new()?.diagnose(&program, &inputs, "y")?.unwrap();
    /// assert_eq!((found.line, found.element), (Some(2), Some(1)));
    /// assert_eq!(found.operands[0].1.as_scalar(), Some(-1.0));
    /// # Ok::<(), mathblocks::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`run`](Self::run), or if the program has no such output.
    pub fn diagnose(
        &self,
        program: &Program,
        inputs: &[(&str, Value)],
        output: &str,
    ) -> Result<Option<Diagnosis>> {
        let (_, node) = program.find_output(output)?;
        self.diagnose_node(program, &program.bind(inputs, &[])?, node.index())
    }

    /// As [`diagnose`](Self::diagnose), for any node, and a fit value of each input in order.
    pub(crate) fn diagnose_node(
        &self,
        program: &Program,
        inputs: &[&Value],
        node: usize,
    ) -> Result<Option<Diagnosis>> {
        super::check_arithmetic()?;
        for (name, condition) in program.gates() {
            let alone = program.with_outputs(&[condition.index()]);
            match self.run_bound(&alone, inputs, self.memory_limit)?[0].as_boolean() {
                Some(true) => {}
                Some(false) => {
                    let place = at_node(program, condition.index(), Reason::Gate);
                    return Ok(Some(Diagnosis { culprit: Culprit::Gate(name.into()), ..place }));
                }
                None => return self.diagnose_node(&alone, inputs, condition.index()),
            }
        }
        let program = &program.with_outputs(&[node]);
        let schedule = Schedule::unfused(program);
        let mut run = Run::new(program, &schedule, inputs);
        // For each invalid result, the position of its diagnosis. A select may yet pass it over.
        let mut causes = HashMap::default();
        let mut diagnoses = Vec::new();
        // The operands of each loop, as nodes and as values.
        let mut loops = HashMap::default();
        let given_invalid =
            |run: &Run, node: usize| Some(at_node(program, node, run.operand(node).invalid_reason()?));
        for step in &schedule.steps {
            let node = program.node(step.node);
            let operands = Vec::from_iter(step.operands.iter().map(|&node| run.operand(node).clone()));
            let budget = self.memory_limit.saturating_sub(run.bytes);
            let value = match node.role() {
                Role::Loop(_) => {
                    loops.insert(step.node, (&step.operands, operands.clone()));
                    Value::boolean(true)
                }
                Role::LoopResult(_) => {
                    self.run_bound(&program.with_outputs(&[step.node]), inputs, budget)?.remove(0)
                }
                _ => run.execute(self, step, budget)?,
            };
            if let Some(reason) = value.invalid_reason() {
                let (nodes, values) = if step.work == Work::Loop {
                    loops[&step.operands[0]].clone()
                } else {
                    (&step.operands, operands)
                };
                let cause = match (node.role(), invalid_operand(step, &values)) {
                    (Role::LoopResult(result), _) => {
                        self.diagnose_loop(program, node.operand(0), &values, result, reason)?
                    }
                    (_, Some(position)) => Cause::Operand(position),
                    _ => {
                        let mut found = at_node(program, step.node, reason);
                        self.narrow(&mut found, step, values.clone(), budget)?;
                        Cause::Own(found.into())
                    }
                };
                let inherited = if let Cause::Operand(position) = cause {
                    causes.get(&nodes[position]).copied()
                } else {
                    None
                };
                causes.insert(step.node, inherited.unwrap_or(diagnoses.len()));
                match cause {
                    Cause::Operand(_) if inherited.is_some() => {}
                    Cause::Operand(position) => {
                        diagnoses.push(at_node(
                            program,
                            nodes[position],
                            values[position].invalid_reason().unwrap_or(reason),
                        ));
                    }
                    Cause::Own(found) => diagnoses.push(*found),
                }
            }
            run.finish(step, value);
        }
        let output = schedule.outputs[0];
        Ok(causes
            .get(&output)
            .map(|&cause| diagnoses.swap_remove(cause))
            .or_else(|| given_invalid(&run, output)))
    }

    /// Adds the place within the operands at which `step` fails, their values there, and the rule.
    fn narrow(&self, found: &mut Diagnosis, step: &Step, operands: Vec<Value>, budget: usize) -> Result<()> {
        match &step.work {
            &Work::Operation(operation) => narrow_operation(found, operation, operands),
            Work::Panel(panel) => self.narrow_panel(found, panel, operands, budget),
            Work::Chain(_) | Work::Custom(_) | Work::Loop => {
                found.operands = (1..).map(|k| format!("operand {k}")).zip(operands).collect();
                Ok(())
            }
        }
    }
}

/// The position of the invalid operand that has made a step's result invalid, if one has.
fn invalid_operand(step: &Step, operands: &[Value]) -> Option<usize> {
    let is_select = matches!(step.work, Work::Operation(operation) if operation.last_name() == "if");
    match operands[0].as_boolean().filter(|_| is_select) {
        Some(condition) => Some(if condition { 1 } else { 2 }),
        None => operands.iter().position(|operand| !operand.is_valid()),
    }
}

/// What the program alone says about a node whose value is invalid.
pub(super) fn at_node(program: &Program, index: usize, reason: Reason) -> Diagnosis {
    let node = program.node(index);
    let culprit = match node.operation_id() {
        Some(id) => Culprit::Operation(id.into()),
        None if node.is_input() => Culprit::Input,
        None if node.constant().is_some() => Culprit::Constant,
        None => Culprit::Loop,
    };
    Diagnosis {
        node: index,
        name: node.name().map(Into::into),
        line: node.line(),
        call_line: node.call_line(),
        loop_indices: Vec::new(),
        culprit,
        reason,
        element: None,
        row: None,
        column: None,
        operands: Vec::new(),
        rule: None,
    }
}

pub(super) fn named(operation: Operation, operands: Vec<Value>) -> Vec<(String, Value)> {
    operation.0.operands.iter().map(|parameter| parameter.name.into()).zip(operands).collect()
}

pub(super) fn narrow_operation(
    found: &mut Diagnosis,
    operation: Operation,
    mut operands: Vec<Value>,
) -> Result<()> {
    if found.reason == Reason::SizeMismatch {
        found.rule = Some(format!("they do not fit {operation}"));
        found.operands = named(operation, operands);
        return Ok(());
    }
    if let Some(position) = first_invalid_element(operation, &operands) {
        match operands.iter().find_map(|operand| operand.ty().sizes[1]) {
            Some(columns) => {
                found.row = Some(position / columns as usize);
                found.column = Some(position % columns as usize);
            }
            None => found.element = Some(position),
        }
        operands = operands.iter().map(|operand| element_of(operand, position)).collect::<Result<_>>()?;
    }
    found.operands = named(operation, operands);
    let rule = operation.0.invalid;
    let advice = rule.contains("distribution").then(|| distribution_advice(operation, &found.operands));
    found.rule = (!rule.is_empty()).then(|| format!("{rule}{}", advice.unwrap_or_default()));
    Ok(())
}

/// Element `position` of an array, or a lone value, as a chain's register holds it.
pub(super) fn word_at(value: &Value, position: usize) -> f64 {
    let mut word = [0.0];
    Feed::of(value).copy_to(position, &mut word);
    word[0]
}

/// Where an element-wise operation on arrays of one shape first has no result.
fn first_invalid_element(operation: Operation, operands: &[Value]) -> Option<usize> {
    let function = operation.element_function()?;
    (0..operands.iter().map(Value::count).max()?).find(|&position| {
        let mut words = [0.0; MAX_ELEMENT_OPERANDS];
        words.iter_mut().zip(operands).for_each(|(word, operand)| *word = word_at(operand, position));
        !(function.step)(words).is_finite()
    })
}

/// Element `position` of an array. A lone value stays as it is.
pub(super) fn element_of(value: &Value, position: usize) -> Result<Value> {
    match (value.kind(), value.as_complexes()) {
        (Kind::Vector | Kind::Matrix, _) => Value::scalar(word_at(value, position))?,
        (Kind::BooleanVector, _) => Value::boolean(word_at(value, position) != 0.0),
        (_, Some(all)) => Value::complex(all[position].re, all[position].im)?,
        _ => value.clone(),
    }
    .with_unit(value.unit())
}

/// What a distribution is, and the cure for one whose sum is off, as it is after rounding to 32 bits.
fn distribution_advice(operation: Operation, operands: &[(String, Value)]) -> String {
    let by_rows = operation.0.invalid.contains("a row of");
    let cure = operands.iter().find_map(|(name, value)| {
        let numbers = value.as_reals()?;
        let columns = value.ty().sizes[1].filter(|_| by_rows);
        let totals = numbers.chunks(columns.map_or(numbers.len().max(1), |columns| columns as usize));
        let mut totals = totals.map(|part| part.iter().sum::<f64>()).enumerate();
        let (row, total) = totals.find(|(_, total)| (total - 1.0).abs() > TOTAL_TOLERANCE)?;
        let subject = if columns.is_some() { format!("row {row} of {name}") } else { name.clone() };
        let is_curable = total > 0.0 && total.is_finite() && numbers.iter().all(|&number| number >= 0.0);
        is_curable.then(|| format!(", but {subject} sums to {}: divide it by its sum", number_text(total)))
    });
    let definition =
        format!("a distribution has no negative element and sums to 1 within {TOTAL_TOLERANCE:e}");
    format!("; {definition}{}", cure.unwrap_or_default())
}
