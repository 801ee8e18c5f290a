//! Formulas as Rust expressions.

use std::cell::RefCell;
use std::panic::Location;
use std::{fmt, ops};

use super::TextOptions;
use super::compose::{Composer, Operand};
use super::names::Function;
use crate::{Parameter, Program, Result, Type, Value};

/// Builds a program from [`Term`]s, which have the operators and the short names of the formula
/// language, and give the same fingerprint as it.
///
/// Nothing fails on the way: [`build`](Self::build) reports the first error, with its line of Rust.
///
/// ```
/// use mathblocks::{FormulaBuilder, Program, Type};
///
/// let formula = FormulaBuilder::new();
/// let price = formula.input("price", Type::vector());
/// let returns = price.log().call("sequence.difference", &[&1.0]);
/// formula.output("risk", returns.call("rolling-std", &[&20.0]) * formula.number(252.0).sqrt());
///
/// let text = "input price: vector; output risk = rolling-std(diff(log(price), 1), 20) * sqrt(252)";
/// assert_eq!(formula.build()?.fingerprint(), Program::from_text(text)?.fingerprint());
/// # Ok::<(), mathblocks::Error>(())
/// ```
#[derive(Debug)]
pub struct FormulaBuilder {
    composer: RefCell<Result<Composer>>,
    /// Each node that draws random numbers, and its line of Rust.
    draws: RefCell<Vec<(usize, &'static Location<'static>)>>,
}

/// A handle to a node of a [`FormulaBuilder`].
///
/// It has `+`, `-`, `*` and `/` with another term or an `f64` on either side, unary `-`, and `&`,
/// `|`, `^` and `!` for booleans. Powers and comparisons are methods.
#[derive(Clone, Copy)]
#[must_use]
pub struct Term<'a> {
    builder: &'a FormulaBuilder,
    operand: Operand,
}

/// What can stand as an operand: a [`Term`], an `f64` or a [`Value`].
pub trait IntoTerm<'a> {
    /// This as a term of `builder`.
    fn term_of(&self, builder: &'a FormulaBuilder) -> Term<'a>;
}

impl<'a> IntoTerm<'a> for Term<'a> {
    fn term_of(&self, _: &'a FormulaBuilder) -> Term<'a> {
        *self
    }
}

impl<'a> IntoTerm<'a> for f64 {
    fn term_of(&self, builder: &'a FormulaBuilder) -> Term<'a> {
        builder.number(*self)
    }
}

impl<'a> IntoTerm<'a> for Value {
    #[track_caller]
    fn term_of(&self, builder: &'a FormulaBuilder) -> Term<'a> {
        builder.constant(self.clone())
    }
}

impl Default for FormulaBuilder {
    fn default() -> Self {
        Self::new()
    }
}

impl FormulaBuilder {
    /// An empty builder.
    pub fn new() -> Self {
        Self::with_options(&TextOptions::default())
    }

    /// An empty builder with the catalog, the alignment and the limit on nodes of `options`.
    pub fn with_options(options: &TextOptions) -> Self {
        Self { composer: RefCell::new(Ok(Composer::new(options))), draws: RefCell::default() }
    }

    /// Adds an input.
    #[track_caller]
    pub fn input(&self, name: &str, ty: Type) -> Term<'_> {
        self.attempt(|composer| composer.input(name, ty).map(Operand::Node))
    }

    /// Adds a parameter.
    #[track_caller]
    pub fn parameter(&self, name: &str, parameter: Parameter) -> Term<'_> {
        self.attempt(|composer| composer.parameter(name, parameter).map(Operand::Node))
    }

