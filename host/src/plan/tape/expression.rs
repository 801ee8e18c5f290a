//! One candidate's calls, and their derivatives.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::{Call, Fragment, Source};
use crate::Operation;
use crate::formula::derivative::rule::{self, Dependence};

/// The operations that lowering looks for or adds.
pub(super) struct Known {
    power: Operation,
    square: Operation,
    pub multiply: Operation,
    pub is_missing: Operation,
    pub choice: Operation,
    divide_or: Operation,
    logarithm_or: Operation,
}

pub(super) static KNOWN: LazyLock<Known> = LazyLock::new(|| {
    let find = |id| Operation::lookup(id).expect("a released operation");
    Known {
        power: find("scalar.power@1"),
        square: find("scalar.square@1"),
        multiply: find("scalar.multiply@1"),
        is_missing: find("scalar.is-missing@1"),
        choice: find("scalar.if@1"),
        divide_or: find("scalar.divide-or@1"),
        logarithm_or: find("scalar.logarithm-or@1"),
    }
});

/// Whether a literal at this operand of a function is part of its form, and so is never fitted: a whole exponent, or
/// the threshold or the fallback of a protected operation.
pub fn stays_fixed(function: Operation, position: usize, literal: f64) -> bool {
    let known = &*KNOWN;
    let is_protected = function == known.divide_or || function == known.logarithm_or;
    function == known.power && position == 1 && literal.fract() == 0.0
        || is_protected && position + 2 >= function.arity()
}

/// The derivatives of one value, each with the position of its literal.
pub type Tangents = SmallVec<[(usize, Source); 4]>;

/// Calls in the order in which they run. It is cleared and used again for each candidate.
#[derive(Default)]
pub struct Expression {
    pub(super) calls: Vec<Call>,
    pub literals: Vec<f64>,
}

impl Expression {
    pub fn clear(&mut self) {
        self.calls.clear();
        self.literals.clear();
    }

    pub fn literal(&mut self, value: f64) -> Source {
        self.literals.push(value);
        Source::Literal(self.literals.len() - 1)
    }

    pub(super) fn push(&mut self, call: Call) -> Source {
        self.calls.push(call);
        Source::Call(self.calls.len() - 1)
    }

    /// Adds a fragment's calls on these operands, and gives its result.
    #[inline(always)]
    pub fn append(&mut self, fragment: &Fragment, operands: &[Source]) -> Source {
        let first = self.calls.len();
        let moved = |source| match source {
            Source::Call(position) => Source::Call(first + position),
            Source::Operand(position) => operands[position],
            _ => source,
        };
        for call in &fragment.calls {
            let [a, b, c, d] = call.operands;
            let mut call = Call { operands: [moved(a), moved(b), moved(c), moved(d)], ..*call };
            // Text reads `x ^ 2` as a square too, which has the same bits and is far quicker.
            if call.operation == KNOWN.power && self.number(call.operands[1]) == Some(2.0) {
                (call.operation, call.arity) = (KNOWN.square, 1);
            }
            self.calls.push(call);
        }
        for &source in &fragment.required {
            if let Source::Call(position) = moved(source) {
                self.calls[position].is_required = true;
            }
        }
        moved(fragment.result)
    }

    /// The value of a number or a literal.
    pub(super) fn number(&self, source: Source) -> Option<f64> {
        match source {
            Source::Number(bits) => Some(f64::from_bits(bits)),
            Source::Literal(position) => Some(self.literals[position]),
            _ => None,
        }
    }

