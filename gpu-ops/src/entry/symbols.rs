//! The kernels that serve many operations, and the functions that generated kernels call. Each
//! passes its caller's duties on. The CUDA worker binds the `mathblocks_link_` names when it cuts
//! a kernel out, so that a kernel holds only the operations that it runs.

#![allow(clippy::undocumented_unsafe_blocks)]

use super::interpreter::Formulas;
use super::panel::holes;
use super::reduction::Reduction;
use super::repeat::Repetitions;
use super::screening::{Choice, ColumnSummary, Descriptor, Gathering};
use super::tape::Tapes;
use super::{Job, Launch, LaunchWith};
use crate::Slot;
use crate::algorithms::running_sum::RunningSum;
use crate::arch::{Thread, linked};

unsafe extern "C" {
    fn mathblocks_link_task(launch: LaunchWith);
    fn mathblocks_link_line(launch: LaunchWith);
}

#[inline(always)]
pub(crate) unsafe fn reduce<O: Reduction>(launch: LaunchWith) {
    let inputs = launch.0.inputs as usize;
    unsafe { super::reduction::on_device::<O>(Thread, launch, move |index| linked::terms(inputs, index)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mathblocks_chain_begin(
    inputs: *const *const Slot,
    input_count: usize,
    output: *mut Slot,
    arrays: u64,
) -> usize {
    let launch = Launch { inputs, input_count, output, scratch_words: 0, workspace: core::ptr::null_mut() };
    unsafe { super::chain::begin(launch, arrays) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mathblocks_chain_end(
    inputs: *const *const Slot,
    input_count: usize,
    output: *mut Slot,
    arrays: u64,
    workspace: *mut u64,
    all_finite: u64,
) {
    let launch = Launch { inputs, input_count, output, scratch_words: 0, workspace };
    unsafe { super::chain::end(Thread, launch, arrays, all_finite != 0) }
}

#[unsafe(no_mangle)]
extern "C" fn mathblocks_sum_add(sum: &mut RunningSum, x: f64) {
    sum.add(x);
}

#[unsafe(no_mangle)]
extern "C" fn mathblocks_sum_add_product(sum: &mut RunningSum, x: f64, y: f64) {
    sum.add_product(x, y);
}

#[unsafe(no_mangle)]
extern "C" fn mathblocks_sum_take(sum: &mut RunningSum, divisor: f64) -> f64 {
    sum.take(divisor)
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_interpret(job: Job<Formulas>) {
    unsafe {
        super::interpreter::interpret(Thread, job, |function, operands| linked::elements(function, operands))
    }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_tapes(job: Job<Tapes>) {
    unsafe { super::tape::on_device(Thread, job, |function, operands| linked::elements(function, operands)) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_repeat(job: Job<Repetitions>) {
    unsafe { super::repeat::repeat(Thread, job, |launch| mathblocks_link_task(launch)) }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn mathblocks_task_panel(launch: LaunchWith) {
    unsafe { super::panel::on_device(Thread, launch, |line| mathblocks_link_line(LaunchWith(line, 0))) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_panel(launch: LaunchWith) {
    unsafe { mathblocks_task_panel(launch) }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn mathblocks_task_panel_holes(launch: LaunchWith) {
    unsafe { holes::on_device::<false>(Thread, launch, |line| mathblocks_link_line(LaunchWith(line, 0))) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_panel_holes(launch: LaunchWith) {
    unsafe { mathblocks_task_panel_holes(launch) }
}

#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn mathblocks_task_panel_groups(launch: LaunchWith) {
    unsafe { holes::on_device::<true>(Thread, launch, |line| mathblocks_link_line(LaunchWith(line, 0))) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_panel_groups(launch: LaunchWith) {
    unsafe { mathblocks_task_panel_groups(launch) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_kernel_choice(job: Job<Choice>) {
    unsafe { Choice::on_device(Thread, job) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_kernel_gathering(job: Job<Gathering>) {
    unsafe { Gathering::on_device(Thread, job) }
}

#[unsafe(no_mangle)]
unsafe extern "ptx-kernel" fn mathblocks_kernel_column_summary(job: Job<ColumnSummary>) {
    unsafe { ColumnSummary::on_device(Thread, job) }
}
