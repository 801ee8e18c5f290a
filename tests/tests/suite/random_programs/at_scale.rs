//! Ten thousand random programs on a GPU. Run these one at a time, since each uses all cores.
//!
//! A GPU's driver takes up to half a second for each new kernel. So most programs run in populations, whose chains an
//! interpreter runs, and a smaller number get kernels of their own.
//!
//! | variable | counts | default |
//! | --- | --- | --- |
//! | `MATHBLOCKS_PROGRAMS` | programs in populations | 10,000 |
//! | `MATHBLOCKS_COMPILED` | programs with kernels of their own | 400 |
//! | `MATHBLOCKS_CANDIDATES` | candidates of generations | 10,000 |

use fastrand::Rng;
use mathblocks::{Population, Program, Value};
use mathblocks_tests::programs::{Mix, inputs_with_holes, program};
use mathblocks_tests::{TestWorker, Worker, on_all_cores, own_inputs, setting, texts};

use super::generations::compare_generation;
use super::generators;
use super::record::Record;
use super::written::{compare_alone, compare_fit, compare_gates, compare_loop, read, values};

/// The length of each population's data, and its share of a thousand programs. In the last, some steps get a grid.
const POPULATIONS: [(usize, usize); 7] =
    [(13, 300), (5, 100), (40, 250), (129, 200), (600, 120), (2500, 28), (30_000, 2)];
const CANDIDATES_IN_A_GENERATION: usize = 250;

/// One of four sorts of program in turn, with the name of that sort and the expected outputs.
fn any_program(
    position: usize,
    rng: &mut Rng,
    inputs: &[(&'static str, Value)],
) -> (&'static str, (Program, Vec<Value>)) {
    match position % 4 {
        0 => ("programs of chains", program(rng, inputs, Mix::Chains)),
        1 => ("programs of any operations", program(rng, inputs, Mix::Everything)),
        2 => ("programs with holes", program(rng, inputs, Mix::Holes)),
        _ => {
            let program = read(&texts::with_derivatives(rng));
            let expected = values(Worker::reference().run(&program, &own_inputs(&program, inputs))).unwrap();
            ("programs with derivatives", (program, expected))
        }
    }
}

/// The populations run in turn, and each compiles what it lacks on all cores, so that nothing is compiled twice.
fn compare_populations(worker: &Worker, programs: usize) {
    let record = Record::new();
    for ((label, mut rng), (length, share)) in generators(3, POPULATIONS.len()).zip(POPULATIONS) {
        let inputs = inputs_with_holes(&mut rng, length);
        let own = generators(16 + label as u64, (programs * share).div_ceil(1000));
        let mut drawn = on_all_cores(own, |(k, mut rng)| (k, any_program(k, &mut rng, &inputs)));
        drawn.sort_by_key(|&(k, _)| k);
        let formulas = Vec::from_iter(drawn.iter().map(|(_, (_, (program, _)))| program.clone()));
        let results = worker.run_population(&Population::new(&formulas).unwrap(), &inputs).unwrap();
        assert_eq!(results.len(), drawn.len());
        for ((_, (group, (program, expected))), outputs) in drawn.iter().zip(results) {
            let found = [(format!("{worker}, for {length} elements"), values(outputs))];
            record.compare(group, expected, Value::is_valid, found, || program.to_text());
        }
        println!("{} programs on {length} elements are done", drawn.len());
    }
    record.finish();
}

fn compare_compiled(worker: Worker, programs: usize, longest: usize) {
    let workers = &[worker];
    let record = Record::new();
    on_all_cores(generators(4, programs), |(position, mut rng)| {
        let rng = &mut rng;
        match position % 20 {
            0..2 => compare_fit(&record, workers, rng, longest),
            2..5 => compare_gates(&record, workers, rng),
            5..12 => compare_loop(&record, workers, rng),
            _ => {
                let length = if rng.bool() { rng.usize(4..40) } else { rng.usize(longest / 3..longest) };
                let inputs = inputs_with_holes(rng, length);
                let (group, (program, _)) = any_program(position, rng, &inputs);
                compare_alone(&record, group, workers, &program, &inputs);
            }
        }
    });
    record.finish();
}

#[test]
#[ignore = "needs a GPU"]
fn programs_in_populations() {
    compare_populations(&Worker::gpu(), setting("MATHBLOCKS_PROGRAMS", 10_000));
}

#[test]
#[ignore = "needs a GPU"]
fn programs_with_their_own_kernels() {
    compare_compiled(Worker::gpu(), setting("MATHBLOCKS_COMPILED", 400), 6000);
}

#[test]
#[ignore = "needs a GPU"]
fn candidates_of_generations() {
    let workers = [Worker::gpu()];
    let record = Record::new();
    let count = setting("MATHBLOCKS_CANDIDATES", 10_000).div_ceil(CANDIDATES_IN_A_GENERATION);
    on_all_cores(generators(5, count), |(position, mut rng)| {
        let rows = [7, 100, 512, 1025, 5000][position % 5];
        compare_generation(&record, &workers, &mut rng, CANDIDATES_IN_A_GENERATION, rows);
    });
    record.finish();
}

/// The same comparisons with few programs.
#[test]
fn the_simulated_device_passes_a_small_round() {
    let rounds = setting("MATHBLOCKS_ROUNDS", 1);
    compare_populations(&Worker::simulated(), 80 * rounds);
    compare_compiled(Worker::simulated(), 40 * rounds, 90);
}
