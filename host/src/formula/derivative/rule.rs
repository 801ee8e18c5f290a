//! An operation's rule for derivatives, read from the formula in its declaration.
//!
//! A *tangent* is a value's derivative. One that is 0 whatever the data is left out with all that it multiplies,
//! so a rule is read once for each set of operands that have a tangent.

use std::sync::{LazyLock, OnceLock};

use mathblocks_ops::runtime::{Derivative, Form};
use smallvec::SmallVec;

use crate::formula::expression::function_name;
use crate::formula::names::Function;
use crate::formula::operator::{INFIX, Level};
use crate::{Catalog, Kind, Operation};

/// What a guard compares with. Its sign tells a guard, which hides no jump, from a user's comparison.
pub const GUARD_ZERO: f64 = -0.0;

/// Where a number in a rule comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Operand(usize),
    /// The tangent of this operand.
    Tangent(usize),
    Result,
    /// Only for series: 1 where a cell is present and its tangent is not, and 0 at the other present cells.
    Lost,
    Number(f64),
    /// The result of this earlier step.
    Step(usize),
}

/// One call. An element-wise operation is always given in its form for scalars.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub operation: Operation,
    pub operands: SmallVec<[Source; 4]>,
}

/// The calls that give a result's tangent, which is right wherever the result is valid.
#[derive(Clone, Debug)]
pub struct Rule {
    pub steps: Vec<Step>,
    pub tangent: Source,
    /// Whether it may compute an invalid element and then leave it aside, which a vector cannot hold.
    pub needs_cells: bool,
}

/// How an operation's result changes with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependence {
    /// Not at all, or only by jumps.
    Flat,
    ByRule,
    /// There is no rule.
    Unknown,
}

struct Rules {
    dependences: Vec<Dependence>,
    /// By the set of operands that have a tangent.
    by_operands: Vec<Option<Rule>>,
}

impl Operation {
    /// Its rule for derivatives as its declaration gives it, where `dx` is the derivative of the operand `x`.
    /// An element-wise operation on arrays has the rule of its form for scalars.
    ///
    /// ```
    /// assert_eq!(mathblocks::Operation::find("vector.sine@1")?.derivative(), Some("cos(x) * dx"));
    /// # Ok::<(), mathblocks::Error>(())
    /// ```
    pub fn derivative(self) -> Option<&'static str> {
        Some(self.rule_owner().0.derivative?.formula)
    }

    /// The operation that declares its element function, or else itself.
    pub(crate) fn rule_owner(self) -> Self {
        match self.0.form {
            Form::Elementwise(function) => Self::lookup(function.owner).expect("an owner is in the catalog"),
            _ => self,
        }
    }

    pub(crate) fn dependence(self, operand: usize) -> Dependence {
        self.rules().dependences[operand]
    }

    /// The rule if bit k of `varying` tells whether operand k has a tangent, or `None` if the result then has none.
    /// The caller refuses a tangent of an operand whose dependence is unknown.
    pub(crate) fn rule(self, varying: usize) -> Option<&'static Rule> {
        self.rules().by_operands[varying].as_ref()
    }

    fn rules(self) -> &'static Rules {
        static RULES: LazyLock<Vec<OnceLock<Rules>>> =
            LazyLock::new(|| Operation::all().map(|_| OnceLock::new()).collect());
        RULES[usize::from(self.number())].get_or_init(|| Rules::of(self.rule_owner()))
    }
}

impl Rules {
    fn of(operation: Operation) -> Self {
        let declared = operation.0.derivative;
        let read = |varying| Reader::read(operation, declared?, varying);
        let by_operands = Vec::from_iter((0..1 << operation.arity()).map(read));
        let is_truth = |kind| matches!(kind, Kind::Boolean | Kind::BooleanVector);
        let dependence = |k: usize| {
            let operand = &operation.0.operands[k];
            let is_flat = |rule: Derivative| rule.formula == "0" || rule.flat.contains(&operand.name);
            if by_operands[1 << k].is_some() {
                Dependence::ByRule
            } else if is_truth(operand.kind)
                || is_truth(operation.0.result.kind)
                || declared.is_some_and(is_flat) && !operand.whole
            {
                Dependence::Flat
            } else {
                Dependence::Unknown
            }
        };
        Self { dependences: (0..operation.arity()).map(dependence).collect(), by_operands }
    }
}

/// A part of a formula.
#[derive(Clone, Copy)]
enum Term {
    /// It is a multiple of tangents that are all left out.
    Zero,
    /// It holds no tangent.
    Plain(Source),
    Linear(Source),
}

impl Term {
    fn source(self) -> Source {
        match self {
            Self::Zero => Source::Number(0.0),
            Self::Plain(source) | Self::Linear(source) => source,
        }
    }
}

/// Reads our own declarations, so a fault in one is a bug, which a test finds.
struct Reader {
    operation: Operation,
    varying: usize,
    rest: &'static str,
    steps: Vec<Step>,
    needs_cells: bool,
}

