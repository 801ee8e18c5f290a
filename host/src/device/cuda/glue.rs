//! The kernel of a chain. It only loads, calls the operations' element functions, and stores: it
//! holds no arithmetic on values, and none of the user's text.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::mem::offset_of;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{BLOCK_THREADS, Launch};

use crate::Kind;
use crate::plan::Chain;

pub const KERNEL: &str = "mathblocks_chain";

/// PTX text, and the functions that it calls.
#[derive(Default)]
struct Text {
    ptx: String,
    callees: BTreeSet<String>,
}

macro_rules! emit {
    ($text:expr, $($format:tt)*) => { writeln!($text.ptx, $($format)*).expect("a string takes any text") };
}

impl Text {
    /// A call in which every argument and the result have 64 bits.
    fn call(&mut self, result: Option<&str>, callee: String, arguments: &[String]) {
        emit!(self, "{{");
        for (k, argument) in arguments.iter().enumerate() {
            emit!(self, ".param .b64 a{k}; st.param.b64 [a{k}], {argument};");
        }
        let list = (0..arguments.len()).map(|k| format!("a{k}")).collect::<Vec<_>>().join(", ");
        match result {
            Some(result) => {
                emit!(self, ".param .b64 r; call (r), {callee}, ({list}); ld.param.b64 {result}, [r];")
            }
            None => emit!(self, "call {callee}, ({list});"),
        }
        emit!(self, "}}");
        self.callees.insert(callee);
    }

    /// Puts the global address of the payload of the slot at `slot` in `register`.
    fn payload(&mut self, register: &str, slot: &str, offset: usize) {
        let field = offset + offset_of!(Slot, data_pointer);
        emit!(self, "ld.u64 {register}, [{slot}+{field}]; cvta.to.global.u64 {register}, {register};");
    }

    /// Turns the integer in `%flag` into 0 or 1 in `register`.
    fn widen_flag(&mut self, register: &str) {
        emit!(
            self,
            "setp.ne.s32 %p, %flag, 0; selp.f64 {register}, 0d3FF0000000000000, 0d0000000000000000, %p;"
        );
    }
}

/// The names of the functions that the kernel calls, and its text.
pub fn chain_kernel(chain: &Chain) -> (BTreeSet<String>, String) {
    // A short chain waits for memory, so each thread loads several elements before it computes.
    let ahead = if chain.links.len() <= 8 && chain.inputs.len() <= 8 { 4 } else { 1 };
    let value = |register: usize, element: usize| match chain.inputs.get(register) {
        Some(kind) if kind.rank() == 0 => format!("%v{}", register * ahead),
        _ => format!("%v{}", register * ahead + element),
    };
    let (mut text, arrays) = (Text::default(), chain.arrays().to_string());
    prologue(&mut text, chain, ahead, &value);
    let launch = ["%inputs", "%input_count", "%output", &arrays, "%workspace", "%finite"].map(String::from);
    if chain.per_sample {
        emit!(text, "ld.s32 %flag, [%output+{}]; cvt.u64.s32 %count, %flag;", offset_of!(Slot, count));
    } else {
        text.call(Some("%count"), "mathblocks_chain_begin".into(), &launch[..4]);
    }

    emit!(text, "sub.u64 %last, %count, 1;\nNEXT:\nsetp.ge.u64 %p, %first, %count; @%p bra END;");
    for element in 0..ahead {
        emit!(text, "add.u64 %index, %first, {}; min.u64 %index, %index, %last;", element * BLOCK_THREADS);
        for (k, &kind) in chain.inputs.iter().enumerate().filter(|(_, kind)| kind.rank() > 0) {
            emit!(text, "mad.lo.u64 %address, %index, {}, %in{k};", kind.element_bytes());
            if kind == Kind::BooleanVector {
                emit!(text, "ld.global.s32 %flag, [%address];");
                text.widen_flag(&value(k, element));
            } else {
                emit!(text, "ld.global.f64 {}, [%address];", value(k, element));
            }
        }
    }
    for element in 0..ahead {
        for link in &chain.links {
            let callee =
                format!("mathblocks_element_{}_{}", link.operation.family(), link.operation.opcode());
            text.call(
                Some(&value(link.target, element)),
                callee,
                &link.operands.map(|register| value(register, element)),
            );
        }
        emit!(
            text,
            "add.u64 %index, %first, {}; setp.lt.u64 %inside, %index, %count;",
            element * BLOCK_THREADS
        );
        for (k, &(register, kind)) in chain.outputs.iter().enumerate() {
            let result = value(register, element);
            emit!(text, "testp.finite.f64 %p, {result}; selp.b64 %finite, %finite, 0, %p;");
            emit!(text, "mad.lo.u64 %address, %index, {}, %out{k};", kind.element_bytes());
            if kind == Kind::BooleanVector {
                emit!(text, "setp.ne.f64 %p, {result}, 0d0000000000000000; selp.s32 %flag, 1, 0, %p;");
                emit!(text, "@%inside st.global.s32 [%address], %flag;");
            } else {
                emit!(text, "@%inside st.global.f64 [%address], {result};");
            }
        }
    }
    emit!(text, "add.u64 %first, %first, %stride; bra NEXT;\nEND:");
    if !chain.per_sample {
        text.call(None, "mathblocks_chain_end".into(), &launch);
    }
    emit!(text, "ret;\n}}");
    (text.callees, text.ptx)
}

