//! Each operation's rule, against multi-precision differences, and under each prefix.

use mathblocks::{Kind, Operation, Program};
use mathblocks_ops::runtime::{Declaration, Form, declarations};
use mathblocks_tests::{TestWorker, Worker};
use serde_json::{Value as Json, json};

use super::{bits, numbers};

/// A line of `cases.jsonl`, which `scripts/generate_derivative_cases.py` writes.
struct Case(Json);

/// The operations with a rule, each with the cases of the operation that declares it.
fn with_cases() -> Vec<(&'static Declaration, Vec<Case>)> {
    let all = Vec::from_iter(include_str!("cases.jsonl").lines().map(|line| line.parse::<Json>().unwrap()));
    let has_rule =
        |op: &&Declaration| Operation::find(op.id).unwrap().derivative().is_some_and(|rule| rule != "0");
    let cases_of = |op: &'static Declaration| {
        let owner = if let Form::Elementwise(function) = op.form { function.owner } else { op.id };
        let cases = all.iter().filter(|case| case["name"] == owner.split('@').next().unwrap());
        let cases = Vec::from_iter(cases.cloned().map(Case));
        assert!(!cases.is_empty(), "the rule of {} has no case", op.id);
        (op, cases)
    };
    let mut found = Vec::from_iter(declarations().filter(has_rule).map(cases_of));
    found.sort_by_key(|(op, _)| op.id);
    found
}

impl Case {
    /// Each operand as a function of `t`. `shape` makes an operand's JSON into that of its kind.
    fn operands(&self, shape: impl Fn(usize, &Json) -> Json) -> Vec<String> {
        let constant = |json: Json| match json.to_string() {
            text if text.contains("null") => {
                json!({ "kind": if json[0].is_array() { "frame" } else { "series" }, "value": json })
                    .to_string()
            }
            text => text,
        };
        let operand = |(k, start): (usize, &Json)| match &self.0["directions"][k] {
            Json::Null => constant(shape(k, start)),
            direction => format!("({} + t * {})", constant(shape(k, start)), shape(k, direction)),
        };
        self.0["operands"].as_array().unwrap().iter().enumerate().map(operand).collect()
    }

    /// The operands in the kinds of `op`. An element-wise operation on arrays gets the case twice.
    fn operands_of(&self, op: &Declaration) -> Vec<String> {
        self.operands(|k, json| match op.operands[k].kind.rank() {
            1 if !json.is_array() => json!([json, json]),
            2 if !json.is_array() => json!([[json], [json]]),
            _ => json.clone(),
        })
    }

    fn call(&self, op: &Declaration) -> String {
        format!("{}({})", op.id, self.operands_of(op).join(", "))
    }
}

fn both_derivatives(call: &str) -> Program {
    let text = format!(
        "parameter t = 0; y = {call}; output first = derivative(y, t), second = derivative(first, t)"
    );
    Program::from_text(&text).unwrap_or_else(|error| panic!("{error}"))
}

fn check(worker: &Worker, call: &str, case: &Case) -> Option<String> {
    let outputs = worker.run(&both_derivatives(call), &[]).unwrap();
    let largest = |name: &str| {
        case.0[name]
            .as_array()
            .unwrap()
            .iter()
            .filter_map(Json::as_f64)
            .fold(0.0, |most: f64, x| most.max(x.abs()))
    };
    let fault = |(name, scale): (&str, f64)| {
        let expected = case.0[name].as_array().unwrap();
        let found = numbers(&outputs[name]);
        let is_near = |(found, expected): (&f64, &Json)| match expected.as_f64() {
            Some(expected) => (found - expected).abs() <= 2e-14 * scale,
            None => found.is_nan(),
        };
        let agrees = found.len() >= expected.len() && found.iter().zip(expected.iter().cycle()).all(is_near);
        (!agrees).then(|| format!("the {name} derivative of {call} is {found:?}, and not {expected:?}"))
    };
    // A second derivative is a difference of terms that are as large as the first.
    [("first", largest("first")), ("second", largest("first").max(largest("second")))]
        .into_iter()
        .find_map(fault)
}

