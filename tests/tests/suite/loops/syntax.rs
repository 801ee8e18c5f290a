//! What the text of functions and loops means, and how it is refused.

use mathblocks::{Error, Program, TextOptions, Type};
use mathblocks_tests::{TestWorker, Worker, scalar};

use super::program;

fn value(text: &str) -> f64 {
    Worker::reference().run(&program(text), &[]).unwrap()["y"].as_scalar().unwrap()
}

fn refusal(text: &str) -> Error {
    Program::from_text(text).expect_err(text)
}

#[test]
fn the_new_words_are_still_names() {
    for word in ["loop", "fn", "next", "collect", "while", "with", "in", "return", "stream"] {
        assert_eq!(value(&format!("{word} = 2\nx = {word} * 3\noutput y = x + {word}")), 8.0, "{word}");
        program(&format!("input {word}: scalar\noutput y = -{word}"));
    }
    assert_eq!(
        value(
            "next = 4\nloop t in 0..2 with x = 0 { collect = 1; next x = x + next + collect }\noutput y = x"
        ),
        10.0
    );
    assert_eq!(value("running = 10\noutput y = running-sum([1, 2])"), 7.0);
}

#[test]
fn a_function_is_typed_at_its_call_and_sees_the_names_above_it() {
    assert_eq!(value("k = 3\nfn f(x) = k * x\noutput y = f(2) + sum(f([1, 2]))"), 15.0);
    assert_eq!(value("x = 1\nfn f(x) { k = x + 1; return k * k }\nk = 5\noutput y = f(k) + x"), 37.0);
    assert_eq!(value("fn f(a, b) {\n  return a + b, a - b\n}\nc, d = f(5, 3)\noutput y = c * d"), 16.0);
    assert_eq!(
        value(
            "fn f(a, b) { return b, a + b }\nloop t in 0..9 with y = 0, z = 1 { next y, z = f(y, z) }\noutput y"
        ),
        34.0
    );
    assert!(refusal("fn f(x) = k * x\nk = 3\noutput y = f(2)").to_string().contains("`k`"));

    let options = TextOptions::default().functions("fn square(x) = x * x").input("a", Type::scalar());
    let formula = Program::from_expression("square(a) + 1", &options).unwrap();
    assert_eq!(Worker::reference().run(&formula, &[("a", scalar(3.0))]).unwrap()["value"], scalar(10.0));
}

#[test]
fn an_error_in_a_function_names_its_line_and_the_call() {
    let error = refusal("fn f(x) {\n  a = x + 1\n  return det(a)\n}\n\noutput y = f(2)");
    assert_eq!((error.line(), error.call_line()), (Some(3), Some(6)), "{error}");
    assert!(error.to_string().contains("line 3") && error.to_string().contains("line 6"), "{error}");
}

#[test]
fn mistakes_are_refused_with_their_cause() {
    for (text, cause) in [
        ("fn f(x) = f(x - 1)\ny = f(2)", "itself"),
        ("fn f(x) = x\ny = f(2, 3)", "1"),
        ("fn f(x) { a = x }\ny = f(2)", "`return`"),
        ("fn f(x) { return x, x }\ny = f(2)", "2 values"),
        ("fn f(x) { return x\ny = 1", "never closed"),
        ("loop t in 0..3 with y = 0 { y = y + 1 }", "write `next y"),
        ("loop t in 0..3 with y = 0 { next z = 1 }", "no state"),
        ("loop t in 0..3 with y = 0 { next y = 1; next y = 2 }", "already"),
        ("loop t in 0..3 with y = [1, 2] { next y = [1, 2, 3] }", "keeps its type and shape"),
        ("loop t in 0..3 with y = 0 while y { next y = 1 }", "the condition"),
        ("loop t in 0..3 with x = 0 { a = 1; next x = a }\ny = a", "`a`"),
        ("loop t in 0..[1, 2] with y = 0 { next y = 1 }", "the loop's end"),
        ("loop t in 0..3 { collect y = [[1]] }", "a collected value"),
        ("y = [pi, [2, 3]]", "one kind"),
        ("y = [1, 2][0, 1]", "one index"),
        ("y = stream(3)", "in quotes"),
        ("fn f(x) { return x, [x] }\nloop t in 0..3 with y = 0, z = 0 { next y, z = f(y) }", "the next `z`"),
        (
            "u = random.uniform(1, 5, 0)\nloop t in 0..9 with y = u { next y = y + random.normal(1, t, 0) }",
            "on line 1",
        ),
        (
            "loop t in 0..9 with y = 0 { next y = random.uniform(1, t + 1, 0) + random.normal(1, t, 0) }",
            "one draw",
        ),
        (
            "loop t in 0..9 with x = 0 { next x = random.normal(1, stream(\"a\", t), 0) }\n\
             loop k in 4..6 with y = x { next y = y + random.uniform(1, stream(\"a\", k), 0) }",
            "one draw",
        ),
        (
            "loop t in 0..3 with y = 0 { next y = random.normal(1, t, 0) + random.uniform(1, t, 0) }",
            "normal-quantile",
        ),
    ] {
        let error = refusal(&format!("{text}\noutput y"));
        assert!(error.to_string().contains(cause) && error.line().is_some(), "{text}: {error}");
    }
}

#[test]
fn draws_that_never_meet_are_accepted() {
    let body = "next y = y + random.normal(1, 2 * t, 0) + random.uniform(1, 2 * t + 1, 0)";
    program(&format!("loop t in 0..5 with y = random.uniform(1, 10, 0) {{ {body} }}\noutput y"));
}

#[test]
fn calls_that_multiply_are_refused() {
    let mut text = "fn f0(x) = x\n".to_owned();
    text.extend((1..31).map(|k| format!("fn f{k}(x) = f{0}(f{0}(x))\n", k - 1)));
    assert!(refusal(&(text + "output y = f30(1)")).to_string().contains("written out"));
    let nested = "loop t in 0..1 with x = 0 {\n".repeat(10_000);
    assert!(refusal(&nested).to_string().contains("at most 16 loops"));
}

#[test]
fn only_a_program_with_loops_needs_the_second_format() {
    let version = |text| {
        serde_json::from_str::<serde_json::Value>(&program(text).to_json()).unwrap()["version"].clone()
    };
    assert_eq!(version("fn f(x) = x + 1\noutput y = f(1)"), 1);
    assert_eq!(version("loop t in 0..2 with y = 0 { next y = y + 1 }\noutput y"), 2);
}

#[test]
fn named_streams_are_apart_from_each_other_and_from_small_numbers() {
    let streams =
        ["stream(\"a\")", "stream(\"a\", 0)", "stream(\"a\", 2^36)", "stream(\"b\")", "stream(\"b\", 0)"];
    let mut numbers = streams.map(|stream| value(&format!("output y = {stream}")));
    numbers.sort_by(f64::total_cmp);
    assert!(
        numbers.is_sorted_by(|a, b| a < b) && numbers[0] > 2_f64.powi(36) && numbers[4] <= 2_f64.powi(53)
    );

    // There are more names than labels, so two must collide.
    let many = String::from_iter((0..3000).map(|k| format!("s{k} = stream(\"name {k}\")\n")));
    assert!(refusal(&(many + "output s0")).to_string().contains("the same number"));
}
