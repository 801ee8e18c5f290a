//! The rules for sizes and units, parsed once from a declaration's notation.

use mathblocks_ops::runtime::{Declaration, MAX_OPERANDS, Parameter};

use crate::value::unit::parse_fraction;

/// Each operand has at most two sizes.
pub const MAX_LETTERS: usize = 2 * MAX_OPERANDS;

/// What a declaration says about the sizes and the units of its operands and its result.
#[derive(Debug)]
pub struct Signature {
    pub operands: Vec<OperandRule>,
    pub result_sizes: Vec<SizeRule>,
    pub result_unit: UnitRule,
}

#[derive(Debug)]
pub struct OperandRule {
    pub sizes: Vec<Dimension>,
    pub unit: UnitRule,
}

/// One size of an operand. Operands that have an equal dimension must agree in that size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dimension {
    Fixed(u32),
    /// The position of its letter among those of the signature, in alphabetical order.
    Letter(usize),
}

/// One size of a result. Its number comes from the operation's plan; this says how it relates to the operands.
#[derive(Debug, PartialEq)]
pub enum SizeRule {
    /// `n`, or a sum such as `n - w + 1`.
    Sum { base: Dimension, terms: Vec<Term> },
    /// `..=n`, where the data decides.
    AtMost(Dimension),
    /// Any other expression.
    Computed,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub is_subtracted: bool,
    pub amount: Amount,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amount {
    Number(i64),
    /// The value of the operand at this position.
    Operand(usize),
    Size(Dimension),
}

/// The unit of the first operand that is declared with this letter alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitVariable {
    U,
    V,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitRule {
    Dimensionless,
    Variable(UnitVariable),
    Product(UnitVariable, UnitVariable),
    Quotient(UnitVariable, UnitVariable),
    Power(UnitVariable, Exponent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exponent {
    Fraction {
        numerator: i32,
        denominator: i32,
    },
    /// A size by its name. It has no letter if it is a count among the operands, and is then never known.
    Size {
        name: &'static str,
        letter: Option<usize>,
    },
}

impl Signature {
    /// Declarations are part of the build, and a test parses them all, so a rule that cannot be read panics.
    pub fn parse(declaration: &Declaration) -> Self {
        let names = Names::of(declaration.operands);
        let unit = |text| {
            names.unit(text).unwrap_or_else(|| panic!("{}: `{text}` is not a unit rule", declaration.id))
        };
        let operand = |parameter: &Parameter| OperandRule {
            sizes: parameter.sizes.iter().filter_map(|size| names.dimension(size)).collect(),
            unit: unit(parameter.unit),
        };
        let result_size = |text: &&str| names.size(text).unwrap_or(SizeRule::Computed);
        Self {
            operands: declaration.operands.iter().map(operand).collect(),
            result_sizes: declaration.result.sizes.iter().map(result_size).collect(),
            result_unit: unit(declaration.result.unit),
        }
    }
}

/// The names that the rules of one declaration may use.
struct Names<'a> {
    parameters: &'a [Parameter],
    letters: Vec<&'static str>,
}

impl<'a> Names<'a> {
    fn of(parameters: &'a [Parameter]) -> Self {
        let sizes = parameters.iter().flat_map(|parameter| parameter.sizes).copied();
        let mut letters: Vec<_> = sizes.filter(|size| size.parse::<u32>().is_err()).collect();
        letters.sort_unstable();
        letters.dedup();
        Self { parameters, letters }
    }

    fn letter(&self, word: &str) -> Option<usize> {
        self.letters.iter().position(|&letter| letter == word)
    }

    fn dimension(&self, word: &str) -> Option<Dimension> {
        word.parse().ok().map(Dimension::Fixed).or_else(|| self.letter(word).map(Dimension::Letter))
    }

    fn amount(&self, word: &str) -> Option<Amount> {
        let operand = || self.parameters.iter().position(|parameter| parameter.name == word);
        (word.parse().ok().map(Amount::Number))
            .or_else(|| operand().map(Amount::Operand))
            .or_else(|| self.dimension(word).map(Amount::Size))
    }

    fn size(&self, text: &str) -> Option<SizeRule> {
        if let Some(bound) = text.strip_prefix("..=") {
            return self.dimension(bound.trim()).map(SizeRule::AtMost);
        }
        let mut words = text.split_whitespace();
        let base = self.dimension(words.next()?)?;
        let mut terms = Vec::new();
        while let Some(sign) = words.next() {
            let is_subtracted = match sign {
                "+" => false,
                "-" => true,
                _ => return None,
            };
            terms.push(Term { is_subtracted, amount: self.amount(words.next()?)? });
        }
        Some(SizeRule::Sum { base, terms })
    }

    /// Reads nothing, `U`, `U*V`, `U/V`, or a power such as `U^-1`, `U^(1/2)` or `U^n`.
    fn unit(&self, text: &'static str) -> Option<UnitRule> {
        let variable = |word: &str| match word.trim() {
            "U" => Some(UnitVariable::U),
            "V" => Some(UnitVariable::V),
            _ => None,
        };
        if text.is_empty() {
            Some(UnitRule::Dimensionless)
        } else if let Some((base, power)) = text.split_once('^') {
            let exponent = match parse_fraction(&power.replace([' ', '(', ')'], "")) {
                Some((numerator, denominator)) => Exponent::Fraction { numerator, denominator },
                None => {
                    let name = power.trim();
                    self.amount(name)?;
                    Exponent::Size { name, letter: self.letter(name) }
                }
            };
            Some(UnitRule::Power(variable(base)?, exponent))
        } else if let Some((left, right)) = text.split_once('*') {
            Some(UnitRule::Product(variable(left)?, variable(right)?))
        } else if let Some((left, right)) = text.split_once('/') {
            Some(UnitRule::Quotient(variable(left)?, variable(right)?))
        } else {
            variable(text).map(UnitRule::Variable)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::UnitVariable::{U, V};
    use super::*;
    use crate::Operation;

    fn signature(id: &str) -> &'static Signature {
        Operation::find(id).unwrap().signature()
    }

    #[test]
    fn every_declared_size_has_a_rule() {
        for operation in Operation::all() {
            let rules = operation.signature().operands.iter().map(|rule| rule.sizes.len());
            assert!(rules.eq(operation.0.operands.iter().map(|operand| operand.sizes.len())), "{operation}");
        }
    }

    #[test]
    fn sizes_are_sums_bounds_or_computed() {
        let n = Dimension::Letter(0);
        let terms = vec![
            Term { is_subtracted: true, amount: Amount::Operand(1) },
            Term { is_subtracted: false, amount: Amount::Number(1) },
        ];
        assert_eq!(signature("sequence.rolling-mean@1").result_sizes, [SizeRule::Sum { base: n, terms }]);
        assert_eq!(signature("vector.compress@1").result_sizes, [SizeRule::AtMost(n)]);
        assert_eq!(signature("vector.repeat@1").result_sizes, [SizeRule::Computed]);
    }

    #[test]
    fn units_are_products_quotients_or_powers() {
        let half = Exponent::Fraction { numerator: 1, denominator: 2 };
        let order = Exponent::Size { name: "n", letter: Some(0) };
        for (id, unit) in [
            ("scalar.sine@1", UnitRule::Dimensionless),
            ("vector.sum@1", UnitRule::Variable(U)),
            ("vector.dot@1", UnitRule::Product(U, V)),
            ("scalar.divide@1", UnitRule::Quotient(U, V)),
            ("scalar.square-root@1", UnitRule::Power(U, half)),
            ("matrix.determinant@1", UnitRule::Power(U, order)),
        ] {
            assert_eq!(signature(id).result_unit, unit, "{id}");
        }
        for unreadable in ["W", "U*V*U", "U^q", "U+V"] {
            assert_eq!(Names::of(&[]).unit(unreadable), None);
        }
    }
}
