//! [`ThreadCode`] as PTX, statement by statement.

use std::collections::{BTreeSet, HashSet};
use std::fmt::{self, Display, Write};
use std::mem::offset_of;

use mathblocks_builder::Module;
use mathblocks_ops::runtime::{Launch, LaunchWith, MAX_ELEMENT_OPERANDS, RunningSum};

use super::source::symbol;
use crate::worker::device::thread_code::{
    Caller, Condition, Counts, Encoding, Entry, Integer, IntegerOperator, Label, Location, Number, Position,
    Real, Statement, ThreadCode, Truth, Word,
};

/// The name of generated code that is a kernel of its own.
pub const KERNEL: &str = "mathblocks_chain";
/// The name of generated code that is repeated for each sample.
pub const TASK: &str = "mathblocks_task_chain";
/// Beyond this much text, compiling would take several seconds, so further functions are called.
const MAX_INLINED_BYTES: usize = 200_000;

/// PTX text, and the functions that it uses.
#[derive(Default)]
pub struct Printed {
    /// A kernel, or else code to replace a hint, whose k-th register it names `#k#`.
    pub ptx: String,
    pub callees: BTreeSet<String>,
}

macro_rules! display {
    ($($ty:ty: |$value:pat_param, $f:ident| $body:expr;)*) => {$(
        impl Display for $ty {
            fn fmt(&self, $f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $value = *self;
                $body
            }
        }
    )*};
}

display! {
    Word: |Word(number), f| write!(f, "%word{number}");
    Real: |Real(number), f| write!(f, "%real{number}");
    Truth: |Truth(number), f| write!(f, "%truth{number}");
    Label: |Label(number), f| write!(f, "LABEL{number}");
    Location: |Location { base, offset }, f| write!(f, "[{base}+{offset}]");
    Condition: |Condition { truth, is_negated }, f| write!(f, "{}{truth}", if is_negated { "!" } else { "" });
    Integer: |integer, f| match integer {
        Integer::Register(word) => word.fmt(f),
        Integer::Constant(constant) => write!(f, "{constant:#x}"),
    };
    Number: |number, f| match number {
        Number::Register(real) => real.fmt(f),
        Number::Constant(constant) => write!(f, "0d{:016X}", constant.to_bits()),
    };
}

const ZERO: Number = Number::Constant(0.0);
const NAN: Number = Number::Constant(f64::NAN);
const ONE: Number = Number::Constant(1.0);

struct Printer<'a> {
    printed: Printed,
    functions: &'a Module<'a>,
    /// The labels that a later branch goes back to.
    loops: HashSet<usize>,
    /// The instruction that loads from a slot. Those of a repetition are written within the launch.
    slot_load: &'static str,
}

macro_rules! line {
    ($printer:expr, $($format:tt)*) => {
        writeln!($printer.printed.ptx, $($format)*).expect("a string takes any text")
    };
}

/// `functions` holds those that the code calls.
pub fn print(code: &ThreadCode, functions: &Module) -> Printed {
    let slot_load = if code.caller == Caller::Repetition { "ld.global" } else { "ld.global.nc" };
    let mut printer = Printer { printed: Printed::default(), functions, loops: loop_starts(code), slot_load };
    let head = match code.caller {
        Caller::Launch => Some(format!(".visible .entry {KERNEL}")),
        Caller::Repetition => Some(format!(".func {TASK}")),
        Caller::Reduction | Caller::Interpreter => None,
    };
    if let Some(head) = &head {
        line!(printer, "{head}(.param .align 8 .b8 launch[{}])\n{{", size_of::<LaunchWith>());
    }
    printer.prologue(code);
    code.statements.iter().for_each(|statement| printer.statement(statement));
    for (k, result) in code.results.iter().enumerate() {
        line!(printer, "mov.b64 #{k}#, {result};");
    }
    if head.is_some() {
        line!(printer, "ret;\n}}");
    }
    printer.printed
}

fn loop_starts(code: &ThreadCode) -> HashSet<usize> {
    let mut placed = HashSet::new();
    let backward = |statement: &Statement| match *statement {
        Statement::Label(Label(label)) => placed.replace(label),
        Statement::Branch { to: Label(label), .. } => placed.get(&label).copied(),
        _ => None,
    };
    code.statements.iter().filter_map(backward).collect()
}

/// The operand of a load or a store of these registers, and the suffix of its instruction.
fn vector(registers: impl ExactSizeIterator<Item = impl Display>) -> (String, &'static str) {
    let suffix = if registers.len() == 2 { ".v2" } else { "" };
    (format!("{{{}}}", Vec::from_iter(registers.map(|register| register.to_string())).join(", ")), suffix)
}

fn flags(count: usize) -> (String, &'static str) {
    vector((0..count).map(|k| format!("%flag{k}")))
}

