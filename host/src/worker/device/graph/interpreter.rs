//! A chain as the interpreter's instructions.

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::interpreter::{Formula, Instruction, tag};

use super::group::Member;
use super::layout::Layout;
use crate::plan::kernel::{Port, Validity};
use crate::worker::device::arena::Descriptors;

/// Adds a chain's table and instructions to the descriptors.
pub fn formula(member: Member, layout: &Layout, base: u64, descriptors: &mut Descriptors) -> Formula {
    let step = member.step;
    let chain = member.chain().expect("only chains are interpreted");
    let tagged = |node: usize, port| {
        let place = &layout.values[node];
        let slot = base + place.slot as u64;
        match port {
            Port::Scalar => slot + std::mem::offset_of!(Slot, scalar_value) as u64 + tag::SCALAR,
            Port::Boolean => slot + std::mem::offset_of!(Slot, boolean_value) as u64 + tag::BOOLEAN,
            Port::Flags => place.payload_address(base) + tag::FLAGS,
            _ => place.payload_address(base) + tag::NUMBERS,
        }
    };
    let mut code = Vec::<Instruction>::with_capacity(chain.body.len());
    // For each register, the position of the instruction that wrote it last.
    let mut writers = vec![0; chain.registers];
    assert!(chain.is_straight(), "fusion makes no blocks");
    chain.for_each_call(|call| {
        let operands = std::array::from_fn(|k| {
            let register = call.operands[k];
            match register.checked_sub(chain.loads.len()) {
                _ if k >= call.operation.arity() => tag::PREVIOUS,
                None => tagged(step.operands[register], chain.loads[register]),
                Some(_) if writers[register] + 1 == code.len() => tag::PREVIOUS,
                Some(number) => {
                    code[writers[register]].keep = number as u32;
                    8 * number as u64 + tag::KEPT
                }
            }
        });
        writers[call.target] = code.len();
        code.push(Instruction { operands, function: call.operation.number().into(), keep: u32::MAX });
    });
    Formula {
        inputs: descriptors.add_table(step.operands.iter().map(|&node| layout.slot(node, base))).first.get(),
        input_count: step.operands.len() as u64,
        arrays: chain.arrays(),
        output: layout.slot(step.node, base).get(),
        result: tagged(step.node, chain.output_port()),
        length: code.len() as u64,
        code: descriptors.add(code).get(),
        is_valid_by_element: (chain.validity() == Validity::ByElement).into(),
    }
}