    /// A constant of any kind.
    #[track_caller]
    pub fn constant(&self, value: Value) -> Term<'_> {
        self.attempt(|composer| composer.literal(value))
    }

    /// A constant scalar without a unit.
    pub fn number(&self, number: f64) -> Term<'_> {
        Term { builder: self, operand: Operand::Number(number) }
    }

    /// Calls a function as a formula would name it: `mean`, `vector.sum@1` or `each-row:rank`.
    #[track_caller]
    pub fn call<'a>(&'a self, function: &str, operands: &[&dyn IntoTerm<'a>]) -> Term<'a> {
        let operands: Vec<_> = operands.iter().map(|operand| operand.term_of(self).operand).collect();
        self.attempt(|composer| {
            composer.call(&Function::find(function, composer.builder.catalog())?, &operands)
        })
    }

    /// Makes a term an output.
    #[track_caller]
    pub fn output<'a>(&'a self, name: &str, term: impl IntoTerm<'a>) -> &'a Self {
        let operand = term.term_of(self).operand;
        let _ = self.attempt(|composer| {
            let node = composer.node(operand)?;
            composer.builder.output(name, node).map(|_| operand)
        });
        self
    }

    /// Makes the program, and leaves the builder empty.
    ///
    /// # Errors
    /// The first that any step met, that there is no output, or that a uniform and a normal number are one draw.
    pub fn build(&self) -> Result<Program> {
        let program = self.composer.borrow_mut().as_mut().map_err(|error| error.clone())?.builder.build()?;
        let draws = self.draws.take();
        let Some(shared) = (draws.len() > 1).then(|| program.shared_draw()).flatten() else {
            return Ok(program);
        };
        let error = shared.error();
        Err(match draws.iter().find(|(node, _)| *node == shared.later()) {
            Some((_, caller)) => error.at(caller),
            None => error,
        })
    }

    /// Takes a step unless an earlier one has failed.
    #[track_caller]
    fn attempt(&self, step: impl FnOnce(&mut Composer) -> Result<Operand>) -> Term<'_> {
        let mut state = self.composer.borrow_mut();
        let caller = Location::caller();
        match state.as_mut().map(step) {
            Ok(Ok(operand)) => {
                let draw = state.as_ref().ok().and_then(|composer| composer.as_draw(operand));
                self.draws.borrow_mut().extend(draw.map(|node| (node, caller)));
                return Term { builder: self, operand };
            }
            Ok(Err(error)) => {
                let place = error.place().map_or_else(|| caller.to_string(), |at| format!("{caller}: {at}"));
                *state = Err(error.at(place));
            }
            Err(_) => {}
        }
        self.number(f64::NAN)
    }

    #[track_caller]
    fn built_in(&self, name: &str, operands: &[Operand]) -> Term<'_> {
        self.attempt(|composer| composer.call(&Function::built_in(name), operands))
    }
}

macro_rules! methods {
    ($($method:ident($($operand:ident),*) = $name:literal;)*) => {$(
        #[doc = concat!("`", $name, "(self", $(", ", stringify!($operand),)* ")` of the formula language.")]
        #[track_caller]
        pub fn $method(self $(, $operand: impl IntoTerm<'a>)*) -> Self {
            self.builder.built_in($name, &[self.operand $(, $operand.term_of(self.builder).operand)*])
        }
    )*};
}

impl<'a> Term<'a> {
    /// Calls any function with this term as its first operand, as [`FormulaBuilder::call`] does.
    #[track_caller]
    pub fn call(self, function: &str, rest: &[&dyn IntoTerm<'a>]) -> Self {
        self.builder.call(function, &[&[&self as &dyn IntoTerm<'a>], rest].concat())
    }

    /// Its type, unless a step has failed.
    pub fn ty(self) -> Option<Type> {
        Some(self.builder.composer.borrow().as_ref().ok()?.argument(self.operand).ok()?.ty)
    }

    methods! {
        abs() = "abs"; sign() = "sign"; sqrt() = "sqrt"; exp() = "exp"; log() = "log";
        sin() = "sin"; cos() = "cos"; tan() = "tan"; tanh() = "tanh";
        floor() = "floor"; ceil() = "ceil"; round() = "round";
        sum() = "sum"; mean() = "mean"; median() = "median"; std() = "std"; var() = "var";
        min() = "min"; max() = "max"; rank() = "rank"; cumsum() = "cumsum";
        pow(exponent) = "pow"; minimum(other) = "min"; maximum(other) = "max"; matmul(other) = "matmul";
        lt(other) = "less-than"; le(other) = "less-or-equal"; equal(other) = "equal";
        gt(other) = "greater-than"; ge(other) = "greater-or-equal"; not_equal(other) = "not-equal";
        clamp(lower, upper) = "clamp"; select(if_true, if_false) = "where";
        derivative(x) = "derivative";
    }
}

impl fmt::Debug for Term<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Term").field("operand", &self.operand).field("ty", &self.ty()).finish()
    }
}

macro_rules! operators {
    (prefix $($trait:ident::$method:ident = $name:literal),*) => {$(
        impl ops::$trait for Term<'_> {
            type Output = Self;

            #[track_caller]
            fn $method(self) -> Self {
                self.builder.built_in($name, &[self.operand])
            }
        }
    )*};
    (infix $($trait:ident::$method:ident = $name:literal),*) => {$(
        impl<'a, T: IntoTerm<'a>> ops::$trait<T> for Term<'a> {
            type Output = Self;

            #[track_caller]
            fn $method(self, right: T) -> Self {
                self.builder.built_in($name, &[self.operand, right.term_of(self.builder).operand])
            }
        }
    )*};
    (arithmetic $($trait:ident::$method:ident = $name:literal),*) => {$(
        operators!(infix $trait::$method = $name);

        impl<'a> ops::$trait<Term<'a>> for f64 {
            type Output = Term<'a>;

            #[track_caller]
            fn $method(self, right: Term<'a>) -> Term<'a> {
                ops::$trait::$method(right.builder.number(self), right)
            }
        }
    )*};
}

operators!(prefix Neg::neg = "negate", Not::not = "not");
operators!(infix BitAnd::bitand = "and", BitOr::bitor = "or", BitXor::bitxor = "xor");
operators!(arithmetic Add::add = "add", Sub::sub = "subtract", Mul::mul = "multiply", Div::div = "divide");