/// Declares the registers, and loads all that is the same for every element.
fn prologue(text: &mut Text, chain: &Chain, ahead: usize, value: &dyn Fn(usize, usize) -> String) {
    emit!(text, ".visible .entry {KERNEL}(.param .align 8 .b8 launch[{}])\n{{", size_of::<Launch>());
    emit!(
        text,
        ".reg .pred %p, %inside; .reg .b32 %flag, %thread, %block, %blocks; .reg .f64 %v<{}>;",
        chain.registers * ahead
    );
    emit!(text, ".reg .b64 %inputs, %input_count, %output, %workspace, %finite, %slot, %address;");
    emit!(
        text,
        ".reg .b64 %count, %last, %first, %index, %stride, %in<{}>, %out<{}>;",
        chain.inputs.len(),
        chain.outputs.len()
    );
    for (register, offset) in [
        ("%inputs", offset_of!(Launch, inputs)),
        ("%input_count", offset_of!(Launch, input_count)),
        ("%output", offset_of!(Launch, output)),
        ("%workspace", offset_of!(Launch, workspace)),
    ] {
        emit!(text, "ld.param.u64 {register}, [launch+{offset}];");
    }
    for (k, &kind) in chain.inputs.iter().enumerate() {
        emit!(text, "ld.u64 %slot, [%inputs+{}];", 8 * k);
        match kind {
            Kind::Scalar => {
                emit!(text, "ld.f64 {}, [%slot+{}];", value(k, 0), offset_of!(Slot, scalar_value))
            }
            Kind::Boolean => {
                emit!(text, "ld.s32 %flag, [%slot+{}];", offset_of!(Slot, boolean_value));
                text.widen_flag(&value(k, 0));
            }
            _ => text.payload(&format!("%in{k}"), "%slot", 0),
        }
    }
    for k in 0..chain.outputs.len() {
        text.payload(&format!("%out{k}"), "%output", k * size_of::<Slot>());
    }
    let tile = BLOCK_THREADS * ahead;
    emit!(
        text,
        "mov.u32 %thread, %tid.x; mov.u32 %block, %ctaid.x; mov.u32 %blocks, %nctaid.x; mov.u64 %finite, 1;"
    );
    emit!(
        text,
        "cvt.u64.u32 %first, %thread; mad.wide.u32 %first, %block, {tile}, %first; mul.wide.u32 %stride, %blocks, {tile};"
    );
}

#[cfg(test)]
mod tests {
    use crate::batch::Batch;
    use crate::plan::Work;
    use crate::{BatchInput, Kind, NamedBuilder, Type, Value};

    fn assemble(work: &Work) {
        let ptx = super::super::kernel_source(work).unwrap().1;
        let directory = std::env::temp_dir().join(format!("mathblocks-glue-{}", std::process::id()));
        std::fs::create_dir_all(&directory).unwrap();
        std::fs::write(directory.join("chain.ptx"), &ptx).unwrap();
        let status = std::process::Command::new("ptxas").current_dir(&directory).arg("chain.ptx").status();
        std::fs::remove_dir_all(&directory).unwrap();
        assert!(status.expect("ptxas on the PATH").success());
        assert_eq!(mathblocks_builder::audit(&ptx), []);
    }

    #[test]
    fn generated_kernels_pass_the_audit_and_assemble() {
        let fused = NamedBuilder::new()
            .input("x", Type::vector())
            .input("c", Type::scalar())
            .input("mask", Type::new(Kind::BooleanVector))
            .apply("scaled", "vector.scale@1", &["x", "c"])
            .apply("chosen", "vector.select@1", &["mask", "scaled", "x"])
            .apply("grew", "vector.greater-than@1", &["chosen", "x"])
            .output("grew", "grew")
            .build()
            .unwrap();
        assemble(&fused.schedule().steps[0].work);
        let mut builder = NamedBuilder::new();
        builder.input("x", Type::scalar()).constant("c", Value::scalar(2.0).unwrap());
        let scalars = builder.apply("y", "scalar.divide@1", &["x", "c"]).output("y", "y").build().unwrap();
        assemble(&Work::Chain(
            Batch::new(&scalars, &[("x", BatchInput::Scalars(&[]))]).unwrap().chain.into(),
        ));
    }
}