impl Printer<'_> {
    /// Declares the registers, and fills those that the caller gives.
    fn prologue(&mut self, code: &ThreadCode) {
        let Counts { words, reals, truths, sums, .. } = code.counts;
        line!(self, ".reg .b64 %word<{words}>, %argument<6>; .reg .f64 %real<{reals}>;");
        line!(self, ".reg .pred %truth<{}>, %test; .reg .b32 %flag<2>;", truths.max(1));
        for sum in 0..sums {
            line!(
                self,
                ".local .align 8 .b8 running{sum}[{}]; .reg .b64 %sum{sum};",
                size_of::<RunningSum>()
            );
            line!(self, "cvta.local.u64 %sum{sum}, running{sum};");
            for offset in (0..RunningSum::HEAD_BYTES).step_by(8) {
                line!(self, "st.local.u64 [running{sum}+{offset}], 0;");
            }
        }
        // A hint lists its results first.
        let given = code.results.len();
        match code.caller {
            Caller::Launch | Caller::Repetition => {
                line!(self, "ld.param.u64 %word0, [launch+{}];", offset_of!(Launch, inputs));
                line!(self, "ld.param.u64 %word1, [launch+{}];", offset_of!(Launch, output));
            }
            Caller::Reduction => line!(self, "mov.b64 %word0, #{given}#; mov.b64 %word1, #{}#;", given + 1),
            Caller::Interpreter => {
                line!(self, "cvt.u64.u32 %word0, #{given}#;");
                for k in 0..MAX_ELEMENT_OPERANDS * given {
                    line!(self, "mov.b64 %real{k}, #{}#;", given + 1 + k);
                }
            }
        }
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Position { target, position } => {
                let special = match position {
                    Position::ThreadInBlock => "%tid.x",
                    Position::BlockInGrid => "%ctaid.x",
                    Position::BlockCount => "%nctaid.x",
                };
                line!(self, "mov.u32 %flag0, {special}; cvt.u64.u32 {target}, %flag0;");
            }
            Statement::Integer { target, operator, left, right } => {
                let instruction = match operator {
                    IntegerOperator::Add => "add.u64",
                    IntegerOperator::Multiply => "mul.lo.u64",
                    IntegerOperator::Minimum => "min.u64",
                    IntegerOperator::And => "and.b64",
                };
                line!(self, "{instruction} {target}, {left}, {right};");
            }
            Statement::IsLess { target, left, right } => {
                line!(self, "setp.lt.u64 {target}, {left}, {right};")
            }
            // A bit of the exponent is clear. This is one machine instruction, and `testp` is three.
            Statement::IsFinite { target, number } => {
                line!(self, "mov.b64 {{%flag0, %flag1}}, {number}; not.b32 %flag1, %flag1;");
                line!(self, "and.b32 %flag1, %flag1, 0x7ff00000; setp.ne.b32 {target}, %flag1, 0;");
            }
            Statement::IsPositive { target, number } => {
                line!(self, "setp.gt.f64 {target}, {number}, {ZERO};")
            }
            Statement::And { target, left, right } => line!(self, "and.pred {target}, {left}, {right};"),
            Statement::Convert { target, integer } => line!(self, "cvt.rn.f64.u64 {target}, {integer};"),
            Statement::Copy { target, source } => line!(self, "mov.f64 {target}, {source};"),
            Statement::Select { target, condition, if_true, if_false } => {
                line!(self, "selp.f64 {target}, {if_true}, {if_false}, {condition};");
            }
            Statement::LoadAddress { target, from } => {
                line!(self, "{}.u64 {target}, {from};", self.slot_load)
            }
            Statement::LoadCount { target, from } => line!(self, "{}.u32 {target}, {from};", self.slot_load),
            Statement::LoadShared { target, from, encoding } => {
                self.load(self.slot_load, &[*target], *from, *encoding)
            }
            Statement::Load { targets, from, encoding } => {
                self.load("ld.global.nc", targets, *from, *encoding)
            }
            Statement::Store { sources, to, encoding } => self.store(sources, *to, *encoding),
            Statement::Prefetch { condition, at } => line!(self, "@{condition} prefetch.global.L2 {at};"),
            Statement::Call { target, operation, entry, operands } => {
                let name = match entry {
                    Entry::Fast => "fast",
                    Entry::Slow => "slow",
                    Entry::Step => "step",
                };
                let operands = operands.map(|operand| operand.to_string());
                self.call_or_inline(
                    &target.to_string(),
                    symbol(name, *operation),
                    &operands,
                    *entry == Entry::Fast,
                );
            }
            Statement::Lookup { target, table, count, index } => {
                line!(self, "cvt.rzi.u64.f64 %argument0, {index}; cvt.rn.f64.u64 {target}, %argument0;");
                line!(
                    self,
                    "setp.eq.f64 %test, {target}, {index}; setp.lt.and.u64 %test, %argument0, {count}, %test;"
                );
                line!(self, "mad.lo.u64 %argument0, %argument0, 8, {table}; mov.f64 {target}, {NAN};");
                line!(self, "@%test ld.global.nc.f64 {target}, [%argument0];");
            }
            Statement::Accumulate { sum, term, factor } => {
                let arguments = Vec::from_iter(
                    [format!("%sum{sum}"), term.to_string()]
                        .into_iter()
                        .chain(factor.map(|factor| factor.to_string())),
                );
                let callee =
                    if factor.is_some() { "mathblocks_sum_add_product" } else { "mathblocks_sum_add" };
                self.call(None, callee.into(), &arguments);
            }
            Statement::Total { target, sum, divisor } => {
                let arguments = [format!("%sum{sum}"), divisor.to_string()];
                self.call(Some(&target.to_string()), "mathblocks_sum_take".into(), &arguments);
            }
            Statement::Begin { count } => {
                let arguments = self.launch_arguments();
                self.call_or_inline(
                    &count.to_string(),
                    "mathblocks_chain_begin".into(),
                    &arguments[..4],
                    true,
                );
            }
            Statement::Vote { target, operand } => {
                line!(self, "barrier.red.and.pred {target}, 0, {operand};")
            }
            Statement::End { all_finite } => {
                let arguments = self.launch_arguments();
                line!(self, "selp.u64 %argument5, 1, 0, {all_finite};");
                self.call(None, "mathblocks_chain_end".into(), &arguments);
            }
            Statement::Label(label) if self.loops.contains(&label.0) => {
                line!(self, "{label}: .pragma \"nounroll\";")
            }
            Statement::Label(label) => line!(self, "{label}:"),
            Statement::Branch { to, condition, is_uniform } => {
                let guard = condition.map(|condition| format!("@{condition} ")).unwrap_or_default();
                line!(self, "{guard}bra{} {to};", if *is_uniform { ".uni" } else { "" });
            }
        }
    }

    fn load(&mut self, instruction: &str, targets: &[Real], from: Location, encoding: Encoding) {
        if encoding == Encoding::Double {
            let (registers, width) = vector(targets.iter());
            return line!(self, "{instruction}{width}.f64 {registers}, {from};");
        }
        let (registers, width) = flags(targets.len());
        line!(self, "{instruction}{width}.s32 {registers}, {from};");
        for (k, target) in targets.iter().enumerate() {
            line!(self, "setp.ne.s32 %test, %flag{k}, 0; selp.f64 {target}, {ONE}, {ZERO}, %test;");
        }
    }

    fn store(&mut self, sources: &[Real], to: Location, encoding: Encoding) {
        if encoding == Encoding::Double {
            let (registers, width) = vector(sources.iter());
            return line!(self, "st.global{width}.f64 {to}, {registers};");
        }
        for (k, source) in sources.iter().enumerate() {
            line!(self, "setp.gt.f64 %test, {source}, {ZERO}; selp.s32 %flag{k}, 1, 0, %test;");
        }
        let (registers, width) = flags(sources.len());
        line!(self, "st.global{width}.s32 {to}, {registers};");
    }

    /// Loads the first five arguments of the functions that begin and end a chain, and names all six.
    fn launch_arguments(&mut self) -> [String; 6] {
        let offsets = [
            offset_of!(Launch, inputs),
            offset_of!(Launch, input_count),
            offset_of!(Launch, output),
            offset_of!(LaunchWith, 1),
            offset_of!(Launch, workspace),
        ];
        for (k, offset) in offsets.into_iter().enumerate() {
            line!(self, "ld.param.u64 %argument{k}, [launch+{offset}];");
        }
        std::array::from_fn(|k| format!("%argument{k}"))
    }

    /// `ptxas` inlines no call, so a function that is to overlap its neighbours has its own text put in place.
    fn call_or_inline(&mut self, result: &str, callee: String, arguments: &[String], inlines: bool) {
        let inlines = inlines && self.printed.ptx.len() < MAX_INLINED_BYTES;
        let Some(body) = inlines.then(|| self.functions.inlined(&callee, result, arguments)).flatten() else {
            return self.call(Some(result), callee, arguments);
        };
        self.printed.ptx += &body;
        // The body may name its tables.
        self.printed.callees.insert(callee);
    }

    /// A call in which every argument and the result have 64 bits.
    fn call(&mut self, result: Option<&str>, callee: String, arguments: &[String]) {
        line!(self, "  {{");
        for (k, argument) in arguments.iter().enumerate() {
            line!(self, ".param .b64 a{k}; st.param.b64 [a{k}], {argument};");
        }
        let list = (0..arguments.len()).map(|k| format!("a{k}")).collect::<Vec<_>>().join(", ");
        match result {
            Some(result) => {
                line!(self, ".param .b64 r; call (r), {callee}, ({list}); ld.param.b64 {result}, [r];")
            }
            None => line!(self, "call {callee}, ({list});"),
        }
        line!(self, "  }}");
        self.printed.callees.insert(callee);
    }
}
