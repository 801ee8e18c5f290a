//! Adding instructions for numbers of which something is known: constants are folded, and ranges followed.

use foldhash::HashMap;

use super::short::Short;
use super::{Input, Lowered, Lowering, SampleKernel, Table, Unfit};
use crate::plan::kernel::{Assignment, End, KernelBuilder, Port, Register};
use crate::{Kind, Operation, Reason, Type, Value};

/// Beyond this, the separate operations compile faster.
const MAX_CALLS: usize = 20_000;
/// The work of a draw or of a function with a slow form, in additions.
const COSTLY: f64 = 20.0;

/// The range of a number while it is valid.
#[derive(Clone, Copy)]
pub struct Interval {
    pub least: f64,
    pub most: f64,
}

impl Interval {
    pub const ANY: Self = Self { least: f64::NEG_INFINITY, most: f64::INFINITY };

    fn around(values: &[f64]) -> Self {
        if values.iter().any(|value| value.is_nan()) {
            return Self::ANY;
        }
        let extreme =
            |pick: fn(f64, f64) -> f64| values.iter().copied().reduce(pick).expect("there are values");
        Self { least: extreme(f64::min), most: extreme(f64::max) }
    }

    /// A range for an operation's result.
    fn of(operation: Operation, operands: &[Number]) -> Self {
        let ends = |k: usize| [operands[k].range.least, operands[k].range.most];
        let corners =
            |f: fn(f64, f64) -> f64| Self::around(ends(0).map(|x| ends(1).map(|y| f(x, y))).as_flattened());
        match operation.name() {
            "random.normal" => Self { least: -8.21, most: 8.21 },
            "scalar.add" | "vector.add" | "vector.add-scalar" => corners(|x, y| x + y),
            "scalar.subtract" | "vector.subtract" => corners(|x, y| x - y),
            "scalar.multiply" | "vector.multiply" | "vector.scale" => corners(|x, y| x * y),
            "scalar.divide" | "vector.divide" if operands[1].range.least > 0.0 => corners(|x, y| x / y),
            "scalar.minimum" => corners(f64::min),
            "scalar.maximum" => corners(f64::max),
            "scalar.floor" | "scalar.ceiling" | "scalar.round" => {
                Self { least: ends(0)[0].floor(), most: ends(0)[1].ceil() }
            }
            "scalar.if" | "scalar.select" | "scalar.clamp" => Self::around([ends(1), ends(2)].as_flattened()),
            "vector.fill-like" => operands[1].range,
            "scalar.keep-if" => operands[0].range,
            "scalar.modulo" => Self::around([ends(1), ends(1).map(|end| -end)].as_flattened()),
            "random.uniform" | "boolean.indicator" => Self { least: 0.0, most: 1.0 },
            "random.integer" => Self { least: 0.0, most: ends(3)[1] },
            _ => Self::ANY,
        }
    }
}

/// A scalar or a boolean.
#[derive(Clone, Copy)]
pub struct Number {
    place: Place,
    pub range: Interval,
}

#[derive(Clone, Copy)]
enum Place {
    Register(Register),
    /// It gets a register when an instruction needs it.
    Constant {
        value: f64,
        is_literal: bool,
    },
}

impl Number {
    fn known(value: f64, is_literal: bool) -> Self {
        let value = mathblocks_ops::runtime::canonical(value);
        Self { place: Place::Constant { value, is_literal }, range: Interval::around(&[value]) }
    }

    pub fn literal(value: f64) -> Self {
        Self::known(value, true)
    }

    pub fn in_register(register: Register) -> Self {
        Self { place: Place::Register(register), range: Interval::ANY }
    }

    pub fn constant(self) -> Option<f64> {
        if let Place::Constant { value, .. } = self.place { Some(value) } else { None }
    }

    pub fn within(self, range: Interval) -> Self {
        Self { range, ..self }
    }
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::literal(value)
    }
}

pub struct Emitter {
    pub builder: KernelBuilder,
    inputs: Vec<Input>,
    /// The registers of literals, by their bits.
    literals: HashMap<u64, Register>,
    inlines_literals: bool,
    calls: usize,
    work: f64,
    /// How often the instructions that are being added run, at most.
    repetitions: f64,
    most_repetitions: f64,
    /// The running sums that the loops around these instructions keep.
    pub busy_sums: usize,
}

impl Emitter {
    pub fn new(inlines_literals: bool) -> Self {
        Self {
            builder: KernelBuilder::default(),
            inputs: Vec::new(),
            literals: HashMap::default(),
            inlines_literals,
            calls: 0,
            work: 0.0,
            repetitions: 1.0,
            most_repetitions: 1.0,
            busy_sums: 0,
        }
    }

    pub fn finish(&mut self, stores: &[Number], end: End) -> SampleKernel {
        let stores = Vec::from_iter(stores.iter().map(|&number| self.register(number)));
        let kernel = self.builder.finish(&stores, end);
        SampleKernel {
            kernel,
            inputs: std::mem::take(&mut self.inputs),
            work: self.work,
            steps: self.most_repetitions,
        }
    }

    pub fn check_size(&self) -> Lowering<()> {
        if self.calls > MAX_CALLS { Err(Unfit::Other) } else { Ok(()) }
    }

    fn load(&mut self, input: Input, port: Port) -> Register {
        self.inputs.push(input);
        self.builder.load(port)
    }

    pub fn column(&mut self, node: usize, port: Port) -> Number {
        Number::in_register(self.load(Input::Column(node), port))
    }

