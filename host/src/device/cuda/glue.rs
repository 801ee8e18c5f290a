//! Generated PTX. It only loads, calls the operations' element functions, tests what they return,
//! and stores: it holds no arithmetic on values, and none of the user's text.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::mem::offset_of;

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{BLOCK_THREADS, Launch, MAX_ELEMENT_OPERANDS};

use super::source::{spliced, symbol};
use crate::Operation;
use crate::plan::{Chain, End, Port};

pub const KERNEL: &str = "mathblocks_chain";
const ZERO: &str = "0d0000000000000000";
const ONE: &str = "0d3FF0000000000000";
const NAN: &str = "0d7FF8000000000000";

/// PTX text, and the functions that it uses.
#[derive(Default)]
pub struct Glue {
    pub ptx: String,
    pub callees: BTreeSet<String>,
    /// Unless it is a kernel: the mark that it replaces, whose k-th register it names `#k#`.
    pub mark: Option<&'static str>,
}

macro_rules! emit {
    ($glue:expr, $($format:tt)*) => { writeln!($glue.ptx, $($format)*).expect("a string takes any text") };
}

/// The most elements that a thread carries, each in registers of its own.
const CARRIED: usize = 4;

/// The PTX register for one of a chain's, for one of the elements that a thread carries.
fn value(chain: &Chain, register: usize, element: usize) -> String {
    let is_shared = chain.inputs.get(register).is_some_and(|port| !port.is_array());
    format!("%v{}", register * CARRIED + if is_shared { 0 } else { element })
}

impl Glue {
    fn replacing(mark: &'static str) -> Self {
        Self { mark: Some(mark), ..Self::default() }
    }

    /// As [`call`](Self::call), with the function's own text in place, so that neighbours can overlap.
    fn splice(&mut self, result: &str, callee: String, arguments: &[String]) {
        /// Beyond this, compiling would take several seconds.
        const MAX_BYTES: usize = 200_000;
        let Some(body) = spliced(&callee, result, arguments).filter(|_| self.ptx.len() < MAX_BYTES) else {
            return self.call(Some(result), callee, arguments);
        };
        self.ptx += &body;
        self.callees.insert(callee);
    }

    /// A call in which every argument and the result have 64 bits.
    fn call(&mut self, result: Option<&str>, callee: String, arguments: &[String]) {
        emit!(self, "  {{");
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
        emit!(self, "  }}");
        self.callees.insert(callee);
    }

    /// Turns the integer in `flag` into 0 or 1 in `register`.
    fn widen(&mut self, register: &str, flag: &str) {
        emit!(self, "setp.ne.s32 %p, {flag}, 0; selp.f64 {register}, {ONE}, {ZERO}, %p;");
    }

    /// Clears `%ok` unless the register is finite.
    fn require_finite(&mut self, register: &str) {
        emit!(self, "testp.finite.f64 %p, {register}; and.pred %ok, %ok, %p;");
    }

    /// Declares a chain's registers, and loads from the slots at `%inputs` all that is the same for
    /// every element. Inputs were written by earlier launches, so they may come through the read-only cache.
    fn load_shared(&mut self, chain: &Chain) {
        emit!(self, ".reg .pred %p, %ok; .reg .b32 %flag<2>; .reg .f64 %v<{}>;", chain.registers * CARRIED);
        emit!(self, ".reg .b64 %slot, %address, %index, %in<{}>;", chain.inputs.len());
        for (k, port) in chain.inputs.iter().enumerate() {
            emit!(self, "ld.global.nc.u64 %slot, [%inputs+{}];", 8 * k);
            match port {
                Port::Scalar => emit!(
                    self,
                    "ld.global.nc.f64 {}, [%slot+{}];",
                    value(chain, k, 0),
                    offset_of!(Slot, scalar_value)
                ),
                Port::Boolean => {
                    emit!(self, "ld.global.nc.s32 %flag0, [%slot+{}];", offset_of!(Slot, boolean_value));
                    self.widen(&value(chain, k, 0), "%flag0");
                }
                _ => emit!(self, "ld.global.nc.u64 %in{k}, [%slot+{}];", offset_of!(Slot, data_pointer)),
            }
        }
    }

