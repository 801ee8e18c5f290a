//! How an operation ends when it has no result.

/// Why a value is invalid. It flows downstream with the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// The caller supplied an invalid value.
    Given = 1,
    /// An operand is outside the operation's domain.
    Domain,
    /// A part of the result is undefined or overflows.
    NotFinite,
    /// Sizes that were open when the program was built do not match.
    SizeMismatch,
    /// A count, index, width, lag or order is not a 32-bit integer.
    NotWhole,
    /// A matrix is singular.
    Singular,
    /// An iteration reached its bound.
    NoConvergence,
    /// Probabilities, or a row of a stochastic matrix, have a negative entry or do not sum to 1.
    NotDistribution,
    /// The condition of one of the program's gates is false.
    Gate,
}

impl Reason {
    const ALL: [Self; 9] = [
        Self::Given,
        Self::Domain,
        Self::NotFinite,
        Self::SizeMismatch,
        Self::NotWhole,
        Self::Singular,
        Self::NoConvergence,
        Self::NotDistribution,
        Self::Gate,
    ];

    /// The reason that an invalid [`Slot`](crate::Slot) holds in `boolean_value`.
    pub fn from_code(code: i32) -> Option<Self> {
        Self::ALL.into_iter().find(|&reason| reason as i32 == code)
    }
}

impl core::fmt::Display for Reason {
    fn fmt(&self, formatter: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        formatter.write_str(match self {
            Self::Given => "an input was given as invalid",
            Self::Domain => "an operand is outside the operation's domain",
            Self::NotFinite => "the result is undefined or overflows",
            Self::SizeMismatch => "the operands' sizes do not match",
            Self::NotWhole => "a count, index, width, lag or order is not a 32-bit integer",
            Self::Gate => "a gate is not passed",
            Self::Singular => "the matrix is singular",
            Self::NoConvergence => "the iteration did not converge",
            Self::NotDistribution => {
                "probabilities must sum to 1 within 1e-10, and none may be negative; rounded ones, such as \
                 float32, miss that, so divide them by their sum (probability.normalize), row by row in a \
                 stochastic matrix"
            }
        })
    }
}

/// Why a body stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The data has no result.
    Invalid(Reason),
    /// The result needs this many elements, or more scratch. A worker plans again.
    Outgrown(usize),
    /// The dispatcher got an unknown operation or the wrong number of operands.
    BadCall,
    /// A body took more scratch than it declared: a bug of ours, never the data's fault.
    Fault,
}

impl Stop {
    const OUTGROWN: i32 = -1;
    const BAD_CALL: i32 = -2;
    const FAULT: i32 = -3;

    /// The status code of a slot: positive for bad data, negative for a bad call.
    pub(crate) fn code(self) -> i32 {
        match self {
            Self::Invalid(reason) => reason as i32,
            Self::Outgrown(_) => Self::OUTGROWN,
            Self::BadCall => Self::BAD_CALL,
            Self::Fault => Self::FAULT,
        }
    }

    /// What stopped the operation that wrote `slot`, if anything did.
    pub fn of(slot: &crate::Slot) -> Option<Self> {
        (slot.valid == 0).then(|| match slot.boolean_value {
            Self::OUTGROWN => Self::Outgrown(slot.scalar_value as usize),
            Self::BAD_CALL => Self::BadCall,
            Self::FAULT => Self::Fault,
            code => Self::Invalid(Reason::from_code(code).unwrap_or(Reason::Given)),
        })
    }
}

impl From<Reason> for Stop {
    fn from(reason: Reason) -> Self {
        Self::Invalid(reason)
    }
}

/// What a body returns.
pub type Outcome<T> = Result<T, Stop>;

/// Makes the result invalid unless the operands meet `condition`.
#[inline(always)]
pub fn require(condition: bool) -> Outcome<()> {
    if condition { Ok(()) } else { Err(Reason::Domain.into()) }
}
