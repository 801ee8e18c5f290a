//! Checking operands against a signature, and finding the result's type.

use mathblocks_ops::runtime::{MAX_OPERANDS, Parameter, Sketch};

use super::signature::{Dimension, Exponent, MAX_LETTERS, OperandRule, UnitRule, UnitVariable};
use crate::value::types::MAX_SIZE;
use crate::{Error, ErrorKind, Kind, Operation, Reason, Result, Type, Unit};

/// What is known of an operand when a program is built.
#[derive(Clone, Copy, Debug)]
pub struct Argument {
    pub ty: Type,
    /// Its value, if it is a constant scalar.
    pub constant: Option<f64>,
}

impl Argument {
    pub fn types(arguments: &[Self]) -> Vec<Type> {
        arguments.iter().map(|argument| argument.ty).collect()
    }
}

impl Operation {
    /// The type of the result, or why the arguments are unfit.
    pub(crate) fn resolve(self, arguments: &[Argument]) -> Result<Type> {
        if arguments.len() != self.arity() {
            return Err(ErrorKind::Arity { expected: self.arity(), found: arguments.len() }.into());
        }
        let mut bindings = Bindings::default();
        let rules = self.0.operands.iter().zip(&self.signature().operands);
        for (position, ((parameter, rule), argument)) in rules.zip(arguments).enumerate() {
            bindings
                .bind(parameter, rule, &argument.ty)
                .map_err(|expected| Error::unfit_operand(position, parameter.name, expected, argument.ty))?;
        }
        let sizes = self.result_sizes(arguments)?;
        let unit = bindings.unit(&self.signature().result_unit, self.0.result.unit)?;
        Ok(Type { kind: self.0.result.kind, unit, sizes })
    }

    /// The sizes that the operation's plan can tell from the arguments.
    fn result_sizes(self, arguments: &[Argument]) -> Result<[Option<u32>; 2]> {
        let mut sketches = [Sketch::UNKNOWN; MAX_OPERANDS];
        for (sketch, argument) in sketches.iter_mut().zip(arguments) {
            *sketch = Sketch { value: argument.constant, ..argument.ty.sketch() };
        }
        let mut sizes = [None; 2];
        match (self.0.plan)(&sketches[..arguments.len()]) {
            Ok(plan) => {
                // The data decides a bounded count. For a graph that is its edges, which its type leaves out.
                let kind = self.0.result.kind;
                let known = if plan.bounded && kind != Kind::Graph { 0 } else { kind.rank() };
                for (size, planned) in sizes.iter_mut().zip(plan.result.sizes).take(known) {
                    *size = planned.get().filter(|&size| size <= MAX_SIZE).map(|size| size as u32);
                }
            }
            Err(Reason::SizeMismatch) => {
                let expected = format!("sizes that fit {self}");
                return Err(Error::unfit_operands(expected, Argument::types(arguments)));
            }
            // Data without a result is never an error, even if that is known now.
            Err(_) => {}
        }
        Ok(sizes)
    }
}

/// What the letters of a signature stand for, as far as the operands so far have said.
#[derive(Default)]
struct Bindings<'a> {
    units: [Option<&'a Unit>; 2],
    sizes: [Option<u32>; MAX_LETTERS],
}

impl<'a> Bindings<'a> {
    /// Binds the letters of one operand, or says what would have fitted.
    fn bind(&mut self, parameter: &Parameter, rule: &OperandRule, ty: &'a Type) -> Result<(), String> {
        if !parameter.kind.admits(ty.kind) {
            return Err(format!("a {}", parameter.kind));
        }
        if let UnitRule::Variable(variable) = rule.unit {
            self.units[variable as usize].get_or_insert(&ty.unit);
        }
        match self.unit(&rule.unit, parameter.unit).map_err(|error| error.to_string())? {
            unit if unit == ty.unit => {}
            Unit::DIMENSIONLESS => return Err(format!("a {} with no unit", ty.kind)),
            unit => return Err(format!("a {} with the unit {unit}", ty.kind)),
        }
        let shape = || format!("{}[{}]", ty.kind, parameter.sizes.join(", "));
        for (axis, (&dimension, size)) in rule.sizes.iter().zip(ty.sizes).enumerate() {
            let Some(size) = size else { continue };
            match dimension {
                Dimension::Fixed(wanted) if wanted != size => return Err(shape()),
                Dimension::Fixed(_) => {}
                Dimension::Letter(letter) => {
                    let wanted = *self.sizes[letter].get_or_insert(size);
                    if wanted != size {
                        return Err(format!("{} with {} = {wanted}", shape(), parameter.sizes[axis]));
                    }
                }
            }
        }
        Ok(())
    }

    /// Evaluates a rule, which a message would show as `text`.
    #[inline]
    fn unit(&self, rule: &UnitRule, text: &str) -> Result<Unit> {
        match *rule {
            UnitRule::Dimensionless => Ok(Unit::DIMENSIONLESS),
            UnitRule::Variable(variable) => Ok(self.variable(variable)),
            // Most programs have no units, and arithmetic on exponents is slow.
            _ if self.units.iter().flatten().all(|&&unit| unit == Unit::DIMENSIONLESS) => {
                Ok(Unit::DIMENSIONLESS)
            }
            UnitRule::Product(left, right) => self.variable(left).times(self.variable(right)),
            UnitRule::Quotient(left, right) => self.variable(left).times(self.variable(right).pow(-1, 1)?),
            UnitRule::Power(base, exponent) => self.power(self.variable(base), exponent, text),
        }
    }

    fn variable(&self, variable: UnitVariable) -> Unit {
        self.units[variable as usize].copied().unwrap_or_default()
    }

    fn power(&self, base: Unit, exponent: Exponent, text: &str) -> Result<Unit> {
        match exponent {
            _ if base == Unit::DIMENSIONLESS => Ok(base),
            Exponent::Fraction { numerator, denominator } => base.pow(numerator, denominator),
            Exponent::Size { name, letter } => match letter.and_then(|letter| self.sizes[letter]) {
                Some(size) => base.pow(size as i32, 1),
                None => Err(Error::unfit(
                    format_args!("the result's unit {text}"),
                    format_args!("a known size {name} or no unit"),
                    format_args!("an open size and the unit {base}"),
                )),
            },
        }
    }
}
