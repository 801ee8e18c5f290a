//! Units of measure.

use std::fmt;

use num_rational::Ratio;
use num_traits::{CheckedAdd, CheckedMul, Zero};

use crate::{Error, ErrorKind, Result};

/// Rational exponents over four base dimensions, whose meaning is the user's to choose.
///
/// ```
/// use mathblocks::Unit;
///
/// let speed = Unit::from_exponents([(1, 1), (-1, 1), (0, 1), (0, 1)])?;
/// assert_eq!(speed.pow(1, 2)?.to_string(), "<1/2, -1/2, 0, 0>");
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unit([(i32, i32); 4]);

fn ratio(numerator: i32, denominator: i32) -> Result<Ratio<i64>> {
    if denominator == 0 {
        return Err(Error::malformed("a unit's exponent has the denominator 0"));
    }
    Ok(Ratio::new(numerator.into(), denominator.into()))
}

impl Unit {
    /// No unit.
    pub const DIMENSIONLESS: Self = Self([(0, 1); 4]);

    /// The unit with these exponents, each a numerator and a denominator.
    ///
    /// # Errors
    /// If a denominator is 0.
    pub fn from_exponents(exponents: [(i32, i32); 4]) -> Result<Self> {
        Self::build(|k| ratio(exponents[k].0, exponents[k].1).map(Some))
    }

    /// The exponents in lowest terms, with positive denominators.
    pub fn exponents(self) -> [(i32, i32); 4] {
        self.0
    }

    /// The unit of a product.
    ///
    /// # Errors
    /// If an exponent's numerator or denominator outgrows 32 bits.
    pub fn times(self, other: Self) -> Result<Self> {
        Self::build(|k| Ok(self.exponent(k).checked_add(&other.exponent(k))))
    }

    /// This unit to a rational power.
    ///
    /// # Errors
    /// If the denominator is 0, or an exponent outgrows 32 bits.
    pub fn pow(self, numerator: i32, denominator: i32) -> Result<Self> {
        let power = ratio(numerator, denominator)?;
        Self::build(|k| Ok(self.exponent(k).checked_mul(&power)))
    }

    fn exponent(self, dimension: usize) -> Ratio<i64> {
        Ratio::new_raw(self.0[dimension].0.into(), self.0[dimension].1.into())
    }

    fn build(exponent: impl Fn(usize) -> Result<Option<Ratio<i64>>>) -> Result<Self> {
        let narrow = |r: Ratio<i64>| Some(((*r.numer()).try_into().ok()?, (*r.denom()).try_into().ok()?));
        let mut unit = Self::DIMENSIONLESS;
        for (k, place) in unit.0.iter_mut().enumerate() {
            match exponent(k)? {
                Some(exponent) if exponent.is_zero() => {}
                exponent => {
                    let too_large =
                        || ErrorKind::TooLarge("a unit's exponent does not fit in 32 bits".into());
                    *place = exponent.and_then(narrow).ok_or_else(too_large)?;
                }
            }
        }
        Ok(unit)
    }

    /// The exponents as files hold them, such as `"-1/2"`.
    pub(crate) fn to_texts(self) -> [String; 4] {
        std::array::from_fn(|k| self.exponent(k).to_string())
    }

    pub(crate) fn from_texts(texts: &[String]) -> Result<Self> {
        let exponents = texts.iter().map(|text| {
            parse_fraction(text).ok_or_else(|| {
                Error::malformed(format!(
                    "the unit exponent {text:?} is not a 32-bit integer or a fraction of two"
                ))
            })
        });
        let exponents = exponents.collect::<Result<Vec<_>>>()?;
        let wrong_count = |_| Error::malformed(format!("a unit has 4 exponents, not {}", texts.len()));
        Self::from_exponents(exponents.try_into().map_err(wrong_count)?)
    }
}

/// `3` or `-1/2`.
pub(crate) fn parse_fraction(text: &str) -> Option<(i32, i32)> {
    let (numerator, denominator) = text.split_once('/').unwrap_or((text, "1"));
    Some((numerator.trim().parse().ok()?, denominator.trim().parse().ok()?))
}

impl Default for Unit {
    fn default() -> Self {
        Self::DIMENSIONLESS
    }
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.to_texts().join(", "))
    }
}
