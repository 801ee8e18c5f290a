//! Fits, against closed forms and known minima.

use mathblocks::fit::{Fit, Fitted, Stopped};
use mathblocks::{Program, Value};
use mathblocks_tests::{TestWorker, Worker, scalar, vector};

const X: [f64; 6] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0];
const Y: [f64; 6] = [1.25, 2.75, 5.5, 6.75, 9.5, 10.75];

fn fit_of(text: &str) -> Fit<'static> {
    Fit::new(
        &Program::from_text(&format!("x = {X:?}; y = {Y:?}; {text}"))
            .unwrap_or_else(|error| panic!("{error}")),
    )
}

fn fitted(text: &str) -> Fitted {
    fit_of(text).run(&Worker::reference()).unwrap()
}

#[track_caller]
fn assert_near(fitted: &Fitted, expected: &[f64], tolerance: f64) {
    assert_eq!(fitted.stopped, Stopped::Converged, "{fitted}");
    for (estimate, expected) in fitted.parameters.iter().zip(expected) {
        assert!(
            (estimate.value - expected).abs() <= tolerance * expected.abs(),
            "{expected} is not in\n{fitted}"
        );
    }
}

/// The textbook line through these points: the slope and the intercept, their standard errors, and the loss.
fn regression(x: &[f64], y: &[f64]) -> ([f64; 2], [f64; 2], f64) {
    let n = x.len() as f64;
    let [x_mean, y_mean] = [x, y].map(|all| all.iter().sum::<f64>() / n);
    let spread: f64 = x.iter().map(|x| (x - x_mean).powi(2)).sum();
    let slope = x.iter().zip(y).map(|(x, y)| (x - x_mean) * y).sum::<f64>() / spread;
    let loss: f64 = x.iter().zip(y).map(|(x, y)| (y - y_mean - slope * (x - x_mean)).powi(2)).sum();
    let errors =
        [1.0 / spread, 1.0 / n + x_mean * x_mean / spread].map(|factor| (factor * loss / (n - 2.0)).sqrt());
    ([slope, y_mean - slope * x_mean], errors, loss)
}

#[track_caller]
fn assert_is_regression(fitted: &Fitted, x: &[f64], y: &[f64]) {
    let (values, errors, loss) = regression(x, y);
    assert_near(fitted, &values, 1e-9);
    assert!((fitted.loss.unwrap() / loss - 1.0).abs() < 1e-12);
    assert_eq!((fitted.residuals, fitted.degrees_of_freedom), (x.len(), x.len() - 2));
    for (estimate, error) in fitted.parameters.iter().zip(errors) {
        assert!((estimate.standard_error.unwrap() / error - 1.0).abs() < 1e-12, "{fitted}");
    }
}

#[test]
fn a_line_has_the_textbook_values_and_standard_errors() {
    for residual in
        ["a * x + b - y", "y - (a * x + b)", "reshape(a * x + b - y, 2, 3)", "frame([a * x + b - y])"]
    {
        assert_is_regression(
            &fitted(&format!("parameter a = 0, b = 0; output residual = {residual}")),
            &X,
            &Y,
        );
    }
}

#[test]
fn the_fitted_program_gives_the_loss() {
    let result = fitted(
        "parameter a = 1, b = 1; output residual = a * exp(b * x / 9) - y; output loss = residual @ residual",
    );
    let program = Program::from_text(&result.program.to_text()).unwrap();
    assert_eq!(Worker::reference().run(&program, &[]).unwrap()["loss"].as_scalar(), result.loss);
}

#[test]
fn missing_cells_are_left_out_but_no_step_may_lose_one() {
    let text = "parameter a = 0, b = 0; output residual = a * x + b - keep_if(series(y), x != 2)";
    let [x, y] = [X, Y].map(|all| [&all[..2], &all[3..]].concat());
    assert_is_regression(&fitted(text), &x, &y);
    // The full step makes the first cell missing, and the rest nearly 0.
    let result = fitted("parameter a = 1; output residual = log(series([0, 100]) + a) - [-9, log(100)]");
    assert_eq!(result.residuals, 2);
    assert_near(&result, &[(-9_f64).exp()], 1e-6);
}

#[test]
fn hard_valleys_and_extreme_scales_are_ordinary() {
    assert_near(
        &fitted("parameter a = -1.2, b = 1; output residual = [10 * (b - a ^ 2), 1 - a]"),
        &[1.0, 1.0],
        1e-12,
    );
    let scaled = "parameter a = 1, b = 1; output residual = [a - 1e6, b - 2e-6, a * b - 2]";
    assert_near(&fitted(scaled), &[1e6, 2e-6], 1e-12);
    for scale in ["1e-120", "1e120"] {
        let text = format!("parameter a = 1, b = 1; output residual = {scale} * (a * x + b - y)");
        assert_near(&fitted(&text), &regression(&X, &Y).0, 1e-9);
    }
    let singular = "parameter a = 3, b = -1, c = 0, d = 1
        output residual = [a + 10 * b, sqrt(5) * (c - d), (b - 2 * c) ^ 2, sqrt(10) * (a - d) ^ 2]";
    assert!(fitted(singular).parameters.iter().all(|estimate| estimate.value.abs() < 1e-6));
}

