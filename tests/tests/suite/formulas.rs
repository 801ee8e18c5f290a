//! The formula language: what it means, how it fails, and its handles in Rust.

mod manual;
mod series;
mod versions;

use mathblocks::{
    Catalog, CpuWorker, Error, ErrorKind, FormulaBuilder, Kind, Limits, Operation, Program, TextOptions,
    Type, Value,
};
use mathblocks_tests::{scalar, vector};

const VOLATILITY: &str = "# Volatility of log returns
input price: vector
returns = sequence.difference(log(price), 1)
output risk = sequence.rolling-standard-deviation(returns, 20) * sqrt(252)
";

fn options() -> TextOptions {
    let scalars = ["a", "b", "c"].map(|name| (name, Type::scalar()));
    let others = [("x", Type::vector()), ("y", Type::vector()), ("m", Type::matrix())];
    scalars
        .into_iter()
        .chain(others)
        .fold(TextOptions::default(), |options, (name, ty)| options.input(name, ty))
}

fn parse(text: &str) -> Program {
    Program::from_expression(text, &options()).unwrap_or_else(|error| panic!("{error}"))
}

fn evaluate(text: &str) -> Value {
    let program = Program::from_expression(text, &TextOptions::default());
    let program = program.unwrap_or_else(|error| panic!("{error}"));
    CpuWorker::new().unwrap().run(&program, &[]).unwrap()["value"].clone()
}

fn refusal(text: &str) -> Error {
    Program::from_text_with(text, &options()).expect_err(text)
}

#[test]
fn a_formula_is_the_program_that_a_builder_makes() {
    let mut builder = Program::builder();
    let price = builder.input("price", Type::vector()).unwrap();
    let [lag, width, days] = [1.0, 20.0, 252.0].map(|number| builder.constant(scalar(number)).unwrap());
    let mut apply = |id, operands: &[_]| builder.apply(id, operands).unwrap();
    let logs = apply("vector.natural-logarithm@1", &[price]);
    let returns = apply("sequence.difference@1", &[logs, lag]);
    let daily = apply("sequence.rolling-standard-deviation@1", &[returns, width]);
    let factor = apply("scalar.square-root@1", &[days]);
    let risk = apply("vector.scale@1", &[daily, factor]);
    let expected = builder.output("risk", risk).unwrap().build().unwrap().fingerprint();

    let as_saved = format!("\u{feff}{}", VOLATILITY.replace('\n', " \t\r\n\r\n"));
    let continued = VOLATILITY.replace("(returns, 20)", "@1 (\n returns, # daily\n 20,\n)");
    for text in
        [VOLATILITY, &as_saved, &continued, &VOLATILITY.replace('\n', "\r"), &VOLATILITY.replace('-', "_")]
    {
        assert_eq!(Program::from_text(text).unwrap().fingerprint(), expected, "{text}");
    }
    let printed = Program::from_text(VOLATILITY).unwrap().to_text();
    assert_eq!(printed, VOLATILITY.split_once('\n').unwrap().1.replace("sequence.difference", "diff"));
}

#[test]
fn operators_bind_as_in_mathematics() {
    for (text, expected) in [
        ("1 + 2 * 3 - 4 / 8", 6.5),
        ("10 - 3 - 2", 5.0),
        ("10-3-2", 5.0),
        ("24 / 4 / 2", 3.0),
        ("2 ^ 3 ^ 2", 512.0),
        ("2 ** -1 * 3", 1.5),
        ("-2 ^ 2", -4.0),
        ("(-2) ^ 2", 4.0),
        ("- - +3", 3.0),
        ("-0", -0.0),
        ("1_000 + .5 + 2.5e-1 + 1E+1", 1010.75),
        ("where(not 1 < 2 or 2 + 1 >= 3 and 1 != 1, 1, 2)", 2.0),
        ("where((1 < 2) & ~(1 == 2), 1, 2)", 1.0),
        ("cos(pi)", -1.0),
        ("abs((3 + 4i) * 2)", 10.0),
        ("[1, 2] @ ([[1, 2], [3, 4]] @ [1, -1])", -3.0),
        ("max([1, 5]) + max(1, 2) + std([1, 3]) + sum([true, false, true])", 10.0),
        ("sqrt(9<2, 0, 0, 0>) / 2<1,0,0,0>", 1.5),
        ("max(-3<1, 0, 0, 0>, 0) ^ 2 / 1<2, 0, 0, 0>", 0.0),
    ] {
        assert_eq!(evaluate(text), scalar(expected), "{text}");
    }
    assert_eq!(evaluate("1 + 2 * [1, 2]"), vector([3.0, 5.0]));
}

