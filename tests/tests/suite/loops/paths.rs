//! Short arrays and reduced paths, which a batch keeps in registers, against the operations on whole vectors.

use mathblocks::DeviceWorker;
use mathblocks_tests::{TestWorker, Worker};

use super::{check_batch, program};

crate::workers::on_both_devices!(
    reduced_paths_have_the_bits_of_stored_ones,
    short_arrays_have_the_bits_of_stored_ones,
);

fn check(device: &DeviceWorker, text: &str, samples: u64) {
    let program = program(&format!("input i: scalar\n{text}"));
    check_batch(&[Worker::reference(), Worker::Device(device.clone())], &program, &program, samples);
}

fn reduced_paths_have_the_bits_of_stored_ones(device: &DeviceWorker) {
    // The lengths end inside, at and beyond the groups of a cumulative sum.
    for length in [1, 16, 17, 31, 32, 33, 252, 257, 1100] {
        let text = format!(
            "z = random.normal-vector(1, i, 5, {length})\ns = 100 * exp(cumsum(0.001 + 0.01 * z))\n\
             output average = mean(s), top = max(s), end = s[-1], size = vector.l1-norm(z), cross = dot(s, z)\n\
             output drawdown = max(cummax(s) - s), hits = count(s > 101), spoilt = sum(log(z + 2.5))"
        );
        check(device, &text, 140);
    }
    for terms in ["1e308 * sign(z)", "1e-320 * z", "exp(300 * z) * sign(z - 0.1)", "0 * z"] {
        let text = format!(
            "z = random.normal-vector(2, i, 0, 40)\nx = {terms}\noutput a = sum(x), b = mean(x), c = cumsum(x)[-1]"
        );
        check(device, &text, 70);
    }
    check(device, "output a = mean(random.uniform-vector(1, 2, 2^53 - 40 + i, 20))", 30);
    check(device, "output a = sum(random.gamma-vector(1, i, 0, 20, i / 4))", 30);
}

fn short_arrays_have_the_bits_of_stored_ones(device: &DeviceWorker) {
    let arrays = "x = random.normal-vector(1, i, 0, 4) * exp(i)\ny = [x[1], log(i), 3, x[-1] / 7]\n\
                  m = [x, y, x * y]\n";
    for formula in [
        "dot(x, y)",
        "sum(m @ x)",
        "(m @ transpose(m))[1, 2]",
        "mean(concat(x, reverse(y)))",
        "min(where(x > y, x, y))",
        "x[fmod(i, 6) - 1]",
        "m[fmod(i, 4)][1] + m[2, i / 3]",
        "sum(vector.slice(y, 2, 2))",
        "len(y)",
        "cumsum(x)[2]",
        "indicator(any(x > 1)) + indicator(all(y > 0))",
        "norm(x) + std(y)",
        "random.categorical(1, 0, i, [1, 0, i, x[0] + 1]) + 10 * random.categorical(1, 1, i, [i - 3])",
        "random.beta(1, 0, i, i / 9, 2) + sum(random.binomial-vector(1, 1, i, 3, 10 * i, 0.3))",
    ] {
        check(device, &format!("{arrays}output result = {formula}"), 35);
    }
    let table =
        "t = cumsum(vector.repeat(0.1, 50))\nloop k in 0..i with s = 0 { next s = s + t[k] * i }\noutput s";
    check(device, table, 55);
}
