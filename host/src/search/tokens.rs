//! The table through which postfix tokens stand for pieces of formulas.

use std::fmt::Write;
use std::ops::Range;
use std::sync::OnceLock;

use super::Context;
use super::data::output_of;
use crate::formula::is_word_part;
use crate::plan::tape::{Fragment, Source};
use crate::{Error, ErrorKind, Kind, Program, Result, Type, Unit};

/// The token that takes its number from a generation's constants.
const CONSTANT: &str = "constant";
/// The kinds of operands that a tape can hold.
const KINDS: [Kind; 5] = [Kind::Vector, Kind::Scalar, Kind::Series, Kind::Boolean, Kind::BooleanVector];
/// A token with more operands is read as text for each candidate.
const MAX_LOWERED_OPERANDS: usize = 4;

/// What each token stands for. [`Context::token_table`] makes one.
pub struct TokenTable {
    pub(super) context: Context,
    tokens: Vec<Token>,
    /// The token [`CONSTANT`], if there is one.
    pub(super) constant: Option<i32>,
}

pub(super) struct Token {
    /// The text before, between and after its operands.
    pieces: Vec<String>,
    /// Whether it needs no brackets as an operand.
    is_atom: bool,
    /// By the positions of its operands' kinds among [`KINDS`], as the digits of a number.
    lowered: Vec<OnceLock<Option<Lowered>>>,
}

/// One of [`KINDS`], by its position.
#[derive(Clone, Copy)]
pub(super) struct TapeKind(u8);

impl TapeKind {
    pub const SCALAR: Self = Self(1);

    fn of(kind: Kind) -> Option<Self> {
        KINDS.iter().position(|&other| other == kind).map(|position| Self(position as u8))
    }

    pub fn get(self) -> Kind {
        KINDS[usize::from(self.0)]
    }
}

/// A token for operands of some kinds.
pub(super) struct Lowered {
    pub fragment: Fragment,
    pub kind: TapeKind,
}

/// Each character with its offset, but none within quotes.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut is_quoted = false;
    let mut is_escaped = false;
    text.char_indices().filter(move |&(_, c)| {
        let was_quoted = is_quoted;
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
        !was_quoted && !is_quoted
    })
}

/// Whether the text is one name, number or call.
fn is_atom(text: &str) -> bool {
    let mut depth = 0;
    let is_call = text.ends_with(')') && !text.starts_with('-') && !text.starts_with("not(");
    unquoted(text).all(|(offset, c)| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        // A hyphen may be part of a function's name, but only an unknown name tells that from a difference.
        depth > 0 || is_word_part(c) || c == '.' || is_call && offset + 1 == text.len()
    })
}

fn ends_in_operator(text: &str) -> bool {
    !text.trim_end().ends_with(|c| is_word_part(c) || matches!(c, ')' | ']' | '"'))
}

/// Whether an operand between these texts needs no brackets, whatever it is.
fn encloses(before: &str, after: &str) -> bool {
    before.trim_end().ends_with(['(', ',']) && after.trim_start().starts_with([')', ','])
}

/// A number as an operand between `text` and `after`, which reads back to its bits.
pub(super) fn write_number(text: &mut String, number: f64, after: &str) {
    // A sign before it would become part of it.
    let needs_brackets = number.is_sign_negative() && !encloses(text, after)
        || text.trim_end().strip_suffix('-').is_some_and(ends_in_operator);
    let written = if needs_brackets { write!(text, "({number:?})") } else { write!(text, "{number:?}") };
    written.expect("a string takes any text");
}

