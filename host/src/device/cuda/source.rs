//! The PTX of one kernel: cut from the embedded module, with its links bound.

use std::sync::LazyLock;

use mathblocks_builder::Module;

use super::glue::{self, Glue};
use crate::device::driver::Code;
use crate::plan::{End, Work};
use crate::{ErrorKind, Operation, Result};

static OPERATIONS: LazyLock<Module> = LazyLock::new(|| Module::parse(crate::consumer::OPERATIONS_PTX));

/// The name of one of an operation's entry points.
pub fn symbol(entry: &str, operation: Operation) -> String {
    format!("mathblocks_{entry}_{}_{}", operation.family(), operation.opcode())
}

/// The name of a kernel, and a module that holds it and all that it reaches.
pub fn of(code: &Code) -> Result<(String, String)> {
    let task = |link, operation| (link, symbol("task", operation));
    let (name, links, glue) = match code {
        Code::Step(Work::Operation(operation)) => (symbol("kernel", *operation), vec![], Glue::default()),
        Code::Step(Work::Panel(panel)) => {
            ("mathblocks_panel".into(), vec![task("line", panel.operation)], Glue::default())
        }
        Code::Step(Work::Chain(chain)) => match chain.end {
            End::Reduction(operation) => (symbol("reduce", operation), vec![], glue::terms(chain)),
            End::Array(_) | End::Samples => (glue::KERNEL.into(), vec![], glue::kernel(chain)),
        },
        Code::Repeat(Work::Operation(operation)) => {
            ("mathblocks_repeat".into(), vec![task("task", *operation)], Glue::default())
        }
        Code::Repeat(Work::Panel(panel)) => {
            let links = vec![("task", "mathblocks_task_panel".into()), task("line", panel.operation)];
            ("mathblocks_repeat".into(), links, Glue::default())
        }
        Code::Step(Work::Custom(_)) | Code::Repeat(_) => unreachable!("the worker has no such kernel"),
        Code::Interpreter(operations) => ("mathblocks_interpret".into(), vec![], glue::elements(operations)),
        Code::Choice => ("mathblocks_kernel_choice".into(), vec![], Glue::default()),
        Code::Gathering => ("mathblocks_kernel_gathering".into(), vec![], Glue::default()),
        Code::Census => ("mathblocks_kernel_census".into(), vec![], Glue::default()),
    };
    let kernels = if name == glue::KERNEL { vec![] } else { vec![&*name] };
    let private: Vec<_> =
        links.iter().map(|(_, target)| target).chain(&glue.callees).map(String::as_str).collect();
    let ptx = OPERATIONS.extract_with(&kernels, &private, if glue.mark.is_some() { "" } else { &glue.ptx });
    let mut ptx = ptx.map_err(|error| ErrorKind::Internal(error.to_string()))?;
    for (link, target) in links {
        ptx = ptx.replace(&format!("mathblocks_link_{link}"), &target);
    }
    let Some(mark) = glue.mark else { return Ok((name, ptx)) };
    let bound = ptx.split_inclusive('\n').map(|line| match line.trim().strip_prefix(mark) {
        Some(registers) => {
            let fill = |text: String, (k, register)| text.replace(&format!("#{k}#"), register);
            format!(" {{\n{} }}\n", registers.split_whitespace().enumerate().fold(glue.ptx.clone(), fill))
        }
        None => line.into(),
    });
    Ok((name, bound.collect()))
}

/// A function's body as a block that reads these registers and writes that one, unless it needs a
/// frame or parts of its arguments. The body's own registers and labels are local to the block.
pub fn spliced(function: &str, result: &str, arguments: &[String]) -> Option<String> {
    let (_, body) = OPERATIONS.definition(function)?.trim_end().strip_suffix('}')?.split_once("\n{")?;
    let (mut block, parameter) = (String::from(" {\n"), format!("[{function}_param_"));
    for line in body.lines().map(str::trim).filter(|line| !line.is_empty()) {
        if let Some((load, number)) = line.split_once(&parameter) {
            let argument = arguments.get(number.strip_suffix("];")?.parse::<usize>().ok()?)?;
            block += &format!("mov.b64{}{argument};\n", load.strip_prefix("ld.param.b64")?);
        } else if let Some((store, word)) = line.split_once("[func_retval0]") {
            block += &format!("mov.b64{}{result}{word}\n", store.strip_prefix("st.param.b64")?);
        } else if [".local", "func_retval0", "_param_"].iter().any(|word| line.contains(word)) {
            return None;
        } else {
            block += &format!(" {}\n", line.replace("ret;", "bra RETURNED;"));
        }
    }
    Some(block + "RETURNED:\n }\n")
}