    /// Loads one element at `%index` of each array, or two neighbours in one access.
    fn load(&mut self, chain: &Chain, elements: &[usize]) {
        let width = if elements.len() == 2 { ".v2" } else { "" };
        for (k, port) in chain.inputs.iter().enumerate() {
            let registers: Vec<_> = elements.iter().map(|&element| value(chain, k, element)).collect();
            match port {
                Port::Scalar | Port::Boolean => {}
                Port::Numbers => {
                    emit!(self, "mad.lo.u64 %address, %index, 8, %in{k};");
                    emit!(self, "ld.global.nc{width}.f64 {{{}}}, [%address];", registers.join(", "));
                }
                Port::Flags => {
                    let flags = &["%flag0", "%flag1"][..elements.len()];
                    emit!(self, "mad.lo.u64 %address, %index, 4, %in{k};");
                    emit!(self, "ld.global.nc{width}.s32 {{{}}}, [%address];", flags.join(", "));
                    registers.iter().zip(flags).for_each(|(register, flag)| self.widen(register, flag));
                }
                Port::Index => {
                    for (offset, register) in registers.iter().enumerate() {
                        emit!(
                            self,
                            "add.u64 %address, %in{k}, %index; add.u64 %address, %address, {offset};"
                        );
                        emit!(self, "cvt.rn.f64.u64 {register}, %address;");
                    }
                }
            }
        }
    }

    /// Starts to fetch the thread's pairs of its next tile into the cache.
    fn read_ahead(&mut self, chain: &Chain, pairs: usize, row: usize) {
        emit!(self, "add.u64 %index, %first, %stride; add.u64 %stop, %index, {};", pairs * row);
        emit!(self, "setp.lt.u64 %p, %stop, %count;");
        for k in (0..chain.inputs.len()).filter(|&k| chain.inputs[k] == Port::Numbers) {
            emit!(self, "mad.lo.u64 %address, %index, 8, %in{k};");
            (0..pairs).for_each(|pair| emit!(self, "@%p prefetch.global.L2 [%address+{}];", 8 * pair * row));
        }
    }

    /// Stores the outputs as [`load`](Self::load) loads.
    fn store(&mut self, chain: &Chain, elements: &[usize]) {
        let width = if elements.len() == 2 { ".v2" } else { "" };
        for (k, &output) in chain.outputs.iter().enumerate() {
            let registers: Vec<_> = elements.iter().map(|&element| value(chain, output, element)).collect();
            if chain.output_port() == Port::Flags {
                let flags = &["%flag0", "%flag1"][..elements.len()];
                for (register, flag) in registers.iter().zip(flags) {
                    emit!(self, "setp.ne.f64 %p, {register}, {ZERO}; selp.s32 {flag}, 1, 0, %p;");
                }
                emit!(
                    self,
                    "mad.lo.u64 %address, %index, 4, %out{k}; st.global{width}.s32 [%address], {{{}}};",
                    flags.join(", ")
                );
            } else {
                emit!(
                    self,
                    "mad.lo.u64 %address, %index, 8, %out{k}; st.global{width}.f64 [%address], {{{}}};",
                    registers.join(", ")
                );
            }
        }
    }

    /// Calls each link's `fast` form, which has no branches, and leaves `%ok` set only if that was enough.
    fn fast_links(&mut self, chain: &Chain, elements: usize) {
        for (k, port) in chain.inputs.iter().enumerate().filter(|_| chain.end == End::Samples) {
            let elements = (0..elements).filter(|_| matches!(port, Port::Numbers | Port::Scalar));
            elements.for_each(|element| self.require_finite(&value(chain, k, element)));
        }
        for (link, element) in
            chain.links.iter().flat_map(|link| (0..elements).map(move |element| (link, element)))
        {
            let (target, operands) = (
                value(chain, link.target, element),
                link.operands.map(|register| value(chain, register, element)),
            );
            self.splice(&target, symbol("fast", link.operation), &operands);
            self.require_finite(&target);
        }
    }

    /// Calls each link's whole function, through which an invalid operand stays invalid.
    fn careful_links(&mut self, chain: &Chain) {
        for link in &chain.links {
            let operands = link.operands.map(|register| value(chain, register, 0));
            self.call(Some(&value(chain, link.target, 0)), symbol("step", link.operation), &operands);
        }
    }
}

/// Whether a thread computes so long between its loads that the memory would idle, yet not long enough to hide them.
pub fn reads_ahead(chain: &Chain) -> bool {
    chain.is_short() && chain.has_slow()
}