#[test]
fn a_rank_deficient_jacobian_converges_and_shows_what_the_data_cannot_tell() {
    let result = fitted("parameter a = 1, b = 2, c = 0, unused = 7; output residual = a * b * x + c - y");
    let (values, errors, _) = regression(&X, &Y);
    let [a, b, c, unused] = &result.parameters[..] else { panic!("four parameters") };
    assert_eq!((result.stopped, result.degrees_of_freedom, unused.value), (Stopped::Converged, 4, 7.0));
    assert!(
        (a.value * b.value - values[0]).abs() < 1e-7 && (c.standard_error.unwrap() - errors[1]).abs() < 1e-9
    );
    assert_eq!([a, b, unused].map(|estimate| estimate.standard_error), [None; 3]);
}

#[test]
fn a_bounded_fit_ends_at_the_best_point_within_its_bounds() {
    // With the slope at 1.5, the best intercept is the mean of what is left.
    let intercept = X.iter().zip(Y).map(|(x, y)| y - 1.5 * x).sum::<f64>() / 6.0;
    for start in ["0", "1.5", "1.4999999999999998", "-1"] {
        let result =
            fitted(&format!("parameter a = {start} in -1..1.5, b = 40; output residual = a * x + b - y"));
        assert_near(&result, &[1.5, intercept], 1e-9);
        let a = result.parameter("a").unwrap();
        assert_eq!(
            (a.value, a.is_at_bound, a.standard_error, result.degrees_of_freedom),
            (1.5, true, None, 5)
        );
    }
    assert_is_regression(
        &fitted("parameter a = 0 in 0..9, b = 5 in ..5; output residual = a * x + b - y"),
        &X,
        &Y,
    );
    let held =
        fit_of("parameter a = 0, b = 0; output residual = a * x + b - y").input("a", scalar(1.5)).hold("a");
    assert_near(&held.run(&Worker::reference()).unwrap(), &[1.5, intercept], 1e-9);
}

/// The oracle tries every choice of parameters at their bounds, and solves for the others by least squares.
#[test]
fn bounded_linear_fits_reach_the_least_loss_of_all_active_sets() {
    let worker = Worker::reference();
    let mut rng = fastrand::Rng::with_seed(5);
    let text = "input m: matrix, b: vector; parameter p = 0 in -1..1, q = 0 in -1..1, r = 0 in -1..1
        output residual = m @ [p, q, r] - b";
    let oracle = "input m: matrix, b, fixed: vector; free = m @ diagonal-from-vector(1 - abs(fixed))
        at = fixed + lstsq(free, b - m @ fixed); output loss = keep_if(norm(m @ at - b) ^ 2, max(abs(at)) <= 1 + 1e-12)";
    let [program, oracle] = [text, oracle].map(|text| Program::from_text(text).unwrap());
    for _ in 0..200 {
        let shared = [(); 5].map(|()| rng.f64() * 4.0);
        let m = Value::matrix(5, 3, (0..15).map(|k| shared[k / 3] + rng.f64() - 0.5).collect()).unwrap();
        let b = vector((0..5).map(|_| 8.0 * rng.f64() - 3.0));
        let loss_with = |choice: i32| {
            let fixed = vector([1, 3, 9].map(|place| f64::from(choice / place % 3 - 1)));
            worker.run(&oracle, &[("m", m.clone()), ("b", b.clone()), ("fixed", fixed)]).unwrap()["loss"]
                .as_scalar()
        };
        let least = (0..27).filter_map(loss_with).fold(f64::INFINITY, f64::min);
        let result = Fit::new(&program).input("m", m).input("b", b).run(&worker).unwrap();
        assert!(
            result.stopped == Stopped::Converged && result.loss.unwrap() <= least * (1.0 + 1e-11),
            "{least}\n{result}"
        );
    }
}

#[test]
fn each_reason_for_stopping_is_stated() {
    let valley = fit_of("parameter a = -1.2, b = 1; output residual = [10 * (b - a ^ 2), 1 - a]");
    let limited = valley.steps(3).run(&Worker::reference()).unwrap();
    assert_eq!((limited.stopped, limited.steps), (Stopped::StepLimit, 3));
    let gated = fitted("parameter a = 0; output residual = [a - 5]; require a < 2");
    assert!(
        gated.stopped == Stopped::Stalled && (1.999..2.0).contains(&gated.parameters[0].value),
        "{gated}"
    );
    let causes = [
        ("log(x - a)", "natural-logarithm"),
        ("sqrt(x * a - a + 1)", "the derivative by `a` is infinite"),
        ("log(series(x) - 9 * a)", "no residual is present"),
        ("x * 1e200 + a", "overflows"),
    ];
    for (residual, cause) in causes {
        let result = fitted(&format!("parameter a = 1; output residual = {residual}"));
        assert!(result.stopped == Stopped::InvalidStart && result.reason().contains(cause), "{result}");
    }
}

