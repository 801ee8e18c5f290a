//! The PTX of one kernel: cut from the embedded module, with its links bound.

use std::sync::LazyLock;

use mathblocks_builder::{KernelPtx, Module};
use mathblocks_ops::runtime::panel::Mode;

use super::print::{self, Printed};
use crate::plan::kernel::End;
use crate::plan::{Panel, Work};
use crate::worker::device::launch::Code;
use crate::worker::device::thread_code::{Caller, ThreadCode, reads_ahead};
use crate::{ErrorKind, Operation, Result};

pub const OPERATIONS_PTX: &str = include_str!(concat!(env!("OUT_DIR"), "/operations.ptx"));

/// With the index from the build, only the pages of the kernels in use are ever read.
static OPERATIONS: LazyLock<Module> = LazyLock::new(|| {
    let index = include_str!(concat!(env!("OUT_DIR"), "/operations.index"));
    Module::with_index(OPERATIONS_PTX, index).expect("the build wrote both")
});

/// The name of one of an operation's entry points.
pub fn symbol(entry: &str, operation: Operation) -> String {
    format!("mathblocks_{entry}_{}_{}", operation.family(), operation.opcode())
}

/// A module that holds one kernel and all that it reaches.
pub struct Source {
    pub name: String,
    pub ptx: String,
}

/// A link of a kernel, and the function that it is bound to.
struct Binding {
    link: &'static str,
    function: String,
}

/// The end of the names of a panel's kernel and of its task.
fn panel_entry(panel: &Panel) -> &'static str {
    match panel.pattern.mode() {
        Mode::Plain => "panel",
        Mode::Series | Mode::Present => "panel_holes",
        Mode::Groups => "panel_groups",
    }
}

fn kernel_name(code: &Code) -> String {
    match code {
        Code::Step(Work::Operation(operation)) => symbol("kernel", *operation),
        Code::Step(Work::Panel(panel)) => format!("mathblocks_{}", panel_entry(panel)),
        Code::Step(Work::Chain(kernel)) => match kernel.end {
            End::Reduction(operation) => symbol("reduce", operation),
            End::Array(_) | End::Samples => print::KERNEL.into(),
        },
        Code::Step(Work::Custom(_) | Work::Loop) => unreachable!("the worker refuses it"),
        Code::Repeat(_) => "mathblocks_repeat".into(),
        Code::Interpreter(_) => "mathblocks_interpret".into(),
        Code::Tapes(_) => "mathblocks_tapes".into(),
        Code::Choice => "mathblocks_kernel_choice".into(),
        Code::Gathering => "mathblocks_kernel_gathering".into(),
        Code::ColumnSummary => "mathblocks_kernel_column_summary".into(),
    }
}

fn bindings(code: &Code) -> Vec<Binding> {
    let task = |link, operation| Binding { link, function: symbol("task", operation) };
    match code {
        Code::Step(Work::Panel(panel)) => vec![task("line", panel.operation)],
        Code::Repeat(Work::Operation(operation)) => vec![task("task", *operation)],
        Code::Repeat(Work::Panel(panel)) => {
            vec![
                Binding { link: "task", function: format!("mathblocks_task_{}", panel_entry(panel)) },
                task("line", panel.operation),
            ]
        }
        Code::Repeat(Work::Chain(_)) => vec![Binding { link: "task", function: print::TASK.into() }],
        _ => Vec::new(),
    }
}

/// The registers of a thread, unless the kernel's own hints ask for more.
fn registers(code: &Code) -> u32 {
    match code.streamed() {
        // A loop that reads ahead needs fewer threads to hide the latency, and overlaps more elements.
        Some(kernel) if reads_ahead(kernel) => 80,
        // A thread that carries a state through a loop gains more from registers than from neighbours.
        Some(kernel) if !kernel.is_straight() => 96,
        Some(_) => 64,
        None => KernelPtx::USUAL_REGISTERS,
    }
}

impl Source {
    pub fn of(code: &Code, compute_capability: (u32, u32)) -> Result<Self> {
        let name = kernel_name(code);
        let ptx = linked(code, &name).and_then(|kernel| kernel.finish(registers(code), compute_capability));
        Ok(Self { name, ptx: ptx.map_err(|error| ErrorKind::Internal(error.to_string()))? })
    }
}