    /// Which literals may be fitted: all but those that [stay fixed](stays_fixed), and those that reach an operand
    /// without a rule for derivatives.
    fn fitted_literals(&self) -> Vec<bool> {
        let mut is_fitted = vec![true; self.literals.len()];
        let mut lacks_rule = vec![false; self.calls.len()];
        for (index, call) in self.calls.iter().enumerate().rev() {
            // A square keeps the exponent that it was made from.
            let written = if call.operation == KNOWN.square { &call.operands[..2] } else { call.operands() };
            for (position, &operand) in written.iter().enumerate() {
                let is_barred = position >= call.operands().len()
                    || match call.operation.dependence(position) {
                        Dependence::Flat => false,
                        Dependence::ByRule => lacks_rule[index],
                        Dependence::Unknown => true,
                    };
                match operand {
                    Source::Call(earlier) => lacks_rule[earlier] |= is_barred,
                    Source::Literal(k) => {
                        let is_fixed = stays_fixed(call.operation, position, self.literals[k]);
                        is_fitted[k] &= !is_barred && !is_fixed;
                    }
                    _ => {}
                }
            }
        }
        is_fitted
    }

    /// Writes these calls to `into`, each followed by its derivatives, and gives `value` and its derivatives there.
    /// The rules are those of `derivative`, and so are the bits.
    pub(super) fn differentiate(&self, value: Source, into: &mut Self) -> (Source, Tangents) {
        into.clear();
        into.literals.extend(&self.literals);
        let is_fitted = self.fitted_literals();
        let mut results: Vec<(Source, Tangents)> = Vec::with_capacity(self.calls.len());
        let moved = |results: &[(Source, Tangents)], source| match source {
            Source::Call(position) => results[position].clone(),
            Source::Literal(k) if is_fitted[k] => (source, Tangents::from_iter([(k, Source::ONE)])),
            _ => (source, Tangents::new()),
        };
        for call in &self.calls {
            let operands =
                SmallVec::<[_; 4]>::from_iter(call.operands().iter().map(|&source| moved(&results, source)));
            let sources = Call::new(call.operation, operands.iter().map(|&(source, _)| source)).operands;
            let result = into.push(Call { operands: sources, ..*call });
            let mut reaching = SmallVec::<[usize; 8]>::from_iter(
                operands.iter().flat_map(|(_, tangents)| tangents).map(|&(literal, _)| literal),
            );
            reaching.sort_unstable();
            reaching.dedup();
            let first_step = into.calls.len();
            let tangent = |literal: usize| {
                let given = SmallVec::<[_; 4]>::from_iter(operands.iter().map(|(_, tangents)| {
                    tangents.iter().find(|&&(other, _)| other == literal).map(|&(_, tangent)| tangent)
                }));
                Some((literal, into.apply_rule(call.operation, &sources, result, &given, first_step)?))
            };
            results.push((result, reaching.into_iter().filter_map(tangent).collect()));
        }
        moved(&results, value)
    }

    /// The tangent of a call's result, unless it has none. The calls from `first_step` on belong to its other
    /// tangents, with which this one shares the slope.
    fn apply_rule(
        &mut self,
        operation: Operation,
        operands: &[Source],
        result: Source,
        tangents: &[Option<Source>],
        first_step: usize,
    ) -> Option<Source> {
        let varies = |k: usize| tangents[k].is_some() && operation.dependence(k) == Dependence::ByRule;
        let rule = operation.rule((0..tangents.len()).map(|k| usize::from(varies(k)) << k).sum())?;
        let mut steps = SmallVec::<[Source; 16]>::new();
        let source = |steps: &[Source], source| match source {
            rule::Source::Operand(k) => operands[k],
            rule::Source::Tangent(k) => tangents[k].expect("the rule was chosen for these"),
            rule::Source::Result => result,
            rule::Source::Number(number) => Source::number(number),
            rule::Source::Step(k) => steps[k],
            rule::Source::Lost => unreachable!("only windows lose cells"),
        };
        for step in &rule.steps {
            let call =
                Call::new(step.operation, step.operands.iter().map(|&operand| source(&steps, operand)));
            let is_same =
                |other: &Call| other.operation == call.operation && other.operands() == call.operands();
            let earlier = self.calls[first_step..].iter().position(is_same);
            steps.push(match (earlier, call.operands()) {
                (Some(position), _) => Source::Call(first_step + position),
                (_, &[Source::ONE, factor] | &[factor, Source::ONE]) if call.operation == KNOWN.multiply => {
                    factor
                }
                _ => self.push(call),
            });
        }
        Some(source(&steps, rule.tangent))
    }
}
