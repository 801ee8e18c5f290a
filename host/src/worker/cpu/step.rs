//! One step on the CPU: plan it, give it memory, and call its body.

#![allow(unsafe_code)]

use mathblocks_ops::Slot;
use mathblocks_ops::runtime::panel::{self, LineBuffers, Mode, holes};
use mathblocks_ops::runtime::{Launch, LaunchWith, MAX_OPERANDS, Plan, Sketch, Stop};

use super::CpuWorker;
use super::tile::Sink;
use crate::batch::Feed;
use crate::plan::kernel::{End, Kernel};
use crate::plan::{Room, Step, Work, broken_plan, invalid_reason};
use crate::value::buffer::Buffer;
use crate::{Error, Kind, Operation, Program, Reason, Result, Type, Value};

/// The columns of a panel that are copied together. Each row that is visited costs a miss in the page table.
const PANEL_GROUP: usize = 32;

impl CpuWorker {
    /// The value of a step, within `budget` bytes.
    pub(super) fn execute<'a>(
        &self,
        program: &Program,
        step: &Step,
        operands: impl Iterator<Item = &'a Value> + Clone,
        budget: usize,
    ) -> Result<Value> {
        let ty = program.node(step.node).ty();
        let team = self.team();
        let sees_invalid = matches!(step.work, Work::Operation(operation) if operation.sees_invalid());
        if let Some(reason) = operands.clone().find_map(Value::invalid_reason).filter(|_| !sees_invalid) {
            return Ok(Value::invalid_like(&ty, reason));
        }
        match &step.work {
            &Work::Operation(operation) => self.apply(operation, &ty, operands, budget),
            Work::Panel(lines) => {
                let line_buffers = LineBuffers { count: 4 * self.threads() - 3, group: PANEL_GROUP };
                let on_cpu = if lines.pattern.mode() == Mode::Plain { panel::on_cpu } else { holes::on_cpu };
                // SAFETY: `call` keeps the launch's promises, and the pattern was made from the operands' types.
                let body = |launch| unsafe {
                    on_cpu(&team, LaunchWith(launch, lines.pattern.0), line_buffers, lines.operation.0.cpu);
                };
                self.call(|sketches| lines.plan(sketches, line_buffers), body, &ty, operands, budget)
            }
            Work::Custom(custom) => custom.run(&ty, &operands.cloned().collect::<Vec<_>>()),
            Work::Loop => unreachable!("a program with loops runs in stages"),
            Work::Chain(kernel) => self.fused(step, kernel, &ty, &operands.collect::<Vec<_>>(), budget),
        }
        .map_err(|error| error.at(program.describe(step.node)))
    }

    /// The value of an operation, for valid operands of the kinds that it declares.
    pub(super) fn apply<'a>(
        &self,
        operation: Operation,
        ty: &Type,
        operands: impl Iterator<Item = &'a Value>,
        budget: usize,
    ) -> Result<Value> {
        let team = self.team();
        // SAFETY: `call` keeps the launch's promises.
        let body = |launch| unsafe { (operation.0.cpu)(&team, launch) };
        self.call(operation.0.plan, body, ty, operands, budget)
    }

    /// The payload and the scratch.
    fn allocate(&self, room: Room, kind: Kind, budget: usize) -> Result<(Buffer, Buffer)> {
        let bytes = 8 * (room.payload_words(kind) + room.scratch_words);
        if bytes > budget {
            return Err(Error::out_of_memory(bytes, budget));
        }
        Ok((self.buffers.take(room.payload_words(kind))?, self.buffers.take(room.scratch_words)?))
    }

    /// Passes `body` a launch that keeps its promises: the program's types match the operands to the
    /// declared kinds, the operands are immutable and outlive the call, and the two buffers are ours.
    fn call<'a>(
        &self,
        plan: impl Fn(&[Sketch]) -> Result<Plan, Reason>,
        body: impl Fn(Launch),
        ty: &Type,
        operands: impl Iterator<Item = &'a Value>,
        budget: usize,
    ) -> Result<Value> {
        let mut slots = [Slot::default(); MAX_OPERANDS];
        let mut sketches = [Sketch::UNKNOWN; MAX_OPERANDS];
        let mut arity = 0;
        for operand in operands {
            slots[arity] = operand.slot();
            sketches[arity] = Sketch::of(operand.kind(), &slots[arity]);
            arity += 1;
        }
        let mut room = match plan(&sketches[..arity]) {
            Ok(plan) => Room::of(&plan)?,
            Err(reason) => return Ok(Value::invalid_like(ty, reason)),
        };
        let inputs = slots.each_ref().map(std::ptr::from_ref);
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
                input_count: arity,
                output: &raw mut output,
                scratch_words: room.scratch_words,
                workspace: std::ptr::null_mut(),
            };
            body(launch);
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
        kernel: &Kernel,
        ty: &Type,
        operands: &[&Value],
        budget: usize,
    ) -> Result<Value> {
        let room = match step.work.plan(&operands.iter().map(|operand| operand.sketch()).collect::<Vec<_>>())
        {
            Ok(plan) => Room::of(&plan)?,
            Err(reason) => return Ok(Value::invalid_like(ty, reason)),
        };
        let feeds: Vec<_> = operands.iter().map(|operand| Feed::of(operand)).collect();
        let shape = operands[kernel.arrays().trailing_zeros() as usize].slot();
        if let End::Reduction(operation) = kernel.end {
            return match self.reduce_kernel(kernel, &feeds, operation, shape.count as usize) {
                Ok(slot) => Ok(Value::from_slot(ty, &slot, Buffer::default())),
                Err(Stop::Invalid(reason)) => Ok(Value::invalid_like(ty, reason)),
                Err(stop) => Err(broken_plan(stop)),
            };
        }
        let (mut payload, _) = self.allocate(room, ty.kind(), budget)?;
        let sink = match ty.kind() {
            Kind::BooleanVector => {
                Sink::Flags(&mut bytemuck::cast_slice_mut(&mut payload.words)[..room.capacity])
            }
            _ => Sink::Numbers(&mut payload.words[..room.capacity]),
        };
        if !self.run_kernel(kernel, &feeds, vec![sink], 0..room.capacity) {
            return Ok(Value::invalid_like(ty, Reason::NotFinite));
        }
        Ok(Value::from_slot(ty, &shape, payload))
    }
}