impl Token {
    fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        if unquoted(text).any(|(_, c)| matches!(c, '#' | ';' | '\n' | '\r')) {
            return Err(Error::malformed("it must be one expression, without a comment"));
        }
        let stands_alone = |offset: usize| {
            !text[..offset].ends_with(is_word_part) && !text[offset + 1..].starts_with(is_word_part)
        };
        let mut pieces = Vec::new();
        let mut start = 0;
        for (offset, _) in unquoted(text).filter(|&(offset, c)| c == '_' && stands_alone(offset)) {
            pieces.push(text[start..offset].to_owned());
            start = offset + 1;
        }
        pieces.push(text[start..].to_owned());
        let arity = pieces.len() - 1;
        let forms = if arity <= MAX_LOWERED_OPERANDS { KINDS.len().pow(arity as u32) } else { 0 };
        Ok(Self {
            pieces,
            is_atom: is_atom(text) && text != "_",
            lowered: (0..forms).map(|_| OnceLock::new()).collect(),
        })
    }

    pub fn arity(&self) -> usize {
        self.pieces.len() - 1
    }

    /// Its expression over inputs of these kinds, which are named by their positions after a space.
    fn read(&self, context: &Context, kinds: impl Iterator<Item = Kind>) -> Result<Program> {
        let mut options = context.0.options.clone();
        let mut text = self.pieces[0].clone();
        for (position, (kind, piece)) in kinds.zip(&self.pieces[1..]).enumerate() {
            options = options.input(&format!(" {position}"), Type::new(kind));
            text += &format!("\" {position}\"{piece}");
        }
        Program::from_expression(&text, &options)
    }

    /// Its calls for operands of these kinds, if a tape can make them.
    #[inline]
    pub fn lowered(&self, context: &Context, kinds: &[TapeKind]) -> Option<&Lowered> {
        if kinds.len() > MAX_LOWERED_OPERANDS {
            return None;
        }
        let form = kinds.iter().fold(0, |form, kind| form * KINDS.len() + usize::from(kind.0));
        self.lowered[form].get_or_init(|| self.lower(context, kinds)).as_ref()
    }

    fn lower(&self, context: &Context, kinds: &[TapeKind]) -> Option<Lowered> {
        let program = self.read(context, kinds.iter().map(|kind| kind.get())).ok()?;
        let result = program.node(output_of(&program));
        let fragment = Fragment::of(&program, result.index(), |node| {
            let position = || node.name()?.strip_prefix(' ')?.parse().ok().map(Source::Operand);
            context.0.data.source(node).or_else(position)
        })?;
        let kind = TapeKind::of(result.kind())?;
        (result.ty().unit() == Unit::DIMENSIONLESS).then_some(Lowered { fragment, kind })
    }
}

impl Context {
    /// Declares what the tokens 0, 1, 2 and so on stand for. Each is an expression in which every `_` is one operand,
    /// such as `x`, `_ + _`, `sin(_)` or `ts_mean(_, 5)`. The token `constant` takes a number from the generation's constants.
    ///
    /// # Errors
    /// If one is no expression or names something unknown, or `constant` comes twice.
    pub fn token_table(&self, tokens: &[impl AsRef<str>]) -> Result<TokenTable> {
        let mut table = TokenTable { context: self.clone(), tokens: Vec::new(), constant: None };
        for (position, text) in (0..).zip(tokens) {
            let text = text.as_ref();
            let in_token = |error: Error| {
                let suggestion = error.suggestion().map(str::to_owned);
                let place = format!("token {position}, `{}`", crate::error::abridged(text, 60));
                Error::from(error.kind().clone()).suggesting(suggestion).at(place)
            };
            let token = Token::new(text).map_err(in_token)?;
            if text.trim() == CONSTANT {
                if table.constant.replace(position).is_some() || self.0.data.value(CONSTANT).is_ok() {
                    return Err(in_token(ErrorKind::DuplicateName(CONSTANT.into()).into()));
                }
            } else if let Err(error) = token.read(self, std::iter::repeat(Kind::Vector))
                // Other operands may fit where vectors do not.
                && !matches!(error.kind(), ErrorKind::Type { .. })
            {
                return Err(in_token(error));
            }
            table.tokens.push(token);
        }
        Ok(table)
    }
}

impl TokenTable {
    /// How many tokens it has.
    pub fn count(&self) -> usize {
        self.tokens.len()
    }

