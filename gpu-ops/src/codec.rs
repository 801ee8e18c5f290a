//! The rules of a consumer's arena: where things lie, and what a slot may hold. The ABI
//! fingerprint covers this file.

use bytemuck::pod_read_unaligned as read;

use crate::declare::elementwise::canonical;
use crate::kind::{ElementType, Shape};
use crate::{Edge, Kind, Run, Slot};

/// The layout in words, for the ABI fingerprint.
pub const CODEC_SCHEMA: &str = "little-endian; slots first, in order; then each slot's payload and scratch, \
    aligned to 16 bytes; real f64; complex and point 2 f64; boolean-vector i32 0 or 1; matrix row-major; \
    rows = count and columns = 0 in one dimension; graph rows = vertices; invalid: valid = 0, reason in boolean_value";

/// The offset of a block that may start at `end`, and the end after its `bytes`. `None` on overflow.
pub fn place(end: usize, bytes: usize) -> Option<(usize, usize)> {
    let start = end.checked_next_multiple_of(16)?;
    Some((start, start.checked_add(bytes)?))
}

/// The bytes of the value in a `slot` that was laid out as `planned` with this `room` for its
/// payload, or what is wrong with it.
pub fn check_slot<'a>(
    kind: Kind,
    slot: &Slot,
    planned: &Slot,
    room: &'a [u8],
) -> Result<&'a [u8], &'static str> {
    let ensure = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
    let memory = |slot: &Slot| (slot.data_pointer, slot.scratch_pointer, slot.capacity);
    ensure(memory(slot) == memory(planned), "its addresses or its capacity have changed")?;
    ensure(matches!(slot.valid, 0 | 1), "`valid` is neither 0 nor 1")?;
    if slot.valid == 0 {
        return Ok(&[]);
    }
    let Slot { rows, columns, count, .. } = *slot;
    ensure((0..=slot.capacity).contains(&count), "`count` is negative or above the capacity")?;
    let shape_fits = match kind.shape() {
        Shape::InSlot => (rows, columns, count) == (0, 0, 0),
        Shape::Single => (rows, columns, count) == (1, 0, 1),
        Shape::List => (rows, columns) == (count, 0),
        Shape::Matrix => rows > 0 && columns > 0 && rows.checked_mul(columns) == Some(count),
        Shape::Graph => rows >= 0 && columns == 0,
    };
    ensure(shape_fits, "`rows`, `columns` and `count` do not fit together")?;
    let payload = room.get(..count as usize * kind.element_bytes()).ok_or("its payload is cut short")?;
    let edge_fits = |edge: Edge| edge.from.max(edge.to) < rows as u32 && edge.weight.is_finite();
    let run_fits = |run: Run| {
        run.length > 0 && run.start.saturating_add(run.length) <= i32::MAX as u32 && run.value.is_finite()
    };
    let in_slot = kind.shape() == Shape::InSlot;
    let data_fits = match kind.element_type() {
        ElementType::Real if in_slot => slot.scalar_value.is_finite(),
        ElementType::Boolean if in_slot => matches!(slot.boolean_value, 0 | 1),
        ElementType::Real | ElementType::Complex | ElementType::Point => {
            payload.chunks_exact(8).map(read).all(f64::is_finite)
        }
        ElementType::Cell => {
            payload.chunks_exact(8).map(read).all(|cell: f64| canonical(cell).to_bits() == cell.to_bits())
        }
        ElementType::Boolean => payload.chunks_exact(4).all(|flag| read::<u32>(flag) <= 1),
        ElementType::Edge => payload.chunks_exact(16).map(read).all(edge_fits),
        ElementType::Run => payload.chunks_exact(16).map(read).all(run_fits),
    };
    ensure(
        data_fits,
        "it holds a number that is not finite, a boolean that is not 0 or 1, or an index out of range",
    )?;
    Ok(payload)
}