fn linked(code: &Code, name: &str) -> Result<KernelPtx, mathblocks_builder::Error> {
    let generated = ThreadCode::of(code);
    let Printed { ptx, callees } =
        generated.as_ref().map(|code| print::print(code, &OPERATIONS)).unwrap_or_default();
    let caller = generated.map(|code| code.caller);
    let bindings = bindings(code);
    let private = Vec::from_iter(
        bindings
            .iter()
            .map(|binding| &binding.function)
            .filter(|name| *name != print::TASK)
            .chain(&callees)
            .map(String::as_str),
    );
    let module = match caller {
        Some(Caller::Launch) => OPERATIONS.extract_with(&[], &private, &ptx),
        Some(Caller::Repetition) => OPERATIONS.extract_with(&[name], &private, &ptx),
        _ => OPERATIONS.extract_with(&[name], &private, ""),
    };
    let mut kernel = KernelPtx::new(name, module?);
    bindings.iter().try_for_each(|binding| kernel.bind(binding.link, &binding.function))?;
    match caller {
        Some(Caller::Reduction) => kernel.expand("//link_terms", &ptx)?,
        Some(Caller::Interpreter) => kernel.expand("//link_elements", &ptx)?,
        Some(Caller::Launch | Caller::Repetition) | None => {}
    }
    Ok(kernel)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::kernel::Port;
    use crate::plan::{ChainBuilder, Schedule, sample};
    use crate::{Kind, NamedBuilder, Type};

    fn assemble(name: &str, code: Code) {
        let ptx = Source::of(&code, (7, 5)).unwrap().ptx;
        assert_eq!(mathblocks_builder::audit(&ptx), [], "{name}");
        let calls =
            ptx.lines().filter(|line| line.contains("call") && line.contains("mathblocks_task_10_23,"));
        assert!(calls.count() <= 1, "the compiler has copied a call that all threads must make together");
        let directory = tempfile::tempdir().unwrap();
        let directory =
            std::env::var_os("MATHBLOCKS_KEEP_PTX").map_or(directory.path().into(), std::path::PathBuf::from);
        let file = directory.join(name).with_extension("ptx");
        std::fs::write(&file, ptx).unwrap();
        let status = std::process::Command::new("ptxas").current_dir(&directory).arg(&file).status();
        assert!(status.expect("ptxas on the PATH").success(), "{name}");
    }

    fn whole_sample(program: &crate::Program) -> Code {
        let source = &|node: usize| {
            let constant = program.node(node).constant().cloned();
            Some(constant.map_or(sample::Source::Column(Port::Index), |value| sample::Source::Shared {
                value,
                is_literal: true,
            }))
        };
        let outputs = Vec::from_iter(program.outputs().map(|(_, id)| id.index()));
        let lowered = sample::lower(
            program,
            &outputs,
            &sample::Request { source, measured: &[], inlines_literals: true },
        );
        Code::Step(Work::Chain(lowered.ok().expect("it fits one kernel").kernel.into()))
    }

    /// A copy in each arm of a branch would break the rule that all threads reach one instruction.
    #[test]
    fn the_two_aligned_barriers_are_not_copied() {
        assert_eq!(OPERATIONS_PTX.matches("barrier.sync.aligned").count(), 2);
    }

    #[test]
    fn generated_and_linked_kernels_pass_the_audit_and_assemble() {
        let mut builder = NamedBuilder::new();
        builder
            .input("x", Type::vector())
            .input("c", Type::scalar())
            .input("m", Type::matrix())
            .input("mask", Type::new(Kind::BooleanVector))
            .apply("scaled", "vector.scale@1", &["x", "c"])
            .apply("chosen", "vector.select@1", &["mask", "scaled", "x"])
            .apply("grew", "vector.greater-than@1", &["chosen", "x"])
            .apply("sine", "vector.sine@1", &["scaled"])
            .apply("dot", "vector.dot@1", &["sine", "chosen"])
            .apply("mean", "vector.mean@1", &["scaled"])
            .apply("sums", "each-column:vector.cumulative-sum@1", &["m"])
            .apply("tail", "vector.regularized-incomplete-beta@1", &["x", "sine", "scaled"])
            .apply("power", "scalar.exponential@1", &["c"])
            .apply("ratio", "scalar.divide@1", &["power", "c"]);
        let program = |output| builder.clone().output(output, output).build().unwrap();
        let last = |output| program(output).schedule().steps.last().unwrap().work.clone();
        ["grew", "sine", "dot", "mean", "sums", "tail"]
            .into_iter()
            .for_each(|name| assemble(name, Code::Step(last(name))));

        let Schedule { steps, outputs, .. } = Schedule::unfused(&program("ratio"));
        for (name, port) in [("column", Port::Numbers), ("index", Port::Index)] {
            let mut builder = ChainBuilder::new(|_| port);
            steps.iter().for_each(|step| builder.add_step(step));
            let kernel = builder.finish(outputs.iter().copied(), End::Samples).kernel;
            assemble(name, Code::Step(Work::Chain(kernel.into())));
        }
        let looping = crate::worker::device::kernel_tests::collatz_steps();
        assemble("loop", Code::Step(Work::Chain(looping.into())));
        for (name, text) in [
            ("asian", include_str!("../../../../../examples/models/asian.mb")),
            ("heston", include_str!("../../../../../examples/models/heston.mb")),
            ("jumps", include_str!("../../../../../examples/models/jumps.mb")),
            (
                "table",
                "input i: scalar; output y = [1, 2, 3, 4, 5, 6, 7, 8, 9, 1, 2, 3, 4, 5, 6, 7, 8][i] + dot([i, 1], [i, i])",
            ),
        ] {
            assemble(name, whole_sample(&crate::Program::from_text(text).unwrap()));
        }
        let cells = crate::Program::from_text("input x: series; output y = if(x > 0, log(x), x)").unwrap();
        let cells = &cells.schedule().steps[0].work;
        assemble("cells", Code::Step(cells.clone()));
        assemble("repeated-cells", Code::Repeat(cells.clone()));
        assemble("panels", Code::Repeat(last("sums")));
        assemble("means", Code::Repeat(Work::Operation(Operation::find("vector.mean@1").unwrap())));
        let mut functions =
            Vec::from_iter(Operation::all().filter(|operation| operation.element_function().is_some()));
        functions.retain(|operation| operation.0.result.kind.rank() == 1);
        functions.sort_by_key(|operation| operation.number());
        assemble("interpreter", Code::Interpreter(functions.into()));
        let functions =
            ["add", "subtract", "multiply", "divide-or", "sine", "cosine", "absolute", "logarithm-or"];
        let mut functions = functions.map(|name| Operation::find(&format!("scalar.{name}@1")).unwrap());
        functions.sort_by_key(|operation| operation.number());
        assemble("tapes", Code::Tapes(functions.into()));
    }
}