impl Reader {
    fn read(operation: Operation, declared: Derivative, varying: usize) -> Option<Rule> {
        let mut reader =
            Self { operation, varying, rest: declared.formula, steps: Vec::new(), needs_cells: false };
        let term = reader.expression(Level::Or);
        assert!(reader.rest.is_empty(), "the rule of {operation:?} has no operator at `{}`", reader.rest);
        let Term::Linear(tangent) = term else { return None };
        let mut rule = Rule { steps: Vec::new(), tangent, needs_cells: reader.needs_cells };
        rule.tangent = rule.copy(tangent, &reader.steps);
        Some(rule)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.trim_start().strip_prefix(symbol).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn expect(&mut self, symbol: &str) {
        assert!(self.eat(symbol), "the rule of {:?} lacks `{symbol}` at `{}`", self.operation, self.rest);
    }

    /// Reads on while the operators bind more tightly than `level`.
    fn expression(&mut self, level: Level) -> Term {
        let mut left = self.operand();
        while let Some(operator) = INFIX.iter().find(|infix| infix.level > level && self.eat(infix.symbol)) {
            let right = self.expression(operator.level);
            left = match (operator.function, left, right) {
                ("add" | "subtract", _, Term::Zero) => left,
                ("add", Term::Zero, _) => right,
                ("subtract", Term::Zero, _) => self.call("negate", &[right]),
                (name, ..) => self.call(name, &[left, right]),
            };
        }
        left
    }

    fn operand(&mut self) -> Term {
        if self.eat("(") {
            let inner = self.expression(Level::Or);
            self.expect(")");
            return inner;
        }
        if self.eat("-") {
            return match self.operand() {
                Term::Plain(Source::Number(number)) => Term::Plain(Source::Number(-number)),
                term => self.call("negate", &[term]),
            };
        }
        let digits = self.rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(self.rest.len());
        let word = if digits > 0 { &self.rest[..digits] } else { function_name(self.rest) };
        self.expect(word);
        if digits > 0 {
            return Term::Plain(Source::Number(word.parse().expect("a number")));
        }
        if !self.eat("(") {
            return self.variable(word);
        }
        let mut operands = vec![self.expression(Level::Or)];
        while self.eat(",") {
            operands.push(self.expression(Level::Or));
        }
        self.expect(")");
        if word == "guarded" { self.guarded(operands[0]) } else { self.call(word, &operands) }
    }

    fn variable(&self, name: &str) -> Term {
        let position = |name| self.operation.0.operands.iter().position(|operand| operand.name == name);
        match (name, position(name), name.strip_prefix('d').and_then(position)) {
            ("result", ..) => Term::Plain(Source::Result),
            ("lost", ..) => Term::Plain(Source::Lost),
            (_, Some(k), _) => Term::Plain(Source::Operand(k)),
            (.., Some(k)) if self.varying & 1 << k != 0 => Term::Linear(Source::Tangent(k)),
            (.., Some(_)) => Term::Zero,
            _ => panic!("the rule of {:?} names `{name}`, which is no operand", self.operation),
        }
    }

    /// A product or a quotient that is 0 if its first operand is, whatever the second. Where it is valid it stays as it
    /// is, since its own derivative need not be 0 there.
    fn guarded(&mut self, term: Term) -> Term {
        let Source::Step(step) = term.source() else { return term };
        let first = Term::Plain(self.steps[step].operands[0]);
        let vanishes = self.call("equal", &[first, Term::Plain(Source::Number(GUARD_ZERO))]);
        let mended = self.call("coalesce", &[term, Term::Plain(Source::Number(0.0))]);
        self.call("if", &[vanishes, mended, term])
    }

    fn call(&mut self, name: &str, operands: &[Term]) -> Term {
        let is_linear = operands.iter().any(|term| matches!(term, Term::Linear(_)));
        if !is_linear && operands.iter().any(|term| matches!(term, Term::Zero)) {
            return Term::Zero;
        }
        let operation = match name {
            "self" => self.operation,
            "where" => named("if", 3),
            _ => named(name, operands.len()),
        };
        self.needs_cells |= matches!(name, "if" | "coalesce" | "keep-if");
        self.steps.push(Step { operation, operands: operands.iter().map(|term| term.source()).collect() });
        let source = Source::Step(self.steps.len() - 1);
        if is_linear { Term::Linear(source) } else { Term::Plain(source) }
    }
}

/// The operation with this full name, or the one on scalars with this short name. Without a version it is version 1.
pub fn named(name: &str, arity: usize) -> Operation {
    let pinned = if name.contains('@') { name.into() } else { format!("{name}@1") };
    let found = match Function::lookup(&pinned, &Catalog::new()) {
        Some(Function::Exact(_, operation)) => Some(operation),
        Some(Function::Short(_, family)) => {
            family.members().find(|member| member.is_on_scalars() && member.arity() == arity)
        }
        _ => None,
    };
    found.unwrap_or_else(|| panic!("a rule calls `{name}`, which is no operation"))
}

impl Rule {
    /// Adds the steps that `source` needs, each once.
    fn copy(&mut self, source: Source, steps: &[Step]) -> Source {
        let Source::Step(position) = source else { return source };
        let Step { operation, ref operands } = steps[position];
        let step =
            Step { operation, operands: operands.iter().map(|&operand| self.copy(operand, steps)).collect() };
        Source::Step(self.steps.iter().position(|earlier| *earlier == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        }))
    }
}
