//! Writing statements, with a new register for each result.

use super::{
    Caller, Condition, Counts, Integer, IntegerOperator, Label, Location, Number, Position, Real, Statement,
    ThreadCode, Truth, Word,
};

#[derive(Default)]
pub struct Emitter {
    statements: Vec<Statement>,
    counts: Counts,
}

fn next(count: &mut usize) -> usize {
    *count += 1;
    *count - 1
}

impl Emitter {
    pub fn finish(self, caller: Caller, results: Vec<Real>) -> ThreadCode {
        ThreadCode { caller, statements: self.statements, counts: self.counts, results }
    }

    pub fn emit(&mut self, statement: Statement) {
        if let Statement::Total { sum, .. } = statement {
            self.counts.sums = self.counts.sums.max(sum + 1);
        }
        self.statements.push(statement);
    }

    pub fn word(&mut self) -> Word {
        Word(next(&mut self.counts.words))
    }

    pub fn real(&mut self) -> Real {
        Real(next(&mut self.counts.reals))
    }

    fn new_truth(&mut self, statement: impl FnOnce(Truth) -> Statement) -> Truth {
        let target = Truth(next(&mut self.counts.truths));
        self.emit(statement(target));
        target
    }

    fn new_word(&mut self, statement: impl FnOnce(Word) -> Statement) -> Word {
        let target = self.word();
        self.emit(statement(target));
        target
    }

    pub fn position(&mut self, position: Position) -> Word {
        self.new_word(|target| Statement::Position { target, position })
    }

    pub fn load_address(&mut self, base: Word, offset: usize) -> Word {
        self.new_word(|target| Statement::LoadAddress { target, from: Location { base, offset } })
    }

    pub fn load_count(&mut self, base: Word, offset: usize) -> Word {
        self.new_word(|target| Statement::LoadCount { target, from: Location { base, offset } })
    }

    pub fn integer(
        &mut self,
        operator: IntegerOperator,
        left: impl Into<Integer>,
        right: impl Into<Integer>,
    ) -> Word {
        self.new_word(|target| Statement::Integer {
            target,
            operator,
            left: left.into(),
            right: right.into(),
        })
    }

    pub fn add(&mut self, left: impl Into<Integer>, right: impl Into<Integer>) -> Word {
        self.integer(IntegerOperator::Add, left, right)
    }

    pub fn multiply(&mut self, left: Word, right: impl Into<Integer>) -> Word {
        self.integer(IntegerOperator::Multiply, left, right)
    }

    /// Sets `target` to `operator(target, right)`.
    pub fn update(&mut self, target: Word, operator: IntegerOperator, right: impl Into<Integer>) {
        self.emit(Statement::Integer { target, operator, left: target.into(), right: right.into() });
    }

    pub fn assign(&mut self, target: Word, source: Word) {
        self.emit(Statement::Integer {
            target,
            operator: IntegerOperator::Add,
            left: source.into(),
            right: 0.into(),
        });
    }

    pub fn is_less(&mut self, left: impl Into<Integer>, right: impl Into<Integer>) -> Truth {
        self.new_truth(|target| Statement::IsLess { target, left: left.into(), right: right.into() })
    }

    /// A register that starts as true.
    pub fn truth(&mut self) -> Truth {
        self.is_less(0, 1)
    }

    pub fn is_finite(&mut self, number: Real) -> Truth {
        self.new_truth(|target| Statement::IsFinite { target, number })
    }

    pub fn is_positive(&mut self, number: Real) -> Truth {
        self.new_truth(|target| Statement::IsPositive { target, number })
    }

    pub fn and(&mut self, left: Truth, right: impl Into<Condition>) -> Truth {
        self.new_truth(|target| Statement::And { target, left, right: right.into() })
    }

    pub fn vote(&mut self, operand: Truth) -> Truth {
        self.new_truth(|target| Statement::Vote { target, operand })
    }

    /// Makes `all` false unless the number is finite.
    pub fn require_finite(&mut self, all: Truth, number: Real) {
        let right = self.is_finite(number).into();
        self.emit(Statement::And { target: all, left: all, right });
    }

    pub fn copy(&mut self, target: Real, source: impl Into<Number>) {
        self.emit(Statement::Copy { target, source: source.into() });
    }

    /// Sets `target` to the number if that `is_valid`, and else to NaN.
    pub fn keep_if(&mut self, target: Real, number: Real, is_valid: Truth) {
        self.emit(Statement::Select {
            target,
            condition: is_valid,
            if_true: number.into(),
            if_false: f64::NAN.into(),
        });
    }

    /// A label that has yet to be [placed](Self::place).
    pub fn label(&mut self) -> Label {
        Label(next(&mut self.counts.labels))
    }

    pub fn place(&mut self, label: Label) {
        self.emit(Statement::Label(label));
    }

    pub fn jump(&mut self, to: Label) {
        self.emit(Statement::Branch { to, condition: None, is_uniform: false });
    }

    pub fn jump_if(&mut self, condition: impl Into<Condition>, to: Label) {
        self.emit(Statement::Branch { to, condition: Some(condition.into()), is_uniform: false });
    }

    pub fn unless(&mut self, condition: impl Into<Condition>, body: impl FnOnce(&mut Self)) {
        let end = self.label();
        self.jump_if(condition, end);
        body(self);
        self.place(end);
    }

    /// Repeats `body` as long as `test` gives true.
    pub fn repeat_while(&mut self, test: impl FnOnce(&mut Self) -> Truth, body: impl FnOnce(&mut Self)) {
        let start = self.label();
        self.place(start);
        let goes_on = test(self);
        self.unless(!goes_on, |code| {
            body(code);
            code.jump(start);
        });
    }
}
