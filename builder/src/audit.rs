//! What PTX must not hold if it is to give the CPU's bits and load everywhere.

use std::collections::HashSet;
use std::fmt;

use crate::compiler::TARGET;
use crate::module::{Module, code};
use crate::rewrite::LINK;

/// The most stack for one thread. The driver reserves it for every thread that could be resident.
const MAX_STACK_BYTES: usize = 2304;

/// A thing that the audit forbids.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rule {
    /// An instruction whose result is not IEEE 754's: `.approx`, or `div.full`.
    Approximate,
    /// `.ftz`, which flushes subnormal numbers to zero.
    FlushToZero,
    /// Arithmetic without a rounding mode, which `ptxas` may fuse.
    NoRoundingMode,
    /// An atomic on floating-point numbers, whose result depends on the order of arrival.
    FloatAtomic,
    /// A symbol that nothing defines.
    Extern,
    /// A `.target` other than `sm_75`.
    WrongTarget,
    /// More than 2,304 bytes of stack, or no bound on it: recursion, or an indirect call.
    Stack,
    /// A `trap`, which is what a panic becomes.
    Trap,
    /// A kernel that should be there and is not.
    MissingKernel,
}

/// One place where PTX breaks a [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// What is forbidden.
    pub rule: Rule,
    /// The instruction or the function.
    pub place: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let what = match self.rule {
            Rule::Approximate => "an approximate instruction",
            Rule::FlushToZero => "subnormal numbers are flushed",
            Rule::NoRoundingMode => "arithmetic without a rounding mode",
            Rule::FloatAtomic => "a floating-point atomic",
            Rule::Extern => "an undefined symbol",
            Rule::WrongTarget => "the target is not sm_75",
            Rule::Stack => "the stack is too large or has no bound",
            Rule::Trap => "a possible panic",
            Rule::MissingKernel => "a kernel is missing",
        };
        write!(f, "{what}: {}", self.place)
    }
}

/// Every place where `ptx` breaks a [`Rule`]. It must hold a kernel, and one for each operation that it holds.
pub fn audit(ptx: &str) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut report = |rule, place| violations.push(Violation { rule, place });
    let target = ptx.lines().map(code).find(|line| line.starts_with(".target")).unwrap_or("no .target");
    if target.split_whitespace().nth(1) != Some(TARGET) {
        report(Rule::WrongTarget, target.into());
    }
    for line in ptx.lines().map(code).filter(|line| line.starts_with(".extern") && !line.contains(LINK)) {
        report(Rule::Extern, line.into());
    }
    let module = Module::parse(ptx);
    let mut stacks = vec![Stack::Unvisited; module.definitions.len()];
    for (index, definition) in module.definitions.iter().enumerate() {
        for statement in module.text(index).lines().flat_map(|line| code(line).split(';')) {
            if let Some(rule) = broken_rule(statement) {
                report(rule, format!("`{}` in {}", statement.trim(), definition.name));
            }
        }
        if module.text(index).starts_with(".visible") {
            match stack_bytes(&module, index, &mut stacks) {
                Some(bytes) if bytes <= MAX_STACK_BYTES => {}
                Some(bytes) => report(Rule::Stack, format!("{bytes} bytes in {}", definition.name)),
                None => report(Rule::Stack, format!("recursion in {}", definition.name)),
            }
        }
    }
    missing_kernels(&module).into_iter().for_each(|place| report(Rule::MissingKernel, place));
    violations
}

fn missing_kernels(module: &Module) -> Vec<String> {
    let kernels: HashSet<_> = module.kernels().collect();
    if kernels.is_empty() {
        return vec!["the module has none".into()];
    }
    let dispatched = module.definitions.iter().filter_map(|definition| {
        let numbers = definition.name.strip_prefix("mathblocks_operation_")?;
        numbers.starts_with(|c: char| c.is_ascii_digit()).then(|| format!("mathblocks_kernel_{numbers}"))
    });
    dispatched.filter(|kernel| !kernels.contains(&**kernel)).collect()
}

fn broken_rule(statement: &str) -> Option<Rule> {
    // Braces, a label and a predicate may come before the instruction.
    let mut words = statement.split(|c: char| c.is_whitespace() || c == '{' || c == '}');
    let instruction =
        words.find(|word| !(word.is_empty() || word.starts_with('@') || word.ends_with(':')))?;
    let name = instruction.split('.').next()?;
    let has = |wanted: &[&str]| instruction.split('.').skip(1).any(|modifier| wanted.contains(&modifier));
    let on_floats = || has(&["f16", "f16x2", "bf16", "bf16x2", "f32", "f64"]);
    match name {
        _ if has(&["approx", "full"]) => Some(Rule::Approximate),
        _ if has(&["ftz"]) => Some(Rule::FlushToZero),
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if on_floats() => {
            (!has(&["rn", "rz", "rm", "rp"])).then_some(Rule::NoRoundingMode)
        }
        "atom" | "red" if on_floats() => Some(Rule::FloatAtomic),
        "trap" => Some(Rule::Trap),
        _ => statement.contains(".callprototype").then_some(Rule::Stack),
    }
}

#[derive(Clone, Copy)]
enum Stack {
    Unvisited,
    /// `None` while its callees are being visited, and for good if one of them leads back.
    Bytes(Option<usize>),
}

/// The local memory along the deepest chain of calls from a definition.
fn stack_bytes(module: &Module, index: usize, stacks: &mut [Stack]) -> Option<usize> {
    if let Stack::Bytes(bytes) = stacks[index] {
        return bytes;
    }
    stacks[index] = Stack::Bytes(None);
    let arrays = module.text(index).lines().map(code).filter(|line| line.starts_with(".local"));
    let own: usize = arrays.filter_map(|line| line.split(['[', ']']).nth(1)?.parse::<usize>().ok()).sum();
    let mut deepest = 0;
    for callee in module.references(index) {
        deepest = deepest.max(stack_bytes(module, callee, stacks)?);
    }
    stacks[index] = Stack::Bytes(Some(own + deepest));
    Some(own + deepest)
}
