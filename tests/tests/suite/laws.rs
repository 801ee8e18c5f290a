//! The random laws: each against its distribution function, apart from each other, and the same everywhere.

mod fit;
mod sobol;

use mathblocks::{BatchInput, Program, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

const GREATEST_WHOLE: f64 = (1_u64 << 53) as f64;

/// A law with its parameters.
#[derive(Clone, Debug)]
struct Law {
    name: &'static str,
    parameters: Vec<Value>,
}

impl Law {
    fn new(name: &'static str, parameters: &[f64]) -> Self {
        Self { name, parameters: parameters.iter().copied().map(scalar).collect() }
    }

    fn categorical(weights: &[f64]) -> Self {
        Self { name: "categorical", parameters: vec![vector(weights.iter().copied())] }
    }

    fn operands(&self, leading: &[f64]) -> Vec<Value> {
        leading.iter().copied().map(scalar).chain(self.parameters.iter().cloned()).collect()
    }

    fn vector_on(&self, worker: &Worker, [seed, stream, first]: [f64; 3], n: usize) -> Value {
        let operands = self.operands(&[seed, stream, first, n as f64]);
        worker.apply(&format!("random.{}-vector@1", self.name), &operands).unwrap()
    }

    /// The draws from this seed, stream and first index.
    fn draws(&self, start: [f64; 3], n: usize) -> Vec<f64> {
        let draws = self.vector_on(&Worker::reference(), start, n);
        draws.as_reals().unwrap_or_else(|| panic!("{self:?} is invalid")).to_vec()
    }
}

fn reals(id: &str, operands: &[Value]) -> Vec<f64> {
    Worker::reference().apply(id, operands).unwrap().as_reals().unwrap().to_vec()
}

/// A correct law fails this once in three million times, by Wilson and Hilferty's cube root.
fn assert_chi_squared(statistic: f64, freedom: usize, subject: impl std::fmt::Debug) {
    let variance = 2.0 / (9.0 * freedom as f64);
    let deviations = ((statistic / freedom as f64).cbrt() - 1.0 + variance) / variance.sqrt();
    assert!(deviations < 5.0, "{statistic} for {freedom} degrees of freedom: {subject:?}");
}

/// Each law, with parameters under which it seldom repeats a number.
fn spread_laws() -> Vec<Law> {
    vec![
        Law::new("uniform", &[]),
        Law::new("exponential", &[]),
        Law::new("gamma", &[1.0]),
        Law::new("beta", &[1.0, 0.5]),
        Law::new("student-t", &[3.0]),
        Law::new("integer", &[1e6]),
        Law::new("poisson", &[1e6]),
        Law::new("binomial", &[1e7, 0.3]),
        Law::categorical(&[1.0; 1000]),
    ]
}

/// Those, and parameters that take each other branch of the methods.
fn all_branches() -> Vec<Law> {
    let others = [
        Law::new("gamma", &[0.002]),
        Law::new("gamma", &[1e15]),
        Law::new("beta", &[1e-300, 2e-300]),
        Law::new("beta", &[40.0, 1e20]),
        Law::new("student-t", &[0.2]),
        Law::new("integer", &[0.75 * GREATEST_WHOLE + 1.0]),
        Law::new("poisson", &[0.01]),
        Law::new("poisson", &[9.9]),
        Law::new("poisson", &[10.0]),
        Law::new("poisson", &[1e15]),
        Law::new("binomial", &[12.0, 0.7]),
        Law::new("binomial", &[21.0, 0.5]),
        Law::new("binomial", &[GREATEST_WHOLE, 0.9]),
        Law::categorical(&[0.0, 0.1, 0.0, 0.7, 0.0]),
    ];
    spread_laws().into_iter().chain(others).collect()
}

/// Which eighth of the sorted draws each one is in.
fn octiles(draws: &[f64]) -> Vec<usize> {
    let mut sorted = draws.to_vec();
    sorted.sort_by(f64::total_cmp);
    let edges = Vec::from_iter((1..8).map(|k| sorted[k * sorted.len() / 8]));
    draws.iter().map(|x| edges.partition_point(|edge| edge <= x)).collect()
}

fn assert_independent(first: &[usize], second: &[usize], subject: impl std::fmt::Debug) {
    let mut counts = [[0.0_f64; 8]; 8];
    first.iter().zip(second).for_each(|(&row, &column)| counts[row][column] += 1.0);
    let mut statistic = 0.0;
    for row in &counts {
        for (column, count) in row.iter().enumerate() {
            let column_total: f64 = counts.iter().map(|row| row[column]).sum();
            let expected = row.iter().sum::<f64>() * column_total / first.len() as f64;
            statistic += (count - expected).powi(2) / expected;
        }
    }
    assert_chi_squared(statistic, 49, subject);
}

#[test]
fn laws_with_the_same_seed_stream_and_index_are_independent() {
    let laws = spread_laws();
    let ranks = Vec::from_iter(laws.iter().map(|law| octiles(&law.draws([3.0, 4.0, 0.0], 30_000))));
    for (j, k) in (0..laws.len()).flat_map(|j| (0..j).map(move |k| (j, k))) {
        assert_independent(&ranks[j], &ranks[k], [laws[j].name, laws[k].name]);
    }
}

#[test]
fn seeds_streams_and_indices_are_independent() {
    let high = 2_f64.powi(32);
    let top = 2_f64.powi(52);
    for law in spread_laws() {
        let base = octiles(&law.draws([0.0; 3], 20_000));
        for (operand, value) in (0..3).flat_map(|operand| [1.0, high, top].map(|value| (operand, value))) {
            let mut start = [0.0; 3];
            start[operand] = value;
            assert_independent(&base, &octiles(&law.draws(start, 20_000)), (law.name, start));
        }
    }
}

#[test]
fn any_element_of_a_vector_form_replays_alone() {
    // The index carries into its high word on the way.
    let first = 2_f64.powi(32) - 100.0;
    for law in all_branches() {
        let samples = Vec::from_iter((0..200).map(|i| law.operands(&[7e15, 3e12, first + f64::from(i)])));
        let alone = Worker::reference().apply_to_each(&format!("random.{}@1", law.name), &samples);
        assert_eq!(
            alone,
            Vec::from_iter(law.draws([7e15, 3e12, first], 200).into_iter().map(scalar)),
            "{law:?}"
        );
    }
}

#[test]
fn every_worker_draws_the_same_bits() {
    let start = [GREATEST_WHOLE, 5.0, GREATEST_WHOLE - 10_000.0];
    let workers = Vec::from_iter(Worker::cpus().into_iter().chain([Worker::device()]));
    for law in all_branches().into_iter().chain([Law::new("normal", &[])]) {
        let expected = law.vector_on(&Worker::reference(), start, 10_001);
        assert!(expected.is_valid(), "{law:?}");
        for worker in &workers {
            assert!(law.vector_on(worker, start, 10_001) == expected, "{law:?} on {worker}");
        }
    }
}

#[test]
fn element_functions_alone_give_the_draws_with_more_operands() {
    let program = Program::from_text(
        "input i: scalar
         output beta = random.beta-from-key(random.key(7, 3, i, 60), i, 0.5, 2)
         output binomial = random.binomial-from-key(random.key(7, 3, i, 87), i, 50, 0.4)
         u = random.key(7, 3, i, 529) / 9007199254740992
         total = 0.1 + 0.2 + 0.4
         output categorical = if(0.1 / total <= u, 1, 0) + if((0.1 + 0.2) / total <= u, 1, 0)",
    )
    .unwrap();
    let indices = Vec::from_iter((0..500).map(f64::from).map(scalar));
    let laws = [
        Law::new("beta", &[0.5, 2.0]),
        Law::new("binomial", &[50.0, 0.4]),
        Law::categorical(&[0.1, 0.2, 0.4]),
    ];
    for worker in [Worker::reference(), Worker::device()] {
        let batch = worker.run_batch(&program, &[("i", BatchInput::Values(&indices))]).unwrap();
        for law in &laws {
            for (row, draw) in law.draws([7.0, 3.0, 0.0], indices.len()).into_iter().enumerate() {
                assert_eq!(batch.value(law.name, row).unwrap(), scalar(draw), "{law:?} on {worker}");
            }
        }
    }
}

#[test]
fn only_whole_numbers_up_to_the_limit_name_a_draw() {
    let is_valid = |index: f64| {
        Worker::reference().apply("random.uniform@1", &[1.0, 2.0, index].map(scalar)).unwrap().is_valid()
    };
    let half = GREATEST_WHOLE / 2.0;
    for index in [0.0, -0.0, 1.0, half - 1.0, half, half + 1.0, GREATEST_WHOLE - 1.0, GREATEST_WHOLE] {
        assert!(is_valid(index), "{index}");
    }
    for index in
        [5e-324, 0.5, half - 0.5, GREATEST_WHOLE + 2.0, 1e300, -5e-324, -0.25, -1.0, -half, -GREATEST_WHOLE]
    {
        assert!(!is_valid(index), "{index}");
    }
}