#[test]
fn what_cannot_be_fitted_is_refused() {
    let line = || fit_of("parameter a = 0 in 0..1; output residual = a * x - y");
    let many = String::from_iter((0..101).map(|k| format!("parameter p{k} = 0;")));
    let cases = [
        (fit_of("output residual = x"), "declare a parameter"),
        (fit_of("parameter a = 0; output error = a * x"), "an output named `residual`"),
        (fit_of("parameter a = 0; output residual = sum(a * x)"), "a vector or a series"),
        (fit_of("parameter a = 0; output residual = rank(a * x)"), "`a` reaches `vector.rank@1`"),
        (fit_of("parameter a = 0; input z: vector; output residual = a * z"), "`z` has no value"),
        (fit_of(&format!("{many} output residual = x")), "at most 100"),
        (line().hold("a"), "all parameters are held"),
        (line().hold("b"), "`b`"),
        (line().input("a", scalar(2.0)), "in 0..1"),
        (line().restarts(usize::MAX), "at most 10000"),
        (line().seed(u64::MAX), "a seed is at most"),
    ];
    for (fit, cause) in cases {
        let message = fit.run(&Worker::reference()).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}

const WAVE: &str = "parameter w = 0.2 in 0..3, a = 1; t = linspace(0, 9, 40); output residual = a * sin(w * t) - 2 * sin(2.5 * t)";

#[test]
fn restarts_leave_a_local_minimum_and_each_ends_as_it_would_alone() {
    let worker = Worker::reference();
    assert!(fitted(WAVE).loss.unwrap() > 50.0);
    let [result, other] = [1, 2].map(|seed| fit_of(WAVE).restarts(16).seed(seed).run(&worker).unwrap());
    assert_near(&result, &[2.5, 2.0], 1e-12);
    assert_ne!(result.attempts[1].start, other.attempts[1].start);
    for attempt in &result.attempts {
        let alone = fit_of(WAVE).input("w", scalar(attempt.start[0])).input("a", scalar(attempt.start[1]));
        assert_eq!(&alone.run(&worker).unwrap().attempts[0], attempt);
    }
    let rescued =
        fit_of("parameter a = -1; output residual = [log(a) - 1]").restarts(20).run(&worker).unwrap();
    assert_near(&rescued, &[1_f64.exp()], 1e-12);
}

/// A vector, a series with holes and a window, a loop, and restarts.
fn fits(rows: usize) -> Vec<Fit<'static>> {
    let data = format!(
        "t = linspace(0, 4, {rows}); z = 3 * exp(-t / 2) + 0.1 * random.normal-vector(1, 0, 0, {rows})"
    );
    let models = [
        "parameter a = 1, k = 2 in 0..; output residual = a * exp(-t ^ 0.9 * k) - z",
        "parameter a = 1, k = 2; output residual = ts_mean(a / (1 + k * keep_if(series(t), sin(9 * t) < 0.8)), 3, 2) - z",
        "parameter a = 9, k = 1; loop n in 0..6 with s = a { next s = s - s * k / 8; collect path = s }; output residual = path - y",
    ];
    let fits = models.map(|model| fit_of(&format!("{data}; {model}")));
    fits.iter().flat_map(|fit| [fit.clone(), fit.clone().restarts(3).steps(12)]).collect()
}

fn compare_with_the_cpu(workers: &[Worker], rows: usize) {
    for fit in fits(rows) {
        let json = |worker| serde_json::to_string(&fit.run(worker).unwrap()).unwrap();
        let reference = Worker::reference();
        let expected = json(&reference);
        assert!(!expected.contains("\"standard_error\":null"), "{expected}");
        workers.iter().for_each(|worker| assert_eq!(json(worker), expected, "on {worker}"));
    }
}

#[test]
fn a_fit_has_the_same_bits_on_all_cpus_and_the_simulated_device() {
    compare_with_the_cpu(&Worker::cpus_and(&mathblocks::DeviceWorker::simulated()), 50);
}

#[test]
#[ignore = "needs a GPU"]
fn a_fit_has_the_same_bits_on_a_gpu() {
    [50, 100_000].into_iter().for_each(|rows| compare_with_the_cpu(&[Worker::gpu()], rows));
}

/// This guards against change: other bits need a new version of the rule.
#[test]
fn version_1_of_the_rule_keeps_its_bits() {
    let attempts = fits(50).into_iter().chain([fit_of(WAVE).restarts(8)]);
    let attempts = attempts.flat_map(|fit| fit.run(&Worker::reference()).unwrap().attempts);
    let digest =
        vector(attempts.flat_map(|attempt| attempt.values.into_iter().chain([attempt.steps.into()])))
            .digest();
    assert_eq!((mathblocks_ops::fitting::VERSION, &digest.to_string()[..16]), (1, "c4e2f9a7af53870b"));
}
