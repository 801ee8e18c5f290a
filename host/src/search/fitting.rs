//! Fitting the literals of a candidate that is no tape, such as one with a window.

use std::ops::Range;

use super::context::Shared;
use super::data::output_of;
use super::prepare::{Parsed, Place};
use super::tokens::write_number;
use crate::catalog::Callee;
use crate::fit::Fit;
use crate::formula::FILL;
use crate::formula::derivative::rule::Dependence;
use crate::plan::tape::stays_fixed;
use crate::{Error, Program, Result};

/// A text with other numbers at some places, which come in order.
pub fn with_numbers(text: &str, numbers: impl Iterator<Item = (Range<usize>, f64)>) -> String {
    let mut changed = String::new();
    let mut copied = 0;
    for (bytes, number) in numbers {
        changed += &text[copied..bytes.start];
        write_number(&mut changed, number, &text[bytes.end..]);
        copied = bytes.end;
    }
    changed + &text[copied..]
}

/// Whether each node could be a parameter of a program's output: the output changes with it, by rules for derivatives
/// alone, and it is nowhere part of a formula's form.
fn movable_nodes(program: &Program) -> Vec<bool> {
    let mut matters = vec![false; program.nodes().len()];
    let mut is_barred = matters.clone();
    matters[output_of(program)] = true;
    for node in program.nodes().rev() {
        for (position, operand) in node.operands().map(|id| program.node(id.index())).enumerate() {
            let operation = match node.callee() {
                Some(Callee::BuiltIn { operation, .. }) if position < operation.arity() => Some(operation),
                _ => None,
            };
            match operation.map_or(Dependence::Unknown, |operation| operation.dependence(position)) {
                Dependence::Flat => {}
                Dependence::ByRule => {
                    matters[operand.index()] |= matters[node.index()];
                    is_barred[operand.index()] |= is_barred[node.index()];
                }
                Dependence::Unknown => is_barred[operand.index()] = true,
            }
            let scalar = if operand.operation() == Some(*FILL) { operand.operand(1) } else { operand };
            let number = scalar.constant().and_then(|value| value.as_scalar());
            is_barred[scalar.index()] |= operation
                .zip(number)
                .is_some_and(|(operation, number)| stays_fixed(operation.rule_owner(), position, number));
        }
    }
    matters.into_iter().zip(is_barred).map(|(matters, is_barred)| matters && !is_barred).collect()
}

impl Parsed {
    /// Fits the literals, and gives each that was fitted with its place. The program then has them.
    pub fn fit(&mut self, context: &Shared, steps: u32) -> Result<Vec<(Place, f64)>> {
        if self.literals.is_empty() {
            return Ok(Vec::new());
        }
        let loss = context.loss_of(&self.program)?;
        let no_residual = || Error::malformed("the loss has no residual for such a candidate");
        let residual = loss.residual.as_ref().ok_or_else(no_residual)?.of(&self.program)?;
        let is_movable = movable_nodes(&residual);
        self.literals.retain(|(literal, _)| is_movable[literal.node]);
        if self.literals.is_empty() {
            return Ok(Vec::new());
        }
        let nodes = Vec::from_iter(self.literals.iter().map(|(literal, _)| literal.node));
        let model = residual.with_parameters(&nodes, "residual");
        let inputs = context.data.inputs_of(&residual);
        let fit = inputs.into_iter().fold(Fit::new(&model), |fit, (name, value)| fit.input(name, value));
        let fitted = fit.steps(steps).run(&context.data.worker)?;

        let values = || self.literals.iter().zip(fitted.parameters.iter().map(|estimate| estimate.value));
        // The loss is that of the text which the caller will see.
        let text =
            with_numbers(&self.text, values().map(|((literal, _), value)| (literal.bytes.clone(), value)));
        self.program = Program::from_expression(&text, &context.options)?;
        Ok(values().map(|((_, place), value)| (place.clone(), value)).collect())
    }
}
