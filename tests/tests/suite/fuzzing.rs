//! Random programs through text, and mutated input through every reader. `MATHBLOCKS_ROUNDS`
//! multiplies the work.

mod searches;
mod statements;
mod stored;
mod tables;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use mathblocks::consumer::Arena;
use mathblocks::{
    CpuOptions, Error, ErrorKind, Kind, NodeId, Operation, Program, TextOptions, Type, Unit, Value,
};
use mathblocks_ops::runtime::{Declaration, Form, declarations};
use mathblocks_tests::operands::{Data, operands};

const NAMES: &[&str] = &[
    "x",
    "y",
    "t1",
    "t2",
    "pi",
    "log",
    "rolling",
    "input",
    "output",
    "align",
    "as",
    "not",
    "true",
    "a-b",
    "a.b",
    "2x",
    "größe",
    "adj close",
    "\"",
    "\\",
    "#",
    "\n",
    "\u{feff}",
    "each",
    "e",
    "_",
];

const TOKENS: &[&str] = &[
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    ";",
    "\"",
    "\\",
    "\n",
    "\r",
    "#",
    "-",
    "+",
    "*",
    "/",
    "^",
    "@",
    "<",
    ">",
    "=",
    "?",
    ".",
    "0",
    "-0",
    "1e308",
    "1e999",
    "5e-324",
    "0.5",
    "2i",
    "2147483647",
    "-2147483648",
    "4294967296",
    "18446744073709551616",
    "null",
    "true",
    " and ",
    "not ",
    " as ",
    "input ",
    "output ",
    "align\n",
    "each-row:",
    "each-column:",
    "<1, 0, 0, 0>",
    "<-2147483648, 1/2147483647, 0, 0>",
    "[]",
    "[[]]",
    "é",
    "\u{feff}",
    "\0",
    "where(",
    "max(",
    "vector",
    "matrix",
    "graph",
    "complex",
    "\"invalid\":\"\",",
    "\"vertices\":0,",
    "fn ",
    "return ",
    "loop ",
    " in ",
    " with ",
    " while ",
    "next ",
    "collect ",
    "require ",
    "parameter ",
    "derivative(",
    "stream(",
    "if(",
    "..",
    "[0]",
    "[-1]",
    "[0, 0]",
    "_",
    "candidate",
    "constant",
    "series",
    "frame",
    "each-cell:",
    "present:",
    "by-group:",
];

const FORMULAS: &[&str] = &[
    "input p: vector\nr = diff(log(p), 1) # returns\noutput risk = rolling-std(r, 20) * sqrt(252)",
    "align\ninput x, y: vector\noutput z = where(x > rolling-mean(y, 3) and not lag(y, 2) < 0, x / 2, -1)",
    "align\ninput m: matrix[?, 3]<1, 0, 0, 0>\noutput each-row:rank(m - each-column:rolling-mean(m, 2)) ^ 2 as z",
    "a = [[1, 2], [3, 4]]; output b = inv(a) @ [1, -1.5e3]<0, 1/2, 0, 0>, c = abs(1 + 2i) ** -2",
    "output y = sum(slice(repeat(1, 9), 2, 3)) + trace(identity(3)) + len(reshape(linspace(0, 1, 6), 2, 3) @ [1, 2, 3])",
];

fn rounds(quick: u64) -> std::ops::Range<u64> {
    0..quick * mathblocks_tests::setting("MATHBLOCKS_ROUNDS", 1) as u64
}

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// A value of each kind, valid or not, and with or without a unit.
fn values(rng: &mut Rng, operation: &Declaration) -> Vec<Value> {
    let unit = Unit::from_exponents([(1, 1), (0, 1), (-1, 2), (i32::MAX, 1)]).unwrap();
    let size = pick(rng, &[0, 1, 3, 3, 3, 3, 12]);
    let data = pick(rng, &Data::ALL);
    let mut values = operands(operation, size, true, data, rng.u64(..));
    for value in &mut values {
        match rng.u8(..24) {
            0 => *value = Value::invalid(value.kind()),
            1 => *value = value.clone().with_unit(unit).unwrap_or(value.clone()),
            2 | 3 if value.kind() == Kind::Scalar => {
                *value = Value::scalar(pick(rng, &[2.0, -0.0, -1.0])).unwrap()
            }
            _ => {}
        }
    }
    values
}

