//! The prefixes of an identifier, which apply an operation to other kinds than its own.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use crate::Operation;

/// The prefixes that make a panel of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Each {
    Row,
    Column,
}

impl Each {
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Row => "each-row:",
            Self::Column => "each-column:",
        }
    }

    /// The prefix of `text`, and what follows it.
    pub fn split(text: &str) -> (Option<Self>, &str) {
        let prefixed = |each: Self| Some((Some(each), text.strip_prefix(each.prefix())?));
        prefixed(Self::Row).or_else(|| prefixed(Self::Column)).unwrap_or((None, text))
    }

    /// Which size of a matrix counts its lines.
    pub fn axis(self) -> usize {
        match self {
            Self::Row => 0,
            Self::Column => 1,
        }
    }
}

/// The prefixes that apply an operation to series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holes {
    /// An operation on scalars takes each cell.
    EachCell,
    /// An operation on vectors takes the places where all its series are present.
    Present,
    /// The same within each group, whose numbers are a last operand.
    ByGroup,
}

impl Holes {
    const ALL: [Self; 3] = [Self::EachCell, Self::Present, Self::ByGroup];

    pub fn prefix(self) -> &'static str {
        match self {
            Self::EachCell => "each-cell:",
            Self::Present => "present:",
            Self::ByGroup => "by-group:",
        }
    }
}

/// All that stands before an operation's name. It prints so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Prefix {
    pub each: Option<Each>,
    pub holes: Option<Holes>,
}

impl Prefix {
    pub const NONE: Self = Self { each: None, holes: None };
    pub const EACH_CELL: Self = Self { each: None, holes: Some(Holes::EachCell) };

    /// The prefix of `text`, and what follows it.
    #[inline]
    pub fn split(text: &str) -> (Self, &str) {
        let (each, rest) = Each::split(text);
        let found =
            Holes::ALL.into_iter().find_map(|holes| Some((Some(holes), rest.strip_prefix(holes.prefix())?)));
        let (holes, rest) = found.unwrap_or((None, rest));
        (Self { each, holes }, rest)
    }

    /// The identifier of an operation with this prefix. Each is made once, when it is first needed.
    pub fn id_of(self, operation: Operation) -> &'static str {
        static IDS: LazyLock<Vec<[[OnceLock<String>; 4]; 3]>> =
            LazyLock::new(|| Operation::all().map(|_| Default::default()).collect());
        if self == Self::NONE {
            return operation.id();
        }
        let each = self.each.map_or(0, |each| 1 + each as usize);
        let holes = self.holes.map_or(0, |holes| 1 + holes as usize);
        IDS[usize::from(operation.number())][each][holes].get_or_init(|| format!("{self}{}", operation.id()))
    }
}

impl From<Option<Each>> for Prefix {
    fn from(each: Option<Each>) -> Self {
        Self { each, holes: None }
    }
}

impl fmt::Display for Prefix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.each.map_or("", Each::prefix))?;
        f.write_str(self.holes.map_or("", Holes::prefix))
    }
}