/// The kernel of a chain that stores its outputs. A thread takes pairs of neighbours through the fast
/// forms. Then it goes back to the tiles where that gave anything not finite, and to the last one, and
/// takes them carefully, one by one. With no call in the first loop, nothing there leaves its register.
pub fn kernel(chain: &Chain) -> Glue {
    // A short chain waits for memory, so each thread loads more before it computes.
    let pairs = if chain.is_short() { CARRIED / 2 } else { 1 };
    let (mut glue, row) = (Glue::default(), 2 * BLOCK_THREADS);
    let launch = ["%inputs", "%input_count", "%output", &chain.arrays().to_string(), "%workspace", "%finite"]
        .map(String::from);
    prologue(&mut glue, chain);
    if chain.end == End::Samples {
        emit!(
            glue,
            "ld.global.nc.s32 %flag0, [%output+{}]; cvt.u64.s32 %count, %flag0;",
            offset_of!(Slot, count)
        );
    } else {
        glue.call(Some("%count"), "mathblocks_chain_begin".into(), &launch[..4]);
    }
    let tile = pairs * row;
    emit!(glue, "mov.u32 %flag0, %tid.x; mul.wide.u32 %first, %flag0, 2; mov.u32 %flag0, %ctaid.x;");
    emit!(
        glue,
        "mad.wide.u32 %first, %flag0, {tile}, %first; mov.u32 %flag0, %nctaid.x; mul.wide.u32 %stride, %flag0, {tile};"
    );
    emit!(glue, "mov.u64 %earliest, -1; mov.u64 %latest, 0;");
    emit!(glue, "NEXT: setp.ge.u64 %p, %first, %count; @%p bra BACK;");
    // A second copy of a very long chain would cost more to compile than it saves.
    if chain.links.len() <= 256 {
        if reads_ahead(chain) {
            glue.read_ahead(chain, pairs, row);
        }
        emit!(
            glue,
            "add.u64 %index, %first, {}; setp.ge.u64 %p, %index, %count; @%p bra DEFER;",
            tile - row + 1
        );
        for pair in 0..pairs {
            emit!(glue, "add.u64 %index, %first, {};", pair * row);
            glue.load(chain, &[2 * pair, 2 * pair + 1]);
        }
        emit!(glue, "setp.eq.u64 %ok, %first, %first;");
        glue.fast_links(chain, 2 * pairs);
        for pair in 0..pairs {
            emit!(glue, "add.u64 %index, %first, {};", pair * row);
            glue.store(chain, &[2 * pair, 2 * pair + 1]);
        }
        emit!(glue, "@%ok bra ADVANCE;");
    }
    emit!(glue, "DEFER: min.u64 %earliest, %earliest, %first; mov.u64 %latest, %first;");
    emit!(glue, "ADVANCE: add.u64 %first, %first, %stride; bra NEXT;\nBACK: mov.u64 %first, %earliest;");
    emit!(glue, "CAREFULLY: setp.gt.u64 %p, %first, %latest; @%p bra END;");
    emit!(glue, "mov.u64 %index, %first; add.u64 %stop, %first, {tile}; min.u64 %stop, %stop, %count;");
    emit!(glue, "ONE: .pragma \"nounroll\";");
    glue.load(chain, &[0]);
    glue.careful_links(chain);
    glue.store(chain, &[0]);
    emit!(
        glue,
        "testp.finite.f64 %p, {}; selp.b64 %finite, %finite, 0, %p;",
        value(chain, chain.outputs[0], 0)
    );
    emit!(
        glue,
        "and.b64 %address, %index, 1; mad.lo.u64 %index, %address, {}, %index; add.u64 %index, %index, 1;",
        row - 2
    );
    emit!(glue, "setp.lt.u64 %p, %index, %stop; @%p bra ONE;");
    if chain.end != End::Samples {
        emit!(glue, "setp.eq.u64 %p, %finite, 0; @%p bra END;");
    }
    emit!(glue, "add.u64 %first, %first, %stride; bra CAREFULLY;\nEND:");
    if chain.end != End::Samples {
        glue.call(None, "mathblocks_chain_end".into(), &launch);
    }
    emit!(glue, "ret;\n}}");
    glue
}

