//! A batch on the device: one upload, one kernel with a thread for each sample, one download.

use mathblocks_ops::Slot;

use super::DeviceWorker;
use super::driver::Kernel;
use super::layout::{Cursor, SLOT_BYTES, put};
use crate::batch::{Batch, Feed, canonical};
use crate::plan::Work;
use crate::{Flag, Result};

/// The column of each output.
pub fn run(worker: &DeviceWorker, Batch { chain, feeds, samples }: Batch) -> Result<Vec<Vec<f64>>> {
    let mut cursor = Cursor::default();
    let table = cursor.take(8 * feeds.len()).start;
    let slots = cursor.take(SLOT_BYTES * (feeds.len() + chain.outputs.len())).start;
    let inputs: Vec<_> =
        chain.inputs.iter().map(|kind| cursor.take(samples * kind.element_bytes())).collect();
    let uploaded = 0..cursor.0;
    let outputs: Vec<_> = chain.outputs.iter().map(|_| cursor.take(samples * 8)).collect();
    let results = outputs[0].start..cursor.0;

    let mut queue = worker.allocate(cursor.0, results.clone())?;
    let base = queue.base();
    let slot_address = |k: usize| base + (slots + k * SLOT_BYTES) as u64;
    queue.upload(uploaded, &mut |image| {
        for (k, column) in inputs.iter().chain(&outputs).enumerate() {
            let count = samples as i32;
            let mut slot = Slot {
                data_pointer: base + column.start as u64,
                valid: 1,
                count,
                capacity: count,
                ..Slot::default()
            };
            match feeds.get(k) {
                Some(&Feed::Shared(word)) => slot.scalar_value = word,
                Some(Feed::Numbers(numbers)) => put(image, 0, column.start, bytemuck::cast_slice(numbers)),
                Some(Feed::Flags(flags)) => put(image, 0, column.start, bytemuck::cast_slice(flags)),
                Some(Feed::Booleans(booleans)) => {
                    let flags: &mut [Flag] = bytemuck::cast_slice_mut(&mut image[column.clone()]);
                    flags.iter_mut().zip(*booleans).for_each(|(flag, &boolean)| *flag = boolean.into());
                }
                None => {}
            }
            put(image, 0, slots + k * SLOT_BYTES, bytemuck::bytes_of(&slot));
        }
        put(image, 0, table, bytemuck::cast_slice(&(0..feeds.len()).map(slot_address).collect::<Vec<_>>()));
    })?;

    let launch = [base + table as u64, feeds.len() as u64, slot_address(feeds.len()), 0, 0];
    let elements = samples.saturating_mul(chain.links.len().clamp(1, 16));
    let work = Work::Chain(chain.into());
    queue.record(vec![Kernel {
        blocks: worker.driver.blocks(&work, elements)?,
        work,
        launch,
        after: Vec::new(),
    }])?;
    queue.launch()?;
    queue.download(results.clone())?;
    let mut columns = Vec::new();
    queue.synchronize(&mut |bytes| {
        for column in &outputs {
            let words: &[f64] = bytemuck::cast_slice(&bytes[column.start - results.start..][..column.len()]);
            columns.push(words.iter().copied().map(canonical).collect());
        }
    })?;
    Ok(columns)
}
