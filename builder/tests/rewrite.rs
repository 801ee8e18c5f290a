//! Each change to a kernel's PTX is made where the source asks for it, and is an error anywhere else.

use mathblocks_builder::KernelPtx;

const HEADER: &str = ".version 7.0\n.target sm_75\n.address_size 64\n";

fn kernel(body: &str) -> KernelPtx {
    KernelPtx::new("kernel", format!("{HEADER}.visible .entry kernel()\n{{\n\t{body}\n\tret;\n}}\n"))
}

fn finished(kernel: &KernelPtx) -> String {
    kernel.finish(128, (7, 5)).unwrap()
}

fn problem<T: std::fmt::Debug>(result: Result<T, mathblocks_builder::Error>) -> String {
    result.unwrap_err().to_string().strip_prefix("cannot rewrite the PTX of kernel: ").unwrap().into()
}

#[test]
fn hints_raise_the_limit_on_registers() {
    assert!(finished(&kernel("// registers 200")).contains("kernel()\n.maxnreg 128\n{"));
    assert!(finished(&kernel("//registers 64")).contains(".maxnreg 128"));
    assert!(finished(&kernel("//registers 168\n//registers 140")).contains(".maxnreg 168"));
    assert!(!finished(&kernel("//registers 255")).contains(".maxnreg"));
    assert_eq!(
        problem(kernel("//registers 256").finish(128, (7, 5))),
        "not a count of registers: `//registers 256`"
    );
}

#[test]
fn an_instruction_for_one_architecture_appears_only_there() {
    let marked = kernel("//sm_90 mov.u32 %r1, 1;");
    let on_hopper = marked.finish(128, (9, 0)).unwrap();
    assert!(
        on_hopper.starts_with(".version 7.8\n.target sm_90\n") && on_hopper.contains("\nmov.u32 %r1, 1;\n")
    );
    for elsewhere in [marked.finish(128, (10, 0)).unwrap(), kernel("").finish(128, (9, 0)).unwrap()] {
        assert!(elsewhere.starts_with(HEADER) && !elsewhere.contains("mov"));
    }
    let newer = KernelPtx::new("kernel", ".version 8.0\n//sm_90 mov.u32 %r1, 1;\n".into());
    assert_eq!(problem(newer.finish(128, (9, 0))), "there is no `.version 7.0`");
}

#[test]
fn a_link_must_be_there_and_must_be_bound() {
    let mut linked = kernel("call.uni mathblocks_link_task, (param0);");
    assert!(problem(linked.finish(128, (7, 5))).starts_with("a link is unbound"));
    assert_eq!(problem(linked.bind("ta", "sum")), "nothing calls `mathblocks_link_ta`");
    linked.bind("task", "sum").unwrap();
    assert!(finished(&linked).contains("call.uni sum, (param0);"));
}

#[test]
fn a_mark_must_be_there_and_must_be_expanded() {
    let mut marked = kernel("//link_terms %rd1 %rd2\n//link_terms %rd3 %rd4");
    assert!(problem(marked.finish(128, (7, 5))).starts_with("a hint is left over"));
    assert_eq!(problem(marked.expand("//link_term", "")), "there is no `//link_term`");
    assert_eq!(
        problem(marked.expand("//link_terms", "mov.b64 #2#, 0;")),
        "`//link_terms` has no register `#2#`"
    );
    marked.expand("//link_terms", "mov.b64 #0#, #1#;\n").unwrap();
    assert!(finished(&marked).contains(" {\nmov.b64 %rd1, %rd2;\n }\n {\nmov.b64 %rd3, %rd4;\n }\n"));
}

#[test]
fn an_unknown_hint_or_kernel_is_an_error() {
    assert_eq!(
        problem(kernel("//register 168").finish(128, (7, 5))),
        "a hint is left over: `//register 168`"
    );
    let absent = KernelPtx::new("kernel", format!("{HEADER}.visible .entry kernel_2()\n{{\n}}\n"));
    assert_eq!(problem(absent.finish(128, (7, 5))), "the module does not define it");
}