#[test]
fn a_hyphen_subtracts_unless_it_is_inside_a_function_name() {
    for (tight, spaced) in [
        ("a-b", "a - b"),
        ("a-b-log(c)", "a - b - log(c)"),
        ("a-vector.sum(x)-1", "a - sum(x) - 1"),
        ("x-rolling-mean(x,1)", "x - sequence.rolling-mean@2(x, 1)"),
        ("a-b-(c)", "a - b - c"),
        ("a-1*(b)", "a - 1 * b"),
        ("a-boolean-vector.true-count(x<y)", "a - count(x < y)"),
    ] {
        assert_eq!(parse(tight).fingerprint(), parse(spaced).fingerprint(), "{tight}");
    }
    let ambiguous = refusal("cumulative = 1; output z = cumulative-sum(x)").to_string();
    assert!(ambiguous.contains("write `cumulative_sum` to call it, or `cumulative - sum`"), "{ambiguous}");
}

#[test]
fn every_operation_is_called_by_its_identifier_and_most_by_their_last_name() {
    let mut others = Vec::new();
    for operation in Operation::all() {
        let operands = operation.regression_cases().into_iter().next().unwrap().operands;
        let list = operands.iter().map(|value| serde_json::to_string(value).unwrap()).collect::<Vec<_>>();
        let called = |name: &str| {
            let program = parse(&format!("{name}({})", list.join(", ")));
            program.nodes().last().unwrap().operation_id().unwrap().to_owned()
        };
        let (name, _) = operation.id().split_once('@').unwrap();
        let newest = operation.superseded_by().unwrap_or(operation).id();
        assert_eq!([called(operation.id()), called(name)], [operation.id(), newest]);
        // These last names mean an element-wise function, or need a prefix.
        if !["matrix.exponential", "matrix.multiply", "matrix.rank", "random.exponential"].contains(&name) {
            let text = format!("{}({})", name.rsplit('.').next().unwrap(), list.join(", "));
            let program = Program::from_expression(&text, &options());
            let chosen =
                program.map(|program| program.nodes().last().unwrap().operation_id().unwrap().to_owned());
            let is_meant =
                |chosen: &String| chosen == newest || name.ends_with(".power") && chosen.contains(".square@");
            others.extend((!chosen.as_ref().is_ok_and(is_meant)).then(|| format!("{name}: {chosen:?}")));
        }
    }
    assert!(others.is_empty(), "{}", others.join("\n"));
}

