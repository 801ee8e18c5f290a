//! Finding the line at which a panel became invalid.

use mathblocks_ops::runtime::panel::{LineBuffers, Mode, Part};

use super::CpuWorker;
use super::diagnose::{element_of, named, narrow_operation, word_at};
use crate::plan::Panel;
use crate::{Diagnosis, Reason, Result, Type, Value};

impl CpuWorker {
    pub(super) fn narrow_panel(
        &self,
        found: &mut Diagnosis,
        panel: &Panel,
        operands: Vec<Value>,
        budget: usize,
    ) -> Result<()> {
        let Panel { operation, pattern, .. } = *panel;
        let sketches: Vec<_> = operands.iter().map(Value::sketch).collect();
        found.operands = named(operation, operands.clone());
        if pattern.mode() != Mode::Plain {
            return narrow_with_holes(found, panel, operands);
        }
        let Ok(plan) = panel.plan(&sketches, LineBuffers::DEVICE) else {
            found.rule = Some("the operands differ in their number of lines".into());
            return Ok(());
        };
        let sizes =
            if pattern.result().is_line() { pattern.turned(plan.result.sizes) } else { plan.result.sizes };
        for line in 0..sizes[0].get().unwrap_or(0) {
            let cut = |(k, operand)| line_of(operand, pattern.operand(k), pattern.by_columns(), line);
            let operands = operands.iter().enumerate().map(cut).collect::<Result<Vec<_>>>()?;
            let result =
                self.apply(operation, &Type::new(operation.0.result.kind), operands.iter(), budget)?;
            if let Some(reason) = result.invalid_reason() {
                found.reason = reason;
                narrow_operation(found, operation, operands)?;
                [found.row, found.column] = pattern.turned([Some(line), found.element.take()]);
                return Ok(());
            }
        }
        found.rule = Some("the lines' results are empty or differ in length".into());
        Ok(())
    }
}

/// Such a panel is invalid only for its sizes, for an operand that all lines share, or as a single value.
fn narrow_with_holes(found: &mut Diagnosis, panel: &Panel, mut operands: Vec<Value>) -> Result<()> {
    let Panel { operation, pattern } = *panel;
    if found.reason == Reason::SizeMismatch {
        found.rule = Some("the operands differ in their number of lines or of cells".into());
        return Ok(());
    }
    if pattern.packs() {
        let series = Vec::from_iter(pattern.series().map(|k| operands[k].clone()));
        let is_present = |&place: &usize| series.iter().all(|cells| !word_at(cells, place).is_nan());
        let places = Vec::from_iter((0..series[0].count()).filter(is_present));
        if places.is_empty() {
            found.rule = Some("there is no place where every series is present".into());
            return Ok(());
        }
        for (k, cells) in pattern.series().zip(&series) {
            let present = places.iter().map(|&place| word_at(cells, place));
            operands[k] = Value::vector(present.collect())?.with_unit(cells.unit())?;
        }
    }
    narrow_operation(found, operation, operands)
}

/// What a panel's operation sees of an operand for one line.
fn line_of(operand: &Value, part: Part, by_columns: bool, line: usize) -> Result<Value> {
    if !part.is_line() {
        return if part == Part::Shared { Ok(operand.clone()) } else { element_of(operand, line) };
    }
    let [rows, columns] = operand.ty().sizes.map(|size| size.unwrap_or(0) as usize);
    let (first, stride, length) =
        if by_columns { (line, columns, rows) } else { (line * columns, 1, columns) };
    let positions = (0..length).map(|k| first + k * stride);
    let numbers = positions.clone().map(|position| word_at(operand, position));
    match operand.as_complexes() {
        Some(all) => Value::complex_vector(positions.map(|position| all[position]).collect()),
        None if part == Part::Flags => {
            return Value::boolean_vector(Vec::from_iter(numbers.map(|number| number != 0.0)));
        }
        None => Value::vector(numbers.collect()),
    }?
    .with_unit(operand.unit())
}
