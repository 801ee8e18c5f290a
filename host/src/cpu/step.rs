//! One step on the CPU: plan it, give it memory, and call its body.

#![allow(unsafe_code)]

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{CpuTeam, Launch, MAX_OPERANDS, Pool, Sketch, Stop};

use super::chain::Sink;
use super::{CpuWorker, Run};
use crate::batch::Feed;
use crate::plan::{Chain, Room, Step, Work, invalid_reason};
use crate::value::buffer::Buffer;
use crate::{Error, Kind, Operation, Reason, Result, Type, Value};

impl CpuWorker {
    /// The value of a step whose operands are ready, within `budget` bytes.
    pub(super) fn execute(&self, run: &Run, step: &Step, budget: usize) -> Result<Value> {
        let ty = run.program.nodes()[step.node].ty();
        let operands = step.operands.iter().map(|&node| run.operand(node));
        if let Some(reason) = operands.clone().find_map(Value::invalid_reason) {
            return Ok(Value::invalid_like(&ty, reason));
        }
        match &step.work {
            Work::Operation(operation) => self.operation(*operation, &ty, operands, budget),
            Work::Custom(custom) => custom.run(&ty, &operands.cloned().collect::<Vec<_>>()),
            Work::Chain(chain) => self.fused(step, chain, &ty, &operands.collect::<Vec<_>>(), budget),
        }
        .map_err(|error| error.at(run.program.describe(step.node)))
    }

    /// The payload and the scratch.
    fn allocate(&self, room: Room, kind: Kind, budget: usize) -> Result<(Buffer, Buffer)> {
        let bytes = 8 * (room.payload_words(kind) + room.scratch_words);
        if bytes > budget {
            return Err(Error::out_of_memory(bytes, budget));
        }
        Ok((self.buffers.take(room.payload_words(kind))?, self.buffers.take(room.scratch_words)?))
    }

    fn operation<'a>(
        &self,
        operation: Operation,
        ty: &Type,
        operands: impl Iterator<Item = &'a Value>,
        budget: usize,
    ) -> Result<Value> {
        let (mut slots, mut sketches) = ([Slot::default(); MAX_OPERANDS], [Sketch::UNKNOWN; MAX_OPERANDS]);
        for (k, operand) in operands.enumerate() {
            slots[k] = operand.slot();
            sketches[k] = Sketch::of(operand.kind(), &slots[k]);
        }
        let mut room = match (operation.0.plan)(&sketches) {
            Ok(plan) => Room::of(&plan)?,
            Err(reason) => return Ok(Value::invalid_like(ty, reason)),
        };
        let inputs = slots.each_ref().map(std::ptr::from_ref);
        let team = CpuTeam::new(self.threads.as_ref().map(|threads| threads as &dyn Pool), self.isa);
        loop {
            let (mut payload, mut scratch) = self.allocate(room, ty.kind(), budget)?;
            let mut output = Slot {
                data_pointer: payload.words.as_mut_ptr() as u64,
                scratch_pointer: scratch.words.as_mut_ptr() as u64,
                capacity: room.capacity as i32,
                ..Slot::default()
            };
            let launch = Launch {
                inputs: inputs.as_ptr(),
                input_count: operation.arity(),
                output: &raw mut output,
                scratch_words: room.scratch_words,
                workspace: std::ptr::null_mut(),
            };
            // SAFETY: the program's types match the operands to the declared kinds, the operands are
            // immutable and outlive the call, and the two buffers are ours and as large as the slot says.
            unsafe { (operation.0.cpu)(&team, launch) };
            match Stop::of(&output) {
                Some(Stop::Outgrown(count)) if count > room.capacity => room = room.grown_to(count)?,
                _ => {
                    let reason = invalid_reason(&output)?;
                    return Ok(reason.map_or_else(
                        || Value::from_slot(ty, &output, payload),
                        |r| Value::invalid_like(ty, r),
                    ));
                }
            }
        }
    }

    fn fused(
        &self,
        step: &Step,
        chain: &Chain,
        ty: &Type,
        operands: &[&Value],
        budget: usize,
    ) -> Result<Value> {
        let room = match step.work.plan(&operands.iter().map(|operand| operand.sketch()).collect::<Vec<_>>())
        {
            Ok(plan) => Room::of(&plan)?,
            Err(reason) => return Ok(Value::invalid_like(ty, reason)),
        };
        let (mut payload, _) = self.allocate(room, ty.kind(), budget)?;
        let sink = match ty.kind() {
            Kind::BooleanVector => {
                Sink::Flags(&mut bytemuck::cast_slice_mut(&mut payload.words)[..room.capacity])
            }
            _ => Sink::Numbers(&mut payload.words[..room.capacity]),
        };
        let feeds: Vec<_> = operands.iter().map(|operand| Feed::of(operand)).collect();
        if !self.run_chain(chain, &feeds, vec![sink], 0..room.capacity) {
            return Ok(Value::invalid_like(ty, Reason::NotFinite));
        }
        Ok(Value::from_slot(ty, &operands[chain.arrays().trailing_zeros() as usize].slot(), payload))
    }
}