/// A program that tries `first`, and then mostly the operations that have operators.
fn random_program(rng: &mut Rng, first: &'static Declaration) -> Program {
    let all: Vec<_> = declarations().collect();
    let elementwise: Vec<_> = declarations().filter(|op| matches!(op.form, Form::Elementwise(_))).collect();
    let is_infix = |op: &&Declaration| {
        [
            "add", "subtract", "multiply", "divide", "power", "negate", "square@", "than", "and@", "not@",
            "fill",
        ]
        .iter()
        .any(|part| op.id.contains(part))
    };
    let infix: Vec<_> = elementwise.iter().copied().filter(is_infix).collect();
    let mut builder = Program::builder();
    let mut nodes = Vec::<(NodeId, Kind)>::new();
    for step in 0..rng.usize(1..30) {
        let pool = pick(rng, &[&all, &elementwise, &infix, &infix, &infix]);
        let operation = if step == 0 { first } else { pick(rng, pool) };
        let prefix =
            if step > 0 && rng.u8(..4) == 0 { pick(rng, &["each-row:", "each-column:"]) } else { "" };
        let mut chosen = Vec::new();
        for mut value in values(rng, operation) {
            if !prefix.is_empty()
                && matches!(value.kind(), Kind::Vector | Kind::BooleanVector)
                && rng.u8(..8) > 0
            {
                value = Value::matrix(3, 3, vec![1.0; 9]).unwrap();
            }
            let fitting: Vec<_> = nodes.iter().rev().filter(|node| node.1 == value.kind()).take(3).collect();
            let ty = if rng.bool() { value.ty() } else { Type::new(value.kind()) };
            let node = match rng.u8(..5) {
                0..3 if !fitting.is_empty() => Ok(pick(rng, &fitting).0),
                0 | 3 => builder.input(pick(rng, NAMES), ty).or_else(|_| builder.constant(value.clone())),
                _ => builder.constant(value.clone()),
            };
            chosen.push((node.unwrap(), value.kind()));
        }
        nodes.extend(&chosen);
        let chosen: Vec<_> = chosen.iter().map(|node| node.0).collect();
        if let Ok(node) = builder.apply(&format!("{prefix}{}", operation.id), &chosen) {
            nodes.push((node, builder.type_of(node).unwrap().kind()));
        }
    }
    // A repeated name is refused, and leaves the builder as it was.
    for node in [nodes[nodes.len() - 1], pick(rng, &nodes), pick(rng, &nodes)] {
        let _ = builder.output(pick(rng, NAMES), node.0);
    }
    builder.build().unwrap()
}

fn any_program(rng: &mut Rng) -> Program {
    let first = pick(rng, &declarations().collect::<Vec<_>>());
    random_program(rng, first)
}

fn assert_round_trips(program: &Program) {
    let text = program.to_text();
    let read = Program::from_text(&text).unwrap_or_else(|error| panic!("{error}\nin\n{text}"));
    assert_eq!(read.fingerprint(), program.fingerprint(), "{text}");
    assert!(read.inputs().eq(program.inputs()), "{text}");
    assert!(read.outputs().map(|output| output.0).eq(program.outputs().map(|output| output.0)), "{text}");
    assert_eq!(Program::from_json(&program.to_json()).unwrap().fingerprint(), program.fingerprint());
}

#[test]
fn random_programs_come_back_from_their_text() {
    let count = declarations().count() as u64;
    for (seed, first) in rounds(4 * count).zip(declarations().collect::<Vec<_>>().into_iter().cycle()) {
        assert_round_trips(&random_program(&mut Rng::with_seed(seed), first));
    }
}

#[test]
fn a_constant_longer_than_a_line_comes_back() {
    let numbers = Data::Wide.numbers(&mut Rng::with_seed(1), 100_000);
    let mut builder = Program::builder();
    let table = builder.constant(Value::matrix(2, 50_000, numbers).unwrap()).unwrap();
    assert_round_trips(&builder.output("table", table).unwrap().build().unwrap());
}

#[test]
fn extreme_sizes_and_counts_get_a_type_or_an_error() {
    const SIZES: [&str; 7] = ["?", "1", "2", "63", "65536", "2147483646", "2147483647"];
    const COUNTS: [&str; 7] = ["0", "-1", "2", "65536", "2147483647", "-2147483648", "1e308"];
    let rng = &mut Rng::with_seed(1);
    let mut accepted = 0;
    for operation in declarations().flat_map(|operation| rounds(20).map(move |_| operation)) {
        let mut text = String::from(pick(rng, &["", "align\n"]));
        let usual = pick(rng, &SIZES);
        for (k, parameter) in operation.operands.iter().enumerate() {
            let mut size = |_| if rng.u8(..4) > 0 { usual } else { pick(rng, &SIZES) };
            let sizes: Vec<_> = (0..parameter.kind.rank()).map(&mut size).collect();
            let unit = if parameter.unit.is_empty() || usual.len() > 2 { "" } else { "<1, 0, 0, 0>" };
            text += &match parameter.kind {
                Kind::Scalar => format!("x{k} = {}{unit}\n", pick(rng, &COUNTS)),
                kind => format!("input x{k}: {kind}[{}]{unit}\n", sizes.join(", ")),
            };
        }
        let operands: Vec<_> = (0..operation.operands.len()).map(|k| format!("x{k}")).collect();
        text += &format!("output y = {}({})", operation.id, operands.join(", "));
        accepted += usize::from(Program::from_text(&text).inspect(assert_round_trips).is_ok());
    }
    assert!(accepted > 10 * declarations().count());
}