    /// A value that all samples share.
    pub fn shared(&mut self, value: &Value, is_literal: bool) -> Lowering<Lowered> {
        if value.kind().element_bytes() == 0 {
            return Ok(Lowered::Number(Number::known(value.word(), is_literal)));
        }
        let flags =
            value.as_flags().map(|flags| Vec::from_iter(flags.iter().map(|flag| f64::from(flag.get()))));
        let numbers = value
            .as_cells()
            .or(flags.as_deref())
            .filter(|numbers| !numbers.is_empty())
            .ok_or(Unfit::Other)?;
        let sizes = value.ty().sizes.map(|size| size.unwrap_or(0) as usize);
        if numbers.len() <= Short::MAX_ELEMENTS && !value.kind().has_holes() {
            let elements = numbers.iter().map(|&number| Number::known(number, is_literal)).collect();
            return Ok(Lowered::Short(Short::new(sizes, elements, None).into()));
        }
        if value.kind() == Kind::BooleanVector {
            return Err(Unfit::Other);
        }
        Ok(Lowered::Table(Table { register: self.load(Input::Shared(value.clone()), Port::Table), sizes }))
    }

    pub fn register(&mut self, number: Number) -> Register {
        let (value, is_literal) = match number.place {
            Place::Register(register) => return register,
            Place::Constant { value, is_literal } => (value, is_literal),
        };
        if let Some(&register) = self.literals.get(&value.to_bits()).filter(|_| is_literal) {
            return register;
        }
        let shared =
            Value::scalar(value).unwrap_or_else(|_| Value::invalid_like(&Type::scalar(), Reason::NotFinite));
        let port =
            if is_literal && self.inlines_literals { Port::Constant(value.to_bits()) } else { Port::Scalar };
        let register = self.load(Input::Shared(shared), port);
        // Other values are kept apart even if equal, so that the code does not depend on the inputs.
        if is_literal {
            self.literals.insert(value.to_bits(), register);
        }
        register
    }

    fn count(&mut self, work: f64) {
        self.calls += 1;
        self.work += work * self.repetitions;
    }

    /// Calls an operation's element function.
    pub fn apply(&mut self, operation: Operation, operands: &[Number]) -> Number {
        let function = operation.element_function().expect("the caller has checked");
        if operands.iter().all(|operand| operand.constant().is_some()) {
            let words = std::array::from_fn(|k| {
                operands.get(k).and_then(|operand| operand.constant()).unwrap_or(0.0)
            });
            let is_literal =
                |operand: &Number| matches!(operand.place, Place::Constant { is_literal: true, .. });
            return Number::known((function.step)(words), operands.iter().all(is_literal));
        }
        self.count(if function.slow.is_some() || operation.name().starts_with("random.") {
            COSTLY
        } else {
            1.0
        });
        let registers = Vec::from_iter(operands.iter().map(|&operand| self.register(operand)));
        Number::in_register(self.builder.call(operation, &registers))
            .within(Interval::of(operation, operands))
    }

    /// Calls the first version of the operation with this name, which is in the group `scalar` unless it says another.
    pub fn call<const N: usize>(&mut self, name: &str, operands: [Number; N]) -> Number {
        let id = if name.contains('.') { format!("{name}@1") } else { format!("scalar.{name}@1") };
        self.apply(Operation::lookup(&id).expect("an operation of the catalog"), &operands)
    }

    /// `number`, unless `guard` is invalid.
    pub fn guarded(&mut self, number: Number, guard: Option<Number>) -> Number {
        match guard {
            Some(guard) if !guard.constant().is_some_and(f64::is_finite) => {
                self.call("vector.fill-like", [guard, number]).within(number.range)
            }
            _ => number,
        }
    }

    /// A number that is valid only if all of these are, unless there are none.
    pub fn all_valid(&mut self, numbers: impl IntoIterator<Item = Number>) -> Option<Number> {
        numbers.into_iter().fold(None, |guard, number| Some(self.guarded(number, guard)))
    }

    /// `x` if it is whole and from `least` to `most`, and else invalid.
    pub fn whole_within(&mut self, x: Number, least: f64, most: f64) -> Number {
        let floor = self.call("floor", [x]);
        let clamped = self.call("clamp", [floor, least.into(), most.into()]);
        let fits = self.call("equal", [clamped, x]);
        self.call("keep-if", [x, fits])
    }

    pub fn lookup(&mut self, table: Table, index: Number) -> Number {
        self.count(1.0);
        let index = self.register(index);
        Number::in_register(self.builder.lookup(table.register, index))
    }

    pub fn accumulate(&mut self, sum: usize, term: Number, factor: Option<Number>) {
        self.count(COSTLY);
        let factor = factor.map(|factor| self.register(factor));
        let term = self.register(term);
        self.builder.accumulate(sum, term, factor);
    }

    pub fn total(&mut self, sum: usize, divisor: Number) -> Number {
        self.count(COSTLY);
        let divisor = self.register(divisor);
        Number::in_register(self.builder.total(sum, divisor))
    }

    /// A copy that a block may update.
    pub fn variable(&mut self, start: Number) -> Number {
        let start = self.register(start);
        Number::in_register(self.builder.variable(start))
    }

    pub fn update(&mut self, variable: Number, next: Number) -> Assignment {
        Assignment { target: self.register(variable), source: self.register(next) }
    }

    /// Adds instructions that run up to so many times for each time that the others do.
    pub fn repeated<T>(&mut self, steps: f64, add: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.repetitions;
        self.repetitions *= steps.max(1.0);
        self.most_repetitions = self.most_repetitions.max(self.repetitions);
        let result = add(self);
        self.repetitions = outer;
        result
    }
}
