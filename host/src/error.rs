//! The one error type.

use std::fmt;

use crate::Type;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A request that was refused, or a resource that ran out. Data without a result is no error: it
/// gives an invalid [`Value`](crate::Value).
///
/// An error in a formula prints its line and column, and then the line with a mark under it. Its
/// [`kind`](Self::kind) prints the cause alone.
#[derive(Clone, Debug, PartialEq)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq)]
struct Details {
    kind: ErrorKind,
    place: Option<String>,
    suggestion: Option<String>,
    position: Option<Position>,
    /// The calls of functions that led there, from the innermost: each name, and where it stands.
    calls: Vec<(String, Position)>,
}

/// A place in a text.
#[derive(Clone, Debug, PartialEq)]
struct Position {
    line: usize,
    column: usize,
    /// The text around it, and a mark on a second line.
    excerpt: String,
}

impl Position {
    fn of(text: &str, offset: usize) -> Self {
        const REACH: usize = 80;
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let breaks = before.matches('\n').count() + before.matches('\r').count();
        let line = 1 + breaks - before.matches("\r\n").count();
        let before = before.rsplit(['\n', '\r']).next().unwrap_or_default();
        let after = after.split(['\n', '\r']).next().unwrap_or_default();
        let column = 1 + before.chars().count();
        let hidden = before.char_indices().nth_back(REACH - 1).map_or(0, |(start, _)| start);
        let left = format!("{}{}", if hidden > 0 { "..." } else { "" }, &before[hidden..]);
        let shown = format!("{left}{}", abridged(after, REACH)).replace(char::is_control, " ");
        let excerpt = format!("    {}\n    {}^", shown.trim_end(), " ".repeat(left.chars().count()));
        Self { line, column, excerpt }
    }
}

/// `text`, cut after `length` characters.
pub(crate) fn abridged(text: &str, length: usize) -> String {
    text.char_indices().nth(length).map_or_else(|| text.into(), |(end, _)| format!("{}...", &text[..end]))
}

/// The candidate that `name` most likely misspells.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let tolerance = (name.len() / 3).clamp(1, 6);
    let name = name.to_lowercase();
    let similar = |candidate: &&str| name.len() < 100 && candidate.len().abs_diff(name.len()) <= tolerance;
    let scored = candidates.into_iter().filter(similar).map(|candidate| {
        let distance = strsim::osa_distance(&name, &candidate.to_lowercase());
        (distance, candidate.len().abs_diff(name.len()), candidate)
    });
    scored.min().filter(|&(distance, ..)| distance <= tolerance && distance < name.len()).map(|best| best.2)
}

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
        /// The position of the operand, from 0, if one operand alone is at fault.
        operand: Option<usize>,
        /// The declared type, if a value was checked against one.
        declared: Option<Type>,
        /// The type of that operand or value, or else those of all operands. It is empty for a batch's columns.
        found_types: Vec<Type>,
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
    /// A file cannot be read or written.
    Io(String),
    /// A study or an [interruptible](crate::interruptible) call was stopped by its caller.
    Interrupted,
    /// A bug in MathBlocks.
    Internal(String),
}

impl Error {
    /// What went wrong.
    pub fn kind(&self) -> &ErrorKind {
        &self.0.kind
    }