    /// An error unless these tokens are one whole expression within the context's limits.
    pub(super) fn check(&self, tokens: &[i32]) -> Result<()> {
        let limits = self.context.0.options.own_limits();
        limits.check_nodes(tokens.len())?;
        let mut waiting = 0;
        for (position, &number) in tokens.iter().enumerate() {
            let at = |problem: String| Error::malformed(problem).at(format_args!("position {position}"));
            let known = usize::try_from(number).ok().and_then(|number| self.tokens.get(number));
            let unknown = || at(format!("there is no token {number}: the table has {}", self.tokens.len()));
            let arity = known.ok_or_else(unknown)?.arity();
            if arity > waiting {
                return Err(at(format!(
                    "token {number} takes {arity} operand(s), and {waiting} come before it"
                )));
            }
            waiting = waiting + 1 - arity;
        }
        if waiting != 1 {
            return Err(Error::malformed(format!(
                "the tokens make {waiting} expressions, and must make one"
            )));
        }
        // An expression is never deeper than it is long.
        limits.check_nesting(tokens.len()).or_else(|_| limits.check_nesting(self.depth(tokens)))
    }

    /// How deeply the tokens of one whole expression are nested.
    fn depth(&self, tokens: &[i32]) -> usize {
        let mut depths = Vec::new();
        for &number in tokens {
            let deepest = depths.drain(depths.len() - self.token(number).arity()..).max();
            depths.push(deepest.map_or(0, |deepest| deepest + 1));
        }
        depths[0]
    }

    /// A token that has been [checked](Self::check).
    pub(super) fn token(&self, number: i32) -> &Token {
        &self.tokens[number as usize]
    }

    /// The text of [checked](Self::check) tokens, and where each of their constants stands in it.
    pub(super) fn text(&self, tokens: &[i32], constants: &[f64]) -> (String, Vec<Range<usize>>) {
        // By position: where its own expression starts. An operand ends just before the next one starts.
        let mut starts: Vec<usize> = Vec::with_capacity(tokens.len());
        let operands_of = |starts: &[usize], position: usize| {
            let last = position.checked_sub(1);
            let all = std::iter::successors(last, |&end| starts[end].checked_sub(1));
            Vec::from_iter(all.take(self.token(tokens[position]).arity()))
        };
        for position in 0..tokens.len() {
            starts.push(operands_of(&starts, position).last().map_or(position, |&first| starts[first]));
        }
        enum Pending<'a> {
            Text(&'a str),
            Expression(usize),
        }
        let mut text = String::new();
        let mut places = Vec::new();
        let mut pending = vec![Pending::Expression(tokens.len() - 1)];
        while let Some(next) = pending.pop() {
            match next {
                Pending::Text(piece) => text += piece,
                Pending::Expression(position) if Some(tokens[position]) == self.constant => {
                    let start = text.len();
                    let after = pending.iter().rev().find_map(|next| match next {
                        Pending::Text("") => None,
                        Pending::Text(piece) => Some(*piece),
                        Pending::Expression(_) => Some(""),
                    });
                    write_number(&mut text, constants[places.len()], after.unwrap_or_default());
                    places.push(start..text.len());
                }
                Pending::Expression(position) => {
                    let token = self.token(tokens[position]);
                    for (k, operand) in (0..token.arity()).rev().zip(operands_of(&starts, position)) {
                        let is_bare = encloses(&token.pieces[k], &token.pieces[k + 1])
                            || self.token(tokens[operand]).is_atom;
                        let [open, close] = if is_bare { ["", ""] } else { ["(", ")"] }.map(Pending::Text);
                        pending.extend([
                            Pending::Text(&token.pieces[k + 1]),
                            close,
                            Pending::Expression(operand),
                            open,
                        ]);
                    }
                    pending.push(Pending::Text(&token.pieces[0]));
                }
            }
        }
        (text, places)
    }
}

impl std::fmt::Debug for TokenTable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.tokens.iter().map(|token| token.pieces.join("_"))).finish()
    }
}