/// Fits a module's one kernel to the device.
pub fn specialize(ptx: &str, code: &Code, compute_capability: (u32, u32)) -> String {
    /// Marks the lines for the matrix unit, whose bits have been checked on this architecture only.
    const MATRIX_UNIT: &str = "//sm_90 ";
    if !ptx.contains(MATRIX_UNIT) {
        // Four blocks on a multiprocessor hide more latency than the spills cost. A product's tile needs every register.
        let body = ptx.find(".entry").and_then(|entry| Some(entry + ptx[entry..].find("\n{")?)).unwrap_or(0);
        let registers = match code.streamed_chain() {
            // A loop that reads ahead needs fewer threads to hide the latency, and overlaps more elements.
            Some(chain) if glue::reads_ahead(chain) => 80,
            Some(_) => 64,
            // A Fourier pass holds sixteen complex numbers in each thread.
            None if ptx.contains("joined_pass") => 168,
            None => 128,
        };
        format!("{}\n.maxnreg {registers}{}", &ptx[..body], &ptx[body..])
    } else if compute_capability == (9, 0) {
        ptx.replacen(".version 7.0", ".version 7.8", 1)
            .replacen(".target sm_75", ".target sm_90", 1)
            .replace(MATRIX_UNIT, "")
    } else {
        ptx.into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Chain, Port, Schedule};
    use crate::{Kind, NamedBuilder, Type};

    fn assemble(name: &str, code: Code) {
        let ptx = of(&code).unwrap().1;
        assert_eq!(mathblocks_builder::audit(&ptx), [], "{name}");
        let calls =
            ptx.lines().filter(|line| line.contains("call") && line.contains("mathblocks_task_10_23,"));
        assert!(calls.count() <= 1, "the compiler has copied a call that all threads must make together");
        let directory = tempfile::tempdir().unwrap();
        let directory =
            std::env::var_os("MATHBLOCKS_KEEP_PTX").map_or(directory.path().into(), std::path::PathBuf::from);
        let file = directory.join(name).with_extension("ptx");
        std::fs::write(&file, specialize(&ptx, &code, (7, 5))).unwrap();
        let status = std::process::Command::new("ptxas").current_dir(&directory).arg(&file).status();
        assert!(status.expect("ptxas on the PATH").success(), "{name}");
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
            .apply("power", "scalar.exponential@1", &["c"])
            .apply("ratio", "scalar.divide@1", &["power", "c"]);
        let program = |output| builder.clone().output(output, output).build().unwrap();
        let last = |output| program(output).schedule().steps.last().unwrap().work.clone();
        ["grew", "sine", "dot", "mean", "sums"]
            .into_iter()
            .for_each(|name| assemble(name, Code::Step(last(name))));

        let Schedule { steps, outputs, .. } = Schedule::unfused(&program("ratio"));
        for (name, port) in [("column", Port::Numbers), ("index", Port::Index)] {
            assemble(
                name,
                Code::Step(Work::Chain(Chain::new(&steps, &outputs, |_| port, End::Samples).0.into())),
            );
        }
        assemble("panels", Code::Repeat(last("sums")));
        assemble("means", Code::Repeat(Work::Operation(Operation::find("vector.mean@1").unwrap())));
        let mut functions =
            Vec::from_iter(Operation::all().filter(|operation| operation.element_function().is_some()));
        functions.retain(|operation| operation.0.result.kind.rank() == 1);
        functions.sort_by_key(|operation| operation.number());
        assemble("interpreter", Code::Interpreter(functions.into()));
    }
}