    /// Where in the program it went wrong, such as ``node `area` (scalar.multiply@1)``.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The line of a formula's text where it went wrong, from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.position.as_ref().map(|position| position.line)
    }

    /// The column in that line, in characters from 1.
    pub fn column(&self) -> Option<usize> {
        self.0.position.as_ref().map(|position| position.column)
    }

    /// If that line is in a function, the line of the call that led there from outside any function.
    pub fn call_line(&self) -> Option<usize> {
        self.0.calls.last().map(|(_, position)| position.line)
    }

    /// This error, within the call of a function that stands at a byte of `text`.
    pub(crate) fn in_call(mut self, function: &str, text: &str, offset: usize) -> Self {
        self.0.calls.push((abridged(function, 60), Position::of(text, offset)));
        self
    }

    /// The known name that is nearest to an unknown one.
    pub fn suggestion(&self) -> Option<&str> {
        self.0.suggestion.as_deref()
    }

    pub(crate) fn suggesting(mut self, name: Option<impl Into<String>>) -> Self {
        self.0.suggestion = name.map(Into::into);
        self
    }

    /// This error at a byte of `text`.
    pub(crate) fn in_text(mut self, text: &str, offset: usize) -> Self {
        self.0.position = Some(Position::of(text, offset));
        self
    }

    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.place = Some(place.to_string());
        self
    }

    pub(crate) fn malformed(message: impl fmt::Display) -> Self {
        ErrorKind::Malformed(message.to_string()).into()
    }

    /// A mismatch that can only be put into words.
    pub(crate) fn unfit(
        subject: impl fmt::Display,
        expected: impl fmt::Display,
        found: impl fmt::Display,
    ) -> Self {
        ErrorKind::Type {
            subject: subject.to_string(),
            expected: expected.to_string(),
            found: found.to_string(),
            operand: None,
            declared: None,
            found_types: Vec::new(),
        }
        .into()
    }

    /// A value that does not have its declared type.
    pub(crate) fn unfit_value(subject: impl fmt::Display, expected: Type, found: Type) -> Self {
        let mut error = Self::unfit(subject, expected, found).with_types(vec![found]);
        if let ErrorKind::Type { declared, .. } = &mut error.0.kind {
            *declared = Some(expected);
        }
        error
    }

    /// One operand that does not fit its parameter.
    pub(crate) fn unfit_operand(position: usize, name: &str, expected: String, found: Type) -> Self {
        let mut error =
            Self::unfit(format_args!("operand `{name}`"), expected, found).with_types(vec![found]);
        if let ErrorKind::Type { operand, .. } = &mut error.0.kind {
            *operand = Some(position);
        }
        error
    }

    /// Operands that do not fit together.
    pub(crate) fn unfit_operands(expected: impl fmt::Display, types: Vec<Type>) -> Self {
        let found: Vec<_> = types.iter().map(Type::to_string).collect();
        Self::unfit("the operands", expected, found.join(", ")).with_types(types)
    }

    /// This error with the types that were found, if it is about types.
    pub(crate) fn with_types(mut self, types: Vec<Type>) -> Self {
        if let ErrorKind::Type { found_types, .. } = &mut self.0.kind {
            *found_types = types;
        }
        self
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        matches!(self.kind(), ErrorKind::OutOfMemory { .. })
    }

    pub(crate) fn out_of_memory(needed: usize, available: usize) -> Self {
        ErrorKind::OutOfMemory { needed: needed as u64, available: available as u64 }.into()
    }
}

impl From<ErrorKind> for Error {
    #[cold]
    fn from(kind: ErrorKind) -> Self {
        Self(Box::new(Details { kind, place: None, suggestion: None, position: None, calls: Vec::new() }))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        ErrorKind::Io(error.to_string()).into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(Position { line, column, .. }) = &self.0.position {
            write!(f, "line {line}, column {column}: ")?;
        }
        if let Some(place) = self.place() {
            write!(f, "{place}: ")?;
        }
        self.kind().fmt(f)?;
        if let Some(name) = self.suggestion() {
            write!(f, "; did you mean `{name}`?")?;
        }
        self.0.position.as_ref().map_or(Ok(()), |position| write!(f, "\n{}", position.excerpt))?;
        self.0.calls.iter().try_for_each(|(name, Position { line, column, excerpt })| {
            write!(f, "\n  in the call of `{name}` at line {line}, column {column}:\n{excerpt}")
        })
    }
}

impl fmt::Display for ErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ErrorKind::UnknownOperation { id, versions } if versions.is_empty() => {
                write!(f, "there is no operation `{id}`")
            }
            ErrorKind::UnknownOperation { id, versions } => {
                write!(f, "`{id}` names no known version; use {}", versions.join(" or "))
            }
            ErrorKind::Arity { expected, found } => {
                write!(f, "expected {expected} operand(s), found {found}")
            }
            ErrorKind::Type { subject, expected, found, .. } => {
                write!(f, "{subject}: expected {expected}, found {found}")
            }
            ErrorKind::MissingName(name) => write!(f, "nothing is named `{name}`"),
            ErrorKind::DuplicateName(name) => write!(f, "the name `{name}` is used twice"),
            ErrorKind::Cycle(names) => {
                let shown = names.iter().take(12).map(String::as_str).collect::<Vec<_>>().join(" -> ");
                let more = if names.len() > 12 { " -> ..." } else { "" };
                write!(
                    f,
                    "nodes depend on each other in a cycle: {shown}{more} -> {}",
                    names.first().map_or("", String::as_str)
                )
            }
            ErrorKind::MissingInput(name) => write!(f, "the input `{name}` has no value"),
            ErrorKind::OutOfMemory { needed, available } => {
                write!(f, "too little memory: {needed} bytes are needed, and {available} are available")
            }
            ErrorKind::Interrupted => f.write_str("the work was interrupted"),
            ErrorKind::Internal(message) => write!(f, "a bug in MathBlocks: {message}"),
            ErrorKind::Malformed(message)
            | ErrorKind::TooLarge(message)
            | ErrorKind::Unsupported(message)
            | ErrorKind::Io(message)
            | ErrorKind::Device(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for Error {}
