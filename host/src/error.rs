//! The one error type.

use std::fmt;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that was refused, or a resource that ran out. Data without a result is no error: it
/// gives an invalid [`Value`](crate::Value).
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<(ErrorKind, Option<String>)>);

/// What went wrong, with the facts.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The catalog has no such operation, or not in that version.
    #[non_exhaustive]
    UnknownOperation {
        /// What was asked for.
        id: String,
        /// The identifiers that have the same name.
        versions: Vec<&'static str>,
    },
    /// An operation got the wrong number of operands.
    #[non_exhaustive]
    Arity {
        /// How many it takes.
        expected: usize,
        /// How many it got.
        found: usize,
    },
    /// An operand or an input has an unfit kind, unit or shape.
    #[non_exhaustive]
    Type {
        /// The operand or input.
        subject: String,
        /// What fits there.
        expected: String,
        /// What was given.
        found: String,
    },
    /// Nothing has this name.
    MissingName(String),
    /// Two things have this name.
    DuplicateName(String),
    /// These nodes depend on each other in a circle.
    Cycle(Vec<String>),
    /// The program has an input of this name, and no value was given for it.
    MissingInput(String),
    /// Data, text or an option is not what it must be.
    Malformed(String),
    /// A size is beyond what can be represented.
    TooLarge(String),
    /// There is too little memory.
    #[non_exhaustive]
    OutOfMemory {
        /// The bytes that the work needs.
        needed: u64,
        /// The bytes that it may use.
        available: u64,
    },
    /// This worker, build or machine cannot do what was asked.
    Unsupported(String),
    /// The GPU or its driver is missing or has failed.
    Device(String),
    /// A bug in MathBlocks.
    Internal(String),
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.0
    }

    /// Where in the program it went wrong, such as ``node `area` (scalar.multiply@1)``.
    pub fn place(&self) -> Option<&str> {
        self.0.1.as_deref()
    }

    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.1 = Some(place.to_string());
        self
    }

    pub(crate) fn malformed(message: impl fmt::Display) -> Self {
        ErrorKind::Malformed(message.to_string()).into()
    }

    pub(crate) fn unfit(
        subject: impl fmt::Display,
        expected: impl fmt::Display,
        found: impl fmt::Display,
    ) -> Self {
        let (subject, expected, found) = (subject.to_string(), expected.to_string(), found.to_string());
        ErrorKind::Type { subject, expected, found }.into()
    }

    pub(crate) fn out_of_memory(needed: usize, available: usize) -> Self {
        ErrorKind::OutOfMemory { needed: needed as u64, available: available as u64 }.into()
    }
}

impl From<ErrorKind> for Error {
    #[cold]
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new((kind, None)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(place) = self.place() {
            write!(f, "{place}: ")?;
        }
        match self.kind() {
            ErrorKind::UnknownOperation { id, versions } if versions.is_empty() => {
                write!(f, "there is no operation `{id}`")
            }
            ErrorKind::UnknownOperation { id, versions } => {
                write!(f, "`{id}` names no known version; use {}", versions.join(" or "))
            }
            ErrorKind::Arity { expected, found } => {
                write!(f, "expected {expected} operand(s), found {found}")
            }
            ErrorKind::Type { subject, expected, found } => {
                write!(f, "{subject}: expected {expected}, found {found}")
            }
            ErrorKind::MissingName(name) => write!(f, "nothing is named `{name}`"),
            ErrorKind::DuplicateName(name) => write!(f, "the name `{name}` is used twice"),
            ErrorKind::Cycle(names) => {
                let shown = names.iter().take(12).map(String::as_str).collect::<Vec<_>>().join(" -> ");
                let more = if names.len() > 12 { " -> ..." } else { "" };
                write!(f, "nodes depend on each other in a cycle: {shown}{more} -> {}", names[0])
            }
            ErrorKind::MissingInput(name) => write!(f, "the input `{name}` has no value"),
            ErrorKind::OutOfMemory { needed, available } => {
                write!(f, "too little memory: {needed} bytes are needed, and {available} are available")
            }
            ErrorKind::Internal(message) => write!(f, "a bug in MathBlocks: {message}"),
            ErrorKind::Malformed(message)
            | ErrorKind::TooLarge(message)
            | ErrorKind::Unsupported(message)
            | ErrorKind::Device(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
