//! The operation reference, made from the declarations.

use mathblocks::Operation;
use mathblocks_ops::runtime::declarations;

const INTRODUCTION: &str = "# Operations

Generated from the declarations by `cargo run -p mathblocks-tests --bin reference`.

A repeated size letter must match, and so must a repeated unit letter; no unit means dimensionless.
An invalid operand, or a result that is not finite, makes any result invalid. Indices start at 0.
A distribution has no negative entry and a sum within 1e-10 of 1. `probability.normalize` makes one of
rounded probabilities, such as float32.
A name without a version means the newest. One that is marked **superseded** keeps its bits, and its fault.

| class | the result is |
| --- | --- |
| exact | a copy, a count, a test or a prescribed IEEE operation |
| rounded | the exact value, rounded once to nearest-even |
| stable | as accurate as SciPy or LAPACK, by an order of arithmetic that the operands alone decide |

An operation uses all threads on large operands, except for what it names as **sequential**.
In the rule for a [derivative](fitting.md#derivatives), `dx` is that of the operand `x`. An operand that the rule gives no such
term has no derivative, unless it only chooses or gives a shape.
";

/// The text of `docs/operations.md`.
pub fn reference() -> String {
    let mut text = INTRODUCTION.to_owned();
    let mut group = "";
    for operation in Operation::all() {
        let declared =
            declarations().find(|declared| declared.id == operation.id()).expect("its own declaration");
        let name = operation.id().split('.').next().unwrap_or_default();
        if std::mem::replace(&mut group, name) != name {
            text += &format!("\n## {name}\n");
        }
        // Brackets and stars are mathematics here, not Markdown.
        let plain = |words: &str| words.replace('*', "\\*").replace('<', "\\<");
        let mark = operation.superseded_by().map(|newest| format!("**Superseded by `{}`.** ", newest.id()));
        text += &format!("\n`{operation}`\\\n{}{}", mark.unwrap_or_default(), plain(operation.definition()));
        if !declared.invalid.is_empty() {
            text += &format!(" Invalid if {}.", plain(declared.invalid));
        }
        if let Some(part) = declared.sequential {
            text += &format!(" **Sequential:** {}.", plain(part));
        }
        if let Some(rule) = operation.derivative() {
            text += &match declared.derivative {
                Some(_) => format!(" Derivative: `{rule}`."),
                None => " Derivative: that of its form for scalars.".into(),
            };
        }
        let class = format!("{:?}", declared.accuracy);
        text += &format!(
            "\\\n{class}; {}; family {}, opcode {}.\n",
            plain(declared.cost),
            declared.family,
            declared.opcode
        );
    }
    text
}