#[test]
fn every_rule_gives_the_first_and_second_differences() {
    let worker = Worker::reference();
    let mut faults = Vec::new();
    for (op, cases) in with_cases() {
        for case in &cases {
            faults.extend(check(&worker, &case.call(op), case));
            if op.operands.iter().chain([&op.result]).all(|parameter| parameter.kind.rank() == 0) {
                let cells = case.operands(|k, json| if k == 0 { json!([json, json]) } else { json.clone() });
                faults.extend(check(&worker, &format!("each-cell:{}({})", op.id, cells.join(", ")), case));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// The bits of an expression's derivative, with a final step that picks from it. `None` if its value has no type.
fn derivative(worker: &Worker, call: &str, pick: &str) -> Option<Vec<u64>> {
    Program::from_text(&format!("parameter t = 0; output y = {call}")).ok()?;
    let text = format!("parameter t = 0; d = derivative({call}, t); output picked = {pick}");
    let program = Program::from_text(&text).unwrap_or_else(|error| panic!("{error}"));
    assert_eq!(
        Program::from_text(&program.to_text()).unwrap().fingerprint(),
        program.fingerprint(),
        "{text}"
    );
    Some(bits(&worker.run(&program, &[]).unwrap()["picked"]))
}

/// One case, with a second line for each operand that has a direction or is a vector of numbers.
struct Lines<'a> {
    op: &'a Declaration,
    first: Vec<String>,
    second: Vec<String>,
}

impl<'a> Lines<'a> {
    fn new(op: &'a Declaration, case: &Case) -> Self {
        let first = case.operands_of(op);
        let other =
            |line: &String| if line.contains(" t ") { format!("({line} * 0.875)") } else { line.clone() };
        Self { op, second: first.iter().map(other).collect(), first }
    }

    fn call(&self, prefix: &str, operand: impl Fn(usize) -> String, last: &str) -> String {
        format!(
            "{prefix}{}({}{last})",
            self.op.id,
            Vec::from_iter((0..self.first.len()).map(operand)).join(", ")
        )
    }

    /// The derivatives of the two lines alone, where the operands outside the set `lifted` are the first line's.
    fn expected(&self, worker: &Worker, lifted: usize) -> [Vec<u64>; 2] {
        [0, lifted].map(|own| {
            let operand = |k: usize| if own >> k & 1 == 1 { &self.second[k] } else { &self.first[k] }.clone();
            derivative(worker, &self.call("", operand, ""), "d").unwrap()
        })
    }

    /// Both lines of an operand, as the rows or the columns of one value.
    fn stacked(&self, k: usize, by_columns: bool) -> String {
        let [first, second] = [&self.first[k], &self.second[k]];
        match self.op.operands[k].kind {
            Kind::Series => {
                let ones = format!("vector(is_missing(series({first})))");
                let (like, line, across) = match by_columns {
                    true => (format!("outer({ones}, [1, 1])"), "frame.repeat-column", "frame.repeat-row"),
                    false => (format!("outer([1, 1], {ones})"), "frame.repeat-row", "frame.repeat-column"),
                };
                format!("if({across}({like}, [1, 0]), {line}({like}, {first}), {line}({like}, {second}))")
            }
            Kind::Vector if by_columns => format!("transpose([{first}, {second}])"),
            _ => format!("[{first}, {second}]"),
        }
    }
}

#[test]
fn under_each_row_and_each_column_a_line_has_its_own_derivative() {
    let worker = Worker::reference();
    let mut compared = 0;
    for (op, cases) in with_cases() {
        // The last cases move the most operands.
        let lines = Lines::new(op, cases.last().unwrap());
        for (lifted, by_columns) in
            (1..1 << op.operands.len()).flat_map(|lifted| [(lifted, false), (lifted, true)])
        {
            let operand =
                |k| if lifted >> k & 1 == 1 { lines.stacked(k, by_columns) } else { lines.first[k].clone() };
            let call = lines.call(if by_columns { "each-column:" } else { "each-row:" }, operand, "");
            let Some(mut found) = derivative(&worker, &call, "d") else { continue };
            if by_columns {
                found = found.iter().step_by(2).chain(found[1..].iter().step_by(2)).copied().collect();
            }
            assert_eq!(found, lines.expected(&worker, lifted).concat(), "{call}");
            compared += 1;
        }
    }
    assert!(compared > 300, "{compared}");
}

#[test]
fn under_present_and_by_group_the_present_cells_have_their_own_derivative() {
    let worker = Worker::reference();
    let mut compared = 0;
    // This rule shortens its coefficients, which `present:` refuses.
    for (op, cases) in with_cases().into_iter().filter(|(op, _)| op.id != "polynomial.evaluate@1") {
        let is_list = |k: usize| op.operands[k].kind == Kind::Vector;
        let lists = (0..op.operands.len()).filter(|&k| is_list(k)).fold(0, |lists, k| lists | 1 << k);
        for lines in cases.iter().map(|case| Lines::new(op, case)) {
            let expected = lines.expected(&worker, lists);
            // Each series has a hole in its own place, so an operation skips cells that are present in one of them.
            let holed = |k: usize| {
                let kept = if lists == 1 << k { [false; 2] } else { [k & 1 == 0, k & 1 == 1] };
                let line = &lines.first[k];
                let kept = format!("concat(indicator({kept:?}), {line} * 0 + 1) > 0");
                let skipped = if line.contains(" t ") { "[1 + t, 2 + t]" } else { "[1, 2]" };
                format!("keep_if(series(concat({skipped}, {line})), {kept})")
            };
            let or_shared = |k: usize, list: String| if is_list(k) { list } else { lines.first[k].clone() };

            let call = lines.call("present:", |k| or_shared(k, holed(k)), "");
            let pick = if op.result.kind.rank() == 1 { "present(d)" } else { "d" };
            let Some(found) = derivative(&worker, &call, pick) else { continue };
            assert_eq!(found, expected[0], "{call}");

            let call = lines.call(
                "each-row:present:",
                |k| or_shared(k, format!("frame({})", lines.stacked(k, false))),
                "",
            );
            assert_eq!(derivative(&worker, &call, "d").unwrap(), expected.concat(), "{call}");

            let list = (0..op.operands.len()).find(|&k| is_list(k)).map(|k| &lines.first[k]).unwrap();
            let groups = format!(", concat({list} * 0 + 7, {list} * 0 + 2)");
            let joined = |k: usize| or_shared(k, format!("concat({}, {})", lines.first[k], lines.second[k]));
            let mut found = derivative(&worker, &lines.call("by-group:", joined, &groups), "d").unwrap();
            if op.result.kind.rank() == 0 {
                found = vec![found[0], found[found.len() - 1]];
            }
            assert_eq!(found, expected.concat(), "by-group:{}", op.id);
            compared += 1;
        }
    }
    assert!(compared > 100, "{compared}");
}

/// A released rule keeps its text and its bits. A new operation adds a line; a changed rule needs a new version.
#[test]
fn every_rule_is_frozen() {
    let worker = Worker::reference();
    let cases = with_cases();
    let line = |op: &Declaration| {
        let rule = op.derivative?;
        let case = cases.iter().find(|(other, _)| other.id == op.id).map(|(_, cases)| cases.last().unwrap());
        let digest = case.map(|case| worker.run(&both_derivatives(&case.call(op)), &[]).unwrap().digest());
        let digest = digest.map_or("-".into(), |digest| digest.to_string()[..16].to_owned());
        Some(format!("{} {digest} {:?} {}", op.id, rule.flat, rule.formula))
    };
    let mut lines = Vec::from_iter(declarations().filter_map(line));
    lines.sort();
    let frozen = Vec::from_iter(include_str!("frozen.txt").lines());
    let unknown = Vec::from_iter(lines.iter().map(String::as_str).filter(|line| !frozen.contains(line)));
    assert!(
        unknown.is_empty() && lines.len() == frozen.len(),
        "frozen.txt lacks these lines:\n{}\n",
        unknown.join("\n")
    );
}

fn compare_with_the_cpu(device: &Worker) {
    let cpu = Worker::reference();
    for (op, cases) in with_cases() {
        let program = both_derivatives(&cases.last().unwrap().call(op));
        let [found, expected] = [device, &cpu].map(|worker| worker.run(&program, &[]).unwrap().digest());
        assert_eq!(found, expected, "{}", op.id);
    }
}

#[test]
fn every_rule_has_the_same_bits_on_the_simulated_device() {
    compare_with_the_cpu(&Worker::simulated());
}

#[test]
#[ignore = "needs a GPU"]
fn every_rule_has_the_same_bits_on_a_gpu() {
    compare_with_the_cpu(&Worker::gpu());
}