fn mutated(rng: &mut Rng, text: &str) -> String {
    String::from_utf8_lossy(&mutated_bytes(rng, text.as_bytes())).into()
}

/// Replaces a digit, an operator or a letter that stands alone by one of its like, which mostly keeps the syntax.
fn swap_like(rng: &mut Rng, bytes: &mut [u8]) {
    let stands_alone = |&k: &usize| {
        let is_letter = |k: usize| bytes.get(k).is_some_and(u8::is_ascii_alphabetic);
        is_letter(k) && !is_letter(k.wrapping_sub(1)) && !is_letter(k + 1)
    };
    let among =
        |like: &[u8]| (Vec::from_iter((0..bytes.len()).filter(|&k| like.contains(&bytes[k]))), like.to_vec());
    let (places, like) = match rng.u8(..3) {
        0 => among(b"0123456789"),
        1 => among(b"+-*/^<>"),
        _ => (0..bytes.len()).filter(stands_alone).map(|k| (k, bytes[k])).unzip(),
    };
    if let Some(place) = rng.choice(places) {
        bytes[place] = pick(rng, &like);
    }
}

fn mutated_bytes(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    if rng.u8(..3) == 0 {
        (0..rng.u8(1..4)).for_each(|_| swap_like(rng, &mut bytes));
        return bytes;
    }
    for _ in 0..pick(rng, &[1, 1, 1, 2, 3, 6]) {
        let start = rng.usize(..=bytes.len());
        let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || b".-".contains(byte);
        let word = start - bytes[..start].iter().rev().take_while(belongs).count()
            ..start + bytes[start..].iter().take_while(belongs).count();
        let stretch = start..bytes.len().min(start + rng.usize(..20));
        let (range, new) = match rng.u8(..10) {
            0 => (stretch, Vec::new()),
            1 => (start..start, vec![rng.u8(..)]),
            2 => (start..start, pick(rng, TOKENS).into()),
            3 => (word.start..word.start, bytes[stretch].repeat(rng.usize(1..4))),
            4 => (word, rng.choice(Operation::all().collect::<Vec<_>>()).unwrap().id().into()),
            5 => (word, pick(rng, &["0", "1", "-1", "3", "1e9", "2147483647", "1e308", "x"]).into()),
            // Another word or another line of the same text often fits.
            6 => {
                let words =
                    original.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
                (word, rng.choice(Vec::from_iter(words)).unwrap_or_default().into())
            }
            7 => {
                let line = bytes[..start].iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
                let lines = Vec::from_iter(original.split_inclusive(|&byte| byte == b'\n'));
                (line..line, rng.choice(lines).unwrap_or_default().into())
            }
            _ => (word, pick(rng, TOKENS).into()),
        };
        bytes.splice(range, new);
    }
    bytes
}

/// Gives `read` mutations of what `sample` draws. It says whether it accepted one, as it must some.
fn fuzz(quick: u64, sample: impl Fn(&mut Rng) -> String, read: impl Fn(&str) -> bool) {
    fuzz_with(quick, sample, |rng, text| mutated(rng, text), |text| read(text));
}