#[test]
fn an_error_has_its_line_its_column_and_a_suggestion() {
    assert_eq!(
        refusal("input größe: vector\r\n\r\noutput z = größe + lgo(größe)").to_string(),
        "line 3, column 20: there is no operation `lgo`; did you mean `log`?
    output z = größe + lgo(größe)
                       ^"
    );
    for (text, line, column, cause) in [
        ("input price: vector\nz = 2 * prise", 2, 9, "did you mean `price`?"),
        ("z = sequence.roling-mean(x, 2)", 1, 5, "did you mean `sequence.rolling-mean`?"),
        ("z = vector.rolling-std(x, 2)", 1, 5, "did you mean `sequence.rolling-standard-deviation`?"),
        ("z = vector.rolling-mean(x, 2)", 1, 5, "did you mean `rolling-mean`?"),
        ("z = rolling-mena(x, 2)", 1, 5, "did you mean `rolling-mean`?"),
        ("z = unknown-log(x)", 1, 5, "nothing is named `unknown`"),
        ("z = vector.sum@2(x)", 1, 5, "use vector.sum@1"),
        ("input v: vectr", 1, 10, "did you mean `vector`?"),
        ("ouptut z = 1", 1, 1, "did you mean `output`?"),
        ("input v", 1, 8, "`input x: vector`"),
        ("input v: vector<m>", 1, 16, "four exponents"),
        ("input v: matrix[3]", 1, 10, "2 size(s), not 1"),
        ("input v: vector[3]\nz = v + [1, 2]", 2, 7, "with n = 3, found vector[2]"),
        ("z = a + 1<1, 0, 0, 0>", 1, 7, "expected a scalar with no unit"),
        ("z = vector.add(x, 1)", 1, 5, "expected a vector, found scalar"),
        ("z = log(a, b)", 1, 5, "expected 1 operand(s), found 2"),
        ("z = mean(m)", 1, 5, "`each-row:mean` or `each-column:mean`"),
        ("z = x * (x > y)", 1, 7, "`indicator`"),
        ("z = a < b < c", 1, 11, "do not chain"),
        ("z = (a + \n b", 1, 5, "never closed"),
        ("z = a +\nb", 1, 8, "found the end of the line"),
        ("z = a)", 1, 6, "found `)`"),
        ("z = a \u{2212} b", 1, 7, "U+2212"),
        ("z = 2x", 1, 5, "`2x` is not a number"),
        ("z = 1e999", 1, 5, "too large"),
        ("z = [[1, 2],\n [3]]", 2, 2, "the first has 2"),
        ("z = {\"kind\": \"scalar\"}", 1, 5, "exactly one of"),
        ("z = 1\nz = 2", 2, 1, "used twice"),
        ("z = 1\nalign", 2, 1, "before the first formula"),
        ("output a + b", 1, 8, "needs a name"),
        ("# nothing\nz = 1", 2, 1, "at least one output"),
    ] {
        let error = refusal(text);
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!((error.line(), error.column()), (Some(line), Some(column)), "{error}");
    }
    assert_eq!(Operation::find("vector.meen@1").unwrap_err().suggestion(), Some("vector.mean@1"));
    assert_eq!(Operation::find("nothing.like-it@1").unwrap_err().suggestion(), None);
}

#[test]
fn declarations_give_types_and_names() {
    let program = Program::from_text(
        r#"input "adj close", v: vector[3]<1, 0, -1/2, 0>, t: matrix[?, 2]; input k: boolean-vector
           input = v - "adj close"
           output input, t, sum(v) as v"#,
    )
    .unwrap();
    let inputs: Vec<_> = program.inputs().map(|(name, ty)| format!("{name}: {ty}")).collect();
    let series = "vector[3]<1, 0, -1/2, 0>";
    assert_eq!(
        inputs.join("; "),
        format!("adj close: {series}; v: {series}; t: matrix[?, 2]; k: boolean-vector[?]")
    );
    assert_eq!(program.outputs().map(|(name, _)| name).collect::<Vec<_>>(), ["input", "t", "v"]);
    assert_eq!(parse("b * sum(x) + b # a").inputs().map(|(name, _)| name).collect::<Vec<_>>(), ["b", "x"]);
    assert!(Program::from_expression("a\nb", &options()).is_err());
}

#[test]
fn the_users_operations_are_called_and_printed() {
    let mut catalog = Catalog::new();
    for id in ["mine.same@1", "mine.same@2", "log@1", "odd \"name\"@3", "not.so@1"] {
        catalog.register(id, |types| Ok(types[0]), |operands| Some(operands[0].clone())).unwrap();
    }
    let options = options().catalog(&catalog);
    let text = r#"mine.same(mine.same@2(log("odd \"name\"@3"(ln("not.so"(a))))))"#;
    let program = Program::from_expression(text, &options).unwrap();
    assert_eq!(program.nodes().filter(|node| node.operation().is_some()).count(), 1);
    assert_eq!(
        Program::from_text_with(&program.to_text(), &options).unwrap().fingerprint(),
        program.fingerprint()
    );
}

