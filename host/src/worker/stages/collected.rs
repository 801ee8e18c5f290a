//! The values that a loop collects for one sample.

use crate::{Kind, Reason, Result, Type, Value};

#[derive(Default)]
pub struct Collected {
    numbers: Vec<f64>,
    steps: usize,
    failure: Option<Reason>,
}

impl Collected {
    /// Adds one step's value, and tells how many bytes that takes.
    pub fn push(&mut self, value: &Value) -> usize {
        let word = [value.word()];
        let numbers = value.as_cells().unwrap_or(&word);
        let is_ragged = self.numbers.len() != self.steps * numbers.len();
        self.failure = self.failure.or(value.invalid_reason()).or(is_ragged.then_some(Reason::SizeMismatch));
        if self.failure.is_some() {
            return 0;
        }
        self.numbers.extend_from_slice(numbers);
        self.steps += 1;
        8 * numbers.len()
    }

    /// All steps' values as one, of this type.
    pub fn finish(self, ty: &Type) -> Result<Value> {
        let Self { numbers, steps, failure } = self;
        let is_empty_matrix = ty.kind.rank() == 2 && numbers.is_empty();
        if let Some(reason) = failure.or(is_empty_matrix.then_some(Reason::Domain)) {
            return Ok(Value::invalid_like(ty, reason));
        }
        match ty.kind {
            Kind::BooleanVector => {
                Value::boolean_vector(Vec::from_iter(numbers.iter().map(|&word| word != 0.0)))
            }
            Kind::Vector => Value::vector(numbers),
            kind => Value::numbers(kind, &[steps, numbers.len() / steps], numbers),
        }?
        .with_unit(ty.unit)
    }
}
