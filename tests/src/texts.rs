//! Random formulas as text, with what a graph of single operations lacks: derivatives, loops, gates and parameters.

use fastrand::Rng;

/// In a form, each `_` is an operand. These take scalars, vectors and series, and all have derivatives.
const ELEMENTWISE: &[&str] = &[
    "(_ + _)",
    "(_ - _)",
    "(_ * _)",
    "(_ * _)",
    "(_ / (1.5 + _ ^ 2))",
    "max(_, _)",
    "hypot(_, _)",
    "atan2(_, _)",
    "(1 + abs(_)) ^ sin(_)",
    "sin(_)",
    "cos(_)",
    "tanh(_)",
    "erf(_)",
    "asinh(_)",
    "sigmoid(_)",
    "exp(-abs(_))",
    "log1p(_ ^ 2)",
    "log(_ + 12)",
    "sqrt(max(_, 0))",
    "clamp(_, -1, 2)",
    "divide-or(_, _, 0.001, 1)",
    "if(_ < _, _, 0.25)",
];

/// These mix the elements of the vector `x`, or the cells of the series `s`.
const ALONG_ROWS: &[&str] = &[
    "(_ - mean(_ * x))",
    "cumsum(_ * x / 64)",
    "(_ * std(_ + s))",
    "ts_mean(_ + s, 3, 1)",
    "ts_std(_ + s, 4, 2)",
    "ts_cov(_ + s, _ - x, 5, 3)",
    "ts_decay_linear(_ * s, 3, 2)",
    "ts_ema(_ + s, 0.3)",
    "ts_delta(_ + s, 1)",
    "coalesce(log(_ + s), _)",
];

/// An expression of these forms over these leaves.
fn expression(rng: &mut Rng, forms: &[&str], leaves: &[&str], depth: u32) -> String {
    if depth == 0 || rng.u8(..8) == 0 {
        return leaves[rng.usize(..leaves.len())].into();
    }
    let mut text = String::new();
    for c in forms[rng.usize(..forms.len())].chars() {
        let is_operand = c == '_' && !text.ends_with(char::is_alphabetic);
        text += &if is_operand { expression(rng, forms, leaves, depth - 1) } else { c.into() };
    }
    format!("({text})")
}

/// Two parameters, and a `model` of them over `x` and `s`.
fn model(rng: &mut Rng) -> String {
    let forms = if rng.bool() { [ELEMENTWISE, ALONG_ROWS].concat() } else { ELEMENTWISE.into() };
    let leaves = ["a", "b", "x", "x", "0.5", if rng.bool() { "s" } else { "x" }];
    let [one, other] = [3, 2].map(|depth| expression(rng, &forms, &leaves, depth));
    let [a, b] = [(); 2].map(|()| 0.25 + rng.f64());
    format!(
        "input x, y: vector; input s: series; parameter a = {a}, b = {b} in -2..3\n\
         model = sin(a * x + {one}) + b * {other}\n"
    )
}

/// First and second derivatives over the vectors `x` and `y` and the series `s`.
pub fn with_derivatives(rng: &mut Rng) -> String {
    let second = if rng.u8(..4) == 0 { "\noutput second = derivative(first, b)" } else { "" };
    model(rng) + "output first = derivative(model, a), total = derivative(mean((model - y) ^ 2), b)" + second
}

/// A residual over the same inputs, now and then behind a gate.
pub fn to_fit(rng: &mut Rng) -> String {
    model(rng) + if rng.u8(..4) == 0 { "require a < 2\n" } else { "" } + "output residual = model - y / 10"
}

const SAMPLE: &str = "input i: scalar; parameter a = 0.75\nu = random.uniform(5, stream(\"u\"), i)\n";

/// One or two gates that pass most samples, or are invalid for some.
fn gates(rng: &mut Rng, leaves: &[&str]) -> String {
    let gate = |position| {
        let form = if rng.u8(..4) == 0 { "log(4 * u - 0.2) < 1.3 + 0 *" } else { "3 * u > 0.4 *" };
        format!("require gate{position}: {form} sin({})\n", expression(rng, ELEMENTWISE, leaves, 2))
    };
    (0..2).map(gate).collect::<Vec<_>>()[..rng.usize(1..=2)].concat()
}

/// Gates and scalar outputs of the index `i`.
pub fn with_gates(rng: &mut Rng) -> String {
    let leaves = ["u", "a", "(i / 99)", "random.normal(5, stream(\"z\"), i)"];
    let y = expression(rng, ELEMENTWISE, &leaves, 3);
    format!("{SAMPLE}{}output y = a * {y}, slope = derivative(y, a)", gates(rng, &leaves))
}

/// A loop over the index `i`. It may have a condition, steps that differ between samples, a vector as a state, a
/// loop within it, collected values, gates and a derivative.
pub fn with_a_loop(rng: &mut Rng) -> String {
    let mut leaves = vec!["p", "q", "p", "a", "u", "(t / 8)", "random.normal(5, stream(\"z\", t), i)"];
    let mut head =
        format!("loop t in 0..{} with p = a * u, q = 1", ["3", "17", "floor(9 * u)"][rng.usize(..3)]);
    let mut body = String::new();
    let mut outputs = String::from("output y = p + q, steps = t");
    if rng.u8(..4) == 0 {
        head += ", v = [1, u, a]";
        body += &format!("next v = sin([v[1], v[2], {}])\n", expression(rng, ELEMENTWISE, &leaves, 1));
        leaves.extend(["v[0]", "sum(v)"]);
    }
    // The condition sees no name of the body.
    let condition = expression(rng, ELEMENTWISE, &leaves, 1);
    if rng.u8(..5) == 0 {
        let next = expression(rng, ELEMENTWISE, &["w", "k", "p"], 1);
        body += &format!("loop k in 0..3 with w = q {{ next w = w / 2 + {next} }}\n");
        leaves.extend(["w", "w"]);
    }
    if rng.u8(..3) == 0 {
        head += &format!(" while {condition} < 1.5");
    } else if rng.u8(..3) == 0 {
        body += &format!("collect path = {}\n", expression(rng, ELEMENTWISE, &leaves, 1));
        outputs += ", total = sum(path)";
    }
    if rng.u8(..3) == 0 {
        outputs += ", slope = derivative(y, a)";
    }
    let [p, q] = [3, 2].map(|depth| expression(rng, ELEMENTWISE, &leaves, depth));
    let gates = if rng.u8(..6) == 0 { gates(rng, &["p", "u"]) } else { String::new() };
    format!("{SAMPLE}{head} {{\n{body}next p = {p}\nnext q = {q}\n}}\n{gates}{outputs}")
}