#[test]
fn each_limit_admits_its_size_and_refuses_the_next() {
    type Set = fn(Limits, usize) -> Limits;
    let text = "output z = -(a ^ log(b + 1))\n# ok";
    let limits: [(Set, usize); 4] =
        [(Limits::nesting, 4), (Limits::nodes, 7), (Limits::line_bytes, 28), (Limits::text_bytes, 33)];
    for (set, size) in limits {
        let read = |size| Program::from_text_with(text, &options().limits(set(Limits::default(), size)));
        assert!(read(size).is_ok());
        let expected = format!("limit of {}", size - 1);
        assert!(
            matches!(read(size - 1).unwrap_err().kind(), ErrorKind::TooLarge(text) if text.contains(&expected))
        );
    }
    let json = Program::from_text_with(text, &options()).unwrap().to_json();
    for (set, size) in [(Limits::nodes as Set, 7), (Limits::text_bytes, json.len())] {
        let read = |size| Program::from_json_within(&json, &Catalog::new(), set(Limits::default(), size));
        assert!(read(size).is_ok() && matches!(read(size - 1).unwrap_err().kind(), ErrorKind::TooLarge(_)));
    }
}

#[test]
fn no_formula_needs_a_deep_stack() {
    let work = || {
        let unbounded = options().limits(Limits::default().nesting(usize::MAX));
        for (before, after) in [("(", ")"), ("abs(", ")"), ("-", ""), ("a^", ""), ("a-", "")] {
            let text = format!("{}a{}", before.repeat(50_000), after.repeat(50_000));
            let program = Program::from_expression(&text, &unbounded).unwrap();
            assert_eq!(Program::from_text(&program.to_text()).unwrap().fingerprint(), program.fingerprint());
            match Program::from_expression(&text, &options()) {
                Ok(_) => assert_eq!(before, "a-"),
                Err(error) => {
                    assert!(error.to_string().contains("1000 levels") && error.to_string().len() < 400)
                }
            }
        }
        for opening in ["[", "{\"kind\":\"vector\",\"value\":[", "{\"kind\":"] {
            assert!(Program::from_expression(&opening.repeat(30_000), &unbounded).is_err());
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn handles_make_the_program_that_the_text_does() {
    let formula = FormulaBuilder::new();
    let a = formula.input("a", Type::scalar());
    let x = formula.input("x", Type::vector());
    let inside = a.gt(0.0) & !a.ge(x.max()) | a.equal(1.0);
    let spread = 1.0 / (2.0 * x.abs().pow(2.0) + a).call("quantile", &[&0.5]);
    let chosen = inside.select(-a.pow(3.0), 2.0 - spread.minimum(a) / 3.0);
    let program = formula.output("value", chosen + x.matmul(vector([1.0, 2.0]))).build().unwrap();
    let text = "where(a > 0 and not a >= max(x) or a == 1, -a ^ 3,
        2 - min(1 / quantile(2 * abs(x) ^ 2 + a, 0.5), a) / 3) + x @ [1, 2]";
    assert_eq!(program.fingerprint(), parse(text).fingerprint());
}

#[test]
fn handles_report_their_first_error_when_built() {
    let formula = FormulaBuilder::new();
    let flag = formula.input("flag", Type::new(Kind::Boolean));
    let line = line!() + 1;
    let sum = 1.0 + flag;
    let message = formula.output("y", sum.call("nonsense", &[])).build().unwrap_err().to_string();
    assert!(
        message.contains(&format!("formulas.rs:{line}:")) && message.contains("(scalar, boolean)"),
        "{message}"
    );

    let ours = FormulaBuilder::new();
    let theirs = FormulaBuilder::new();
    let mixed = ours.input("a", Type::scalar()) + theirs.input("a", Type::scalar());
    assert!(ours.output("y", mixed).build().unwrap_err().to_string().contains("another builder"));
    assert!(theirs.output("y", f64::NAN).build().unwrap_err().to_string().contains("not finite"));
}