/// As [`fuzz`], for any input and its own way to mutate it. It shows the first few inputs on which `read` panics.
fn fuzz_with<T: std::fmt::Debug>(
    quick: u64,
    sample: impl Fn(&mut Rng) -> T,
    mutate: impl Fn(&mut Rng, &T) -> T,
    read: impl Fn(&T) -> bool,
) {
    let mut outcomes = [0; 2];
    let mut failures = Vec::new();
    for seed in rounds(quick) {
        let rng = &mut Rng::with_seed(seed);
        let original = sample(rng);
        for input in (0..25).map(|_| mutate(rng, &original)) {
            match catch_unwind(AssertUnwindSafe(|| read(&input))) {
                Ok(is_accepted) => outcomes[usize::from(is_accepted)] += 1,
                Err(_) => {
                    failures.push(format!("seed {seed}: {:.3000}", format!("{input:?}")));
                    break;
                }
            }
        }
        if failures.len() == 8 {
            break;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    println!("refused and accepted: {outcomes:?}");
    assert!(outcomes.iter().all(|&count| count > quick / 4));
}

/// Bad input must be refused as such, and in few words.
fn assert_is_refusal(error: &Error) {
    assert!(!matches!(error.kind(), ErrorKind::Internal(_)) && error.to_string().len() < 2000, "{error}");
}

fn assert_is_refusal_within(error: &Error, text: &str) {
    let text = text.replace("\r\n", "\n");
    let line = error.line().and_then(|line| text.split(['\n', '\r']).nth(line - 1));
    assert!(error.column().zip(line).is_some_and(|(column, line)| column <= line.len() + 1), "{error}");
    assert_is_refusal(error);
}

/// Whether a text has no large number, so that running it takes little time.
fn has_small_numbers(text: &str) -> bool {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    let mut numbers = words.filter(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    numbers.all(|number| number.parse::<u8>().is_ok() || number.starts_with('0') && !number.contains('e'))
}

#[test]
fn mutated_formulas_are_read_or_refused_at_a_place() {
    let worker = CpuOptions::default().threads(1).memory_limit(1 << 20).build().unwrap();
    let sample =
        |rng: &mut Rng| if rng.bool() { pick(rng, FORMULAS).into() } else { any_program(rng).to_text() };
    fuzz(400, sample, |text| {
        match Program::from_text_with(text, &TextOptions::default().align(text.len() % 2 == 0)) {
            Ok(program) => {
                assert_round_trips(&program);
                if FORMULAS[3..].iter().any(|closed| text.starts_with(&closed[..8])) {
                    let result = worker.run(&program, &[]);
                    assert!(!result.is_err_and(|error| matches!(error.kind(), ErrorKind::Internal(_))));
                }
                true
            }
            Err(error) => {
                assert_is_refusal_within(&error, text);
                false
            }
        }
    });
}

#[test]
fn mutated_stored_programs_are_read_or_refused() {
    let read =
        |text: &str| Program::from_json(text).inspect(assert_round_trips).map_err(|e| e.to_string()).is_ok();
    fuzz(300, |rng| any_program(rng).to_json(), read);
}

fn any_value(rng: &mut Rng) -> Value {
    if rng.u8(..20) == 0 {
        return Value::run_set(vec![mathblocks::Run { start: 2, length: 3, value: -0.0 }]).unwrap();
    }
    let kind = pick(rng, &Kind::ALL[..10]);
    let takers: Vec<_> = declarations().filter(|op| op.operands.iter().any(|p| p.kind == kind)).collect();
    let Some(operation) = rng.choice(takers) else {
        return Value::complex_matrix(1, 2, vec![mathblocks::Complex { re: 1.5, im: -2.0 }; 2]).unwrap();
    };
    values(rng, operation).into_iter().find(|value| value.kind() == kind).unwrap()
}

/// Holds a value to the constructors' checks, which reading its JSON applies.
fn assert_well_formed(value: &Value) {
    assert_eq!(&serde_json::from_str::<Value>(&serde_json::to_string(value).unwrap()).unwrap(), value);
}

#[test]
fn mutated_values_are_read_or_refused() {
    let read = |text: &str| serde_json::from_str::<Value>(text).inspect(assert_well_formed).is_ok();
    fuzz(600, |rng| serde_json::to_string(&any_value(rng)).unwrap(), read);
}

#[test]
fn a_mutated_arena_gives_well_formed_values_or_errors() {
    const BASE: u64 = 0x7000;
    let mut outcomes = [0; 2];
    for seed in rounds(400) {
        let rng = &mut Rng::with_seed(seed);
        let mut arena = Arena::new();
        let slots: Vec<_> = (0..rng.usize(1..4)).map(|_| arena.input(&any_value(rng)).unwrap()).collect();
        let original = arena.encode(BASE).unwrap();
        for _ in 0..50 {
            let mut image = original.clone();
            for _ in 0..rng.usize(1..5) {
                let reach = if rng.bool() { image.len() } else { 48 * slots.len() };
                let offset = 4 * rng.usize(..reach / 4);
                let any = rng.i32(..);
                let word = pick(rng, &[0, 0, 1, 1, 2, 3, -1, -2, -3, i32::MAX, i32::MIN, 0x7ff0_0000, any]);
                image[offset..offset + 4].copy_from_slice(&word.to_le_bytes());
            }
            for &slot in &slots {
                outcomes
                    [usize::from(arena.decode(slot, BASE, &image).inspect(assert_well_formed).is_ok())] += 1;
            }
        }
    }
    assert!(outcomes.iter().all(|&count| count > 1000), "refused and accepted: {outcomes:?}");
}