/// Starts the kernel, and loads all that is the same for every element.
fn prologue(glue: &mut Glue, chain: &Chain) {
    emit!(glue, ".visible .entry {KERNEL}(.param .align 8 .b8 launch[{}])\n{{", size_of::<Launch>());
    emit!(
        glue,
        ".reg .b64 %inputs, %input_count, %output, %workspace, %finite, %count, %first, %stop, %stride;"
    );
    emit!(glue, ".reg .b64 %earliest, %latest, %out<{}>; mov.u64 %finite, 1;", chain.outputs.len());
    for (register, offset) in [
        ("%inputs", offset_of!(Launch, inputs)),
        ("%input_count", offset_of!(Launch, input_count)),
        ("%output", offset_of!(Launch, output)),
        ("%workspace", offset_of!(Launch, workspace)),
    ] {
        emit!(glue, "ld.param.u64 {register}, [launch+{offset}];");
    }
    glue.load_shared(chain);
    for k in 0..chain.outputs.len() {
        emit!(
            glue,
            "ld.global.u64 %out{k}, [%output+{}];",
            k * size_of::<Slot>() + offset_of!(Slot, data_pointer)
        );
    }
}

/// The code from which a reduction's kernel gets one element of each operand.
pub fn terms(chain: &Chain) -> Glue {
    /// The kernel has about fifteen copies, so longer code keeps its calls.
    const MAX_SPLICED_BYTES: usize = 10_000;
    let with = |links: &dyn Fn(&mut Glue)| {
        let mut glue = Glue::replacing("//link_terms");
        emit!(glue, ".reg .b64 %inputs; mov.b64 %inputs, #2#;");
        glue.load_shared(chain);
        emit!(glue, "mov.b64 %index, #3#; setp.eq.u64 %ok, %index, %index;");
        glue.load(chain, &[0]);
        links(&mut glue);
        let term = |k: usize| chain.outputs.get(k).map_or(ZERO.into(), |&register| value(chain, register, 0));
        emit!(glue, "selp.f64 #0#, {}, {NAN}, %ok; mov.f64 #1#, {};", term(0), term(1));
        glue
    };
    let quick = with(&|glue| {
        glue.fast_links(chain, 1);
        if chain.has_slow() {
            emit!(glue, "@%ok bra DECIDED; not.pred %ok, %ok;");
            glue.careful_links(chain);
            emit!(glue, "DECIDED:");
        }
    });
    if quick.ptx.len() <= MAX_SPLICED_BYTES { quick } else { with(&|glue| glue.careful_links(chain)) }
}

/// The code through which the interpreter runs these element functions, which are sorted by their numbers.
pub fn elements(operations: &[Operation]) -> Glue {
    let mut glue = Glue::replacing("//link_elements");
    emit!(
        glue,
        ".reg .pred %p; .reg .b32 %number; .reg .f64 %a<{}>, %b<{CARRIED}>;",
        CARRIED * MAX_ELEMENT_OPERANDS
    );
    emit!(glue, "mov.b32 %number, #{CARRIED}#;");
    (0..CARRIED * MAX_ELEMENT_OPERANDS).for_each(|k| emit!(glue, "mov.b64 %a{k}, #{}#;", CARRIED + 1 + k));
    choose(&mut glue, operations);
    emit!(glue, "DONE:");
    (0..CARRIED).for_each(|k| emit!(glue, "mov.b64 #{k}#, %b{k};"));
    glue
}

/// A binary search for the function, and its calls.
fn choose(glue: &mut Glue, operations: &[Operation]) {
    let &[operation] = operations else {
        let (lower, upper) = operations.split_at(operations.len() / 2);
        let number = upper[0].number();
        emit!(glue, "setp.ge.u32 %p, %number, {number}; @%p bra.uni FROM{number};");
        choose(glue, lower);
        emit!(glue, "FROM{number}:");
        return choose(glue, upper);
    };
    let operands = |element: usize| {
        Vec::from_iter((0..MAX_ELEMENT_OPERANDS).map(|k| format!("%a{}", k * CARRIED + element)))
    };
    (0..CARRIED).for_each(|k| glue.splice(&format!("%b{k}"), symbol("fast", operation), &operands(k)));
    for k in (0..CARRIED).filter(|_| operation.element_function().is_some_and(|function| function.has_slow)) {
        let decided = format!("DECIDED{}_{k}", operation.number());
        emit!(glue, "testp.finite.f64 %p, %b{k}; @%p bra {decided};");
        glue.call(Some(&format!("%b{k}")), symbol("slow", operation), &operands(k));
        emit!(glue, "{decided}:");
    }
    emit!(glue, "bra DONE;");
}
