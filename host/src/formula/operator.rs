//! The operators, and how tightly they bind.

/// From the loosest to the tightest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    Atom,
}

#[derive(Clone, Copy, Debug)]
pub struct Operator {
    pub symbol: &'static str,
    /// The short name that it stands for.
    pub function: &'static str,
    pub level: Level,
}

const fn operator(symbol: &'static str, function: &'static str, level: Level) -> Operator {
    Operator { symbol, function, level }
}

pub const NEGATE: Operator = operator("-", "negate", Level::Sign);
pub const NOT: Operator = operator("not", "not", Level::Not);

/// Of several spellings, the first is printed.
pub const INFIX: &[Operator] = &[
    operator("+", "add", Level::Sum),
    operator("-", "subtract", Level::Sum),
    operator("^", "pow", Level::Power),
    operator("**", "pow", Level::Power),
    operator("*", "multiply", Level::Product),
    operator("/", "divide", Level::Product),
    operator("@", "matmul", Level::Product),
    operator("<=", "less-or-equal", Level::Comparison),
    operator(">=", "greater-or-equal", Level::Comparison),
    operator("<", "less-than", Level::Comparison),
    operator(">", "greater-than", Level::Comparison),
    operator("==", "equal", Level::Comparison),
    operator("!=", "not-equal", Level::Comparison),
    operator("and", "and", Level::And),
    operator("&&", "and", Level::And),
    operator("&", "and", Level::And),
    operator("or", "or", Level::Or),
    operator("||", "or", Level::Or),
    operator("|", "or", Level::Or),
];

impl Operator {
    pub fn is_prefix(self) -> bool {
        matches!(self.level, Level::Not | Level::Sign)
    }

    /// Whether a run of such operators nests, where others are applied as they come.
    pub fn nests(self) -> bool {
        self.is_prefix() || self.level == Level::Power
    }
}
