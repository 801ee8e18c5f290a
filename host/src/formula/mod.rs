//! Formulas: programs as text, and as Rust expressions. `docs/formulas.md` describes the language.
//!
//! The parser and the handles both drive a [`Composer`](compose::Composer), which chooses operations
//! by their operands' kinds. The printer asks the same chooser which spellings read back unchanged.

mod align;
mod choose;
mod compose;
mod context;
pub(crate) mod derivative;
mod expression;
mod factors;
mod functions;
mod handle;
mod holes;
mod indexing;
mod lines;
mod literal;
mod loops;
mod names;
mod operator;
mod parser;
mod print;
mod print_loop;
mod scanner;
mod scope;

use foldhash::HashMap;

pub(crate) use compose::FILL;
pub(crate) use context::{ContextText, Literal};
pub use handle::{FormulaBuilder, IntoTerm, Term};
pub(crate) use scanner::is_word_part;

use crate::{Catalog, Limits, Program, Result, Type};
use parser::Parser;

/// How formulas are read.
///
/// ```
/// use mathblocks::{Program, TextOptions, Type};
///
/// let options = TextOptions::default().input("high", Type::vector()).input("low", Type::vector());
/// let program = Program::from_expression("mean(log(high))", &options)?;
/// assert_eq!(program.to_text(), "input high: vector\noutput value = mean(log(high))\n");
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    catalog: Catalog,
    align: bool,
    limits: Limits,
    inputs: HashMap<String, Type>,
    functions: String,
}

impl TextOptions {
    /// Lets formulas call the user's own operations.
    #[must_use]
    pub fn catalog(mut self, catalog: &Catalog) -> Self {
        self.catalog = catalog.clone();
        self
    }

    /// Whether series that must share a length are first cut to the shortest, keeping their newest
    /// elements. Off by default; the line `align` in a text turns it on too.
    #[must_use]
    pub fn align(mut self, align: bool) -> Self {
        self.align = align;
        self
    }

    /// Sets how large a formula may be.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Defines functions ahead of the text. `definitions` holds only `fn` statements, and is read with each text.
    #[must_use]
    pub fn functions(mut self, definitions: &str) -> Self {
        self.functions.extend([definitions, "\n"]);
        self
    }

    /// Declares an input ahead of the text. It joins the program where the text first uses it.
    #[must_use]
    pub fn input(mut self, name: &str, ty: Type) -> Self {
        self.inputs.insert(name.into(), ty);
        self
    }

    pub(crate) fn input_type(&self, name: &str) -> Option<Type> {
        self.inputs.get(name).copied()
    }

    pub(crate) fn without_input(mut self, name: &str) -> Self {
        self.inputs.remove(name);
        self
    }

    pub(crate) fn own_limits(&self) -> Limits {
        self.limits
    }
}

impl Program {
    /// Reads a program in the formula language.
    ///
    /// ```
    /// use mathblocks::{CpuWorker, Program, Value};
    ///
    /// let program = Program::from_text("input x: vector \n output spread = max(x) - min(x)")?;
    /// let outputs = CpuWorker::new()?.run(&program, &[("x", Value::vector(vec![3.0, 9.0, 4.0])?)])?;
    /// assert_eq!(outputs["spread"].as_scalar(), Some(6.0));
    /// # Ok::<(), mathblocks::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the text is not a well-typed program, exceeds the default [`Limits`], or uses one random draw
    /// as both a uniform and a normal number. The error has the [line](crate::Error::line) and the
    /// [column](crate::Error::column).
    pub fn from_text(text: &str) -> Result<Self> {
        Self::from_text_with(text, &TextOptions::default())
    }

    /// As [`from_text`](Self::from_text), with options.
    ///
    /// # Errors
    /// As there.
    pub fn from_text_with(text: &str, options: &TextOptions) -> Result<Self> {
        Parser::new(text, options)?.program()
    }

    /// Reads one expression over the inputs that `options` declares. Only those that it uses become
    /// inputs of the program, and its output is named `value`.
    ///
    /// # Errors
    /// As [`from_text`](Self::from_text).
    pub fn from_expression(text: &str, options: &TextOptions) -> Result<Self> {
        Parser::new(text, options)?.lone_expression()
    }

    /// As [`from_expression`](Self::from_expression) for each text, on all cores. A search reads a generation so.
    pub fn from_expressions(texts: &[impl AsRef<str> + Sync], options: &TextOptions) -> Vec<Result<Self>> {
        /// Fewer would not repay a thread.
        const TEXTS_FOR_A_THREAD: usize = 256;
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let share = texts.len().div_ceil(cores).max(TEXTS_FOR_A_THREAD);
        let mut shares = vec![Vec::new(); texts.len().div_ceil(share)];
        crate::threads::for_each(texts.chunks(share).zip(&mut shares), |(texts, programs)| {
            *programs = texts.iter().map(|text| Self::from_expression(text.as_ref(), options)).collect();
        });
        shares.into_iter().flatten().collect()
    }

    /// The program in the formula language. [`from_text`](Self::from_text) reads it back to the same
    /// fingerprint, with the inputs and the outputs in the same order.
    ///
    /// A program from JSON or from nodes may use one draw as both a uniform and a normal number, which
    /// text refuses. Its text starts with a comment that says so, and gives the cure.
    pub fn to_text(&self) -> String {
        let text = print::text_of(self);
        match self.shared_draw() {
            Some(shared) => format!("# This text does not read back: {}.\n{text}", shared.error()),
            None => text,
        }
    }
}
