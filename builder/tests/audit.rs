//! The audit refuses each thing that it forbids, and a module can be cut to what a kernel reaches.

use mathblocks_builder::{Module, Rule, audit};

const HEADER: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";

fn function(signature: &str, body: &str) -> String {
    format!("{signature}()\n{{\n\t{body}\n\tret;\n}}\n")
}

fn kernel(body: &str) -> String {
    format!("{HEADER}{}", function(".visible .entry kernel", body))
}

fn broken(ptx: &str) -> Vec<Rule> {
    audit(ptx).into_iter().map(|violation| violation.rule).collect()
}

#[test]
fn exact_instructions_pass() {
    let body = "add.rn.f64 %a, %b, %c; fma.rn.f32 %a, %b, %c, %d; add.s64 %a, %b, 1; // not add.f64\n\
                atom.relaxed.gpu.add.u64 %a, [%b], %c; .local .align 8 .b8 __local_depot0[2048];";
    assert_eq!(broken(&kernel(body)), []);
}

#[test]
fn each_inexact_instruction_is_refused() {
    for (instruction, rule) in [
        ("rsqrt.approx.f64 %a, %b;", Rule::Approximate),
        ("div.full.f32 %a, %b, %c;", Rule::Approximate),
        ("add.rn.ftz.f32 %a, %b, %c;", Rule::FlushToZero),
        ("add.f64 %a, %b, %c;", Rule::NoRoundingMode),
        ("@%p1 mul.f32 %a, %b, %c;", Rule::NoRoundingMode),
        ("{ mov.b64 %a, %b; sub.f64 %a, %b, %c; }", Rule::NoRoundingMode),
        ("atom.global.add.f64 %a, [%b], %c;", Rule::FloatAtomic),
        ("red.add.f32 [%b], %c;", Rule::FloatAtomic),
        ("trap;", Rule::Trap),
        ("prototype_0 : .callprototype ()_ ();", Rule::Stack),
    ] {
        assert_eq!(broken(&kernel(instruction)), [rule], "{instruction}");
    }
}

#[test]
fn an_undefined_symbol_is_refused() {
    let ptx = format!("{}.extern .func (.param .b32 func_retval0) memcmp\n(\n)\n;\n", kernel(""));
    assert_eq!(broken(&ptx), [Rule::Extern]);
    assert!(audit(&ptx)[0].to_string().contains("memcmp"));
}

#[test]
fn a_wrong_or_missing_target_is_refused() {
    assert_eq!(broken(&kernel("").replace("sm_75", "sm_30")), [Rule::WrongTarget]);
    assert_eq!(broken(&kernel("").replace(".target sm_75", "")), [Rule::WrongTarget]);
}

#[test]
fn missing_kernels_are_noticed() {
    assert_eq!(broken(HEADER), [Rule::MissingKernel]);
    let dispatched = kernel("") + &function(".visible .func mathblocks_operation_2_7", "");
    assert_eq!(audit(&dispatched)[0].to_string(), "a kernel is missing: mathblocks_kernel_2_7");
    assert_eq!(broken(&(dispatched + &function(".visible .entry mathblocks_kernel_2_7", ""))), []);
}

#[test]
fn the_stack_adds_up_along_calls_and_recursion_has_no_bound() {
    let frame = ".local .align 8 .b8 __local_depot0[1500];";
    let deep = kernel(&format!("{frame}\ncall.uni callee, ();")) + &function(".func callee", frame);
    assert_eq!(audit(&deep)[0].place, "3000 bytes in kernel");
    let recursive = kernel("call.uni callee, ();") + &function(".func callee", "call.uni callee, ();");
    assert_eq!(broken(&recursive), [Rule::Stack]);
}

#[test]
fn an_extract_holds_what_is_reached_and_nothing_else() {
    let ptx = [
        kernel("call.uni used, ();"),
        ".global .align 8 .b8 table[2] = {1, 2};\n.global .align 8 .b8 spare[1] = {3};\n".into(),
        function(".visible .func used", "mov.b64 %a, table;"),
        function(".func unused", "mov.b64 %a, spare;"),
    ]
    .concat();
    let module = Module::parse(&ptx);
    let extract = module.extract(&["kernel"]).unwrap();
    assert!(extract.starts_with(HEADER) && extract.contains("table[2]") && extract.contains("\n.func used"));
    assert!(!extract.contains("unused") && !extract.contains("spare"));
    assert!(module.extract(&["absent"]).unwrap_err().to_string().contains("absent"));

    let index = module.index();
    let indexed = Module::with_index(&ptx, &index).unwrap();
    assert_eq!(indexed.extract(&["kernel"]).unwrap(), extract);
    assert!(indexed.kernels().eq(["kernel"]));
    assert!(Module::with_index(&extract, &index).is_none());
}
