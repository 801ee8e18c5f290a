//! The dispatcher, called from a CUDA C++ kernel over 48-byte slots.

use std::path::Path;
use std::process::Command;

use mathblocks::{Kind, Value};
use mathblocks_ops::Slot;
use mathblocks_ops::runtime::{Declaration, Sketch};
use mathblocks_tests::operands::{Data, bearable, operands};
use mathblocks_tests::{TestWorker, Worker, selected};

/// Fills all memory that an operation may write, and a word beyond each part that it may not.
const CANARY: u64 = 0x7ff4_0000_dead_beef;

/// The consumer's file: slots whose pointers are offsets into `words`, and calls on them.
#[derive(Default)]
struct Arena {
    /// Family, opcode, the number of inputs, and the first input's slot. The output follows the inputs.
    calls: Vec<[i32; 4]>,
    slots: Vec<Slot>,
    words: Vec<u64>,
    guards: Vec<usize>,
}

fn payload(value: &Value) -> Vec<u8> {
    use bytemuck::cast_slice as bytes;
    let lone = Vec::from_iter(value.as_complex());
    let arrays = [value.as_cells().map(bytes), value.as_flags().map(bytes), value.as_complexes().map(bytes)];
    let more = [value.as_points().map(bytes), value.as_edges().map(bytes), value.as_runs().map(bytes)];
    arrays.into_iter().chain(more).flatten().next().unwrap_or(bytes(&lone)).to_vec()
}

/// The slot that holds a value, but for its addresses.
fn slot_of(value: &Value) -> Slot {
    let count = payload(value).len().checked_div(value.kind().element_bytes()).unwrap_or(0) as i32;
    let size = |k: usize| value.ty().sizes().get(k).map(|size| size.unwrap_or(0) as i32);
    Slot {
        scalar_value: value.as_scalar().unwrap_or(0.0),
        boolean_value: value.as_boolean().unwrap_or(false).into(),
        valid: value.is_valid().into(),
        rows: size(0).unwrap_or(count),
        columns: size(1).unwrap_or(0),
        count,
        capacity: count,
        ..Slot::default()
    }
}

impl Arena {
    fn reserve(&mut self, bytes: usize) -> u64 {
        let start = self.words.len();
        self.words.resize(start + bytes.div_ceil(8) + 1, CANARY);
        self.guards.push(self.words.len() - 1);
        8 * start as u64
    }

    /// Adds a call, and returns its output slot.
    fn call(
        &mut self,
        numbers: (i32, i32),
        operands: &[Value],
        kind: Kind,
        capacity: usize,
        scratch_words: usize,
    ) -> usize {
        self.calls.push([numbers.0, numbers.1, operands.len() as i32, self.slots.len() as i32]);
        for (operand, bytes) in operands.iter().map(|operand| (operand, payload(operand))) {
            let data_pointer = self.reserve(bytes.len());
            bytemuck::cast_slice_mut(&mut self.words)[data_pointer as usize..][..bytes.len()]
                .copy_from_slice(&bytes);
            self.slots.push(Slot { data_pointer, ..slot_of(operand) });
        }
        let data_pointer = self.reserve(capacity * kind.element_bytes());
        let scratch_pointer = self.reserve(8 * scratch_words);
        self.slots.push(Slot {
            data_pointer,
            scratch_pointer,
            capacity: capacity as i32,
            valid: 1,
            ..Slot::default()
        });
        self.slots.len() - 1
    }

    fn planned_call(&mut self, operation: &Declaration, operands: &[Value], expected: &Value) -> usize {
        let sketches: Vec<_> =
            operands.iter().map(|operand| Sketch::of(operand.kind(), &slot_of(operand))).collect();
        let plan = (operation.plan)(&sketches)
            .map(|plan| (plan.capacity.get().unwrap(), plan.scratch.get().unwrap()));
        let (capacity, scratch) = plan.unwrap_or_default();
        let capacity = capacity.max(slot_of(expected).count as usize);
        self.call((operation.family, operation.opcode), operands, operation.result.kind, capacity, scratch)
    }

    fn run(&mut self, consumer: &Path) {
        let file = consumer.with_extension("arena");
        let counts = [self.calls.len(), self.slots.len(), self.words.len()].map(|count| count as u64);
        let head = [bytemuck::bytes_of(&counts), bytemuck::cast_slice(&self.calls)].concat();
        std::fs::write(
            &file,
            [&head, bytemuck::cast_slice(&self.slots), bytemuck::cast_slice(&self.words)].concat(),
        )
        .unwrap();
        assert!(Command::new(consumer).arg(&file).status().unwrap().success());
        let bytes = std::fs::read(&file).unwrap();
        let (slots, words) = bytes[head.len()..].split_at(size_of_val(&self.slots[..]));
        bytemuck::cast_slice_mut(&mut self.slots).copy_from_slice(slots);
        bytemuck::cast_slice_mut(&mut self.words).copy_from_slice(words);
    }
}

#[test]
#[ignore = "needs a GPU, and MATHBLOCKS_CONSUMER: tests/cuda/consumer.cu, linked to the dispatcher"]
fn a_cuda_kernel_gets_the_bits_of_the_cpu() {
    let mut arena = Arena::default();
    let mut expected = Vec::new();
    for operation in selected() {
        let drawn = [(5, Data::Ties), (150, Data::Wide), (2500, Data::Random)];
        let drawn = drawn.map(|(size, data)| operands(operation, bearable(operation, size), false, data, 1));
        for operands in mathblocks::Operation::find(operation.id)
            .unwrap()
            .regression_cases()
            .into_iter()
            .map(|case| case.operands)
            .chain(drawn)
        {
            let Ok(result) = Worker::reference().apply(operation.id, &operands) else { continue };
            expected.push((operation.id, arena.planned_call(operation, &operands, &result), result));
        }
    }
    let x = [mathblocks_tests::vector([1.0, 2.0]), mathblocks_tests::vector([3.0, 4.0])];
    for (what, numbers, count, capacity) in
        [("opcode", (10, 999), 2, 2), ("arity", (10, 2), 1, 2), ("capacity", (10, 2), 2, 1)]
    {
        expected.push((
            what,
            arena.call(numbers, &x[..count], Kind::Vector, capacity, 0),
            Value::invalid(Kind::Vector),
        ));
    }

    arena.run(std::env::var("MATHBLOCKS_CONSUMER").expect("the consumer's path").as_ref());
    assert!(
        arena.guards.iter().all(|&guard| arena.words[guard] == CANARY),
        "something was written out of bounds"
    );
    for (id, index, value) in expected {
        let slot = arena.slots[index];
        let wanted = slot_of(&value);
        assert_eq!(slot.valid, wanted.valid, "{id}");
        if value.is_valid() {
            let fields = |slot: Slot| {
                (slot.scalar_value.to_bits(), slot.boolean_value, slot.rows, slot.columns, slot.count)
            };
            assert_eq!(fields(slot), fields(wanted), "{id}");
            assert!(
                bytemuck::cast_slice(&arena.words)[slot.data_pointer as usize..]
                    .starts_with(&payload(&value)),
                "{id}"
            );
        }
    }
}
