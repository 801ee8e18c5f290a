//! What is timed.

use mathblocks::{NamedBuilder, Program, Type, Value};
use mathblocks_ops::runtime::{Declaration, declarations};
use mathblocks_tests::operands::{Data, operands};
use mathblocks_tests::{named, scalar, single};

use crate::Failure;

pub struct Job {
    pub program: Program,
    pub inputs: Vec<(&'static str, Value)>,
    /// Whether a GPU's time includes the download of the outputs.
    pub downloads: bool,
}

fn find(name: &str) -> Result<&'static Declaration, Failure> {
    let found = declarations().find(|operation| operation.id.split('@').next() == Some(name));
    Ok(found.ok_or_else(|| format!("there is no operation {name}"))?)
}

impl Job {
    pub fn of(operation: &Declaration, operands: &[Value]) -> Result<Self, Failure> {
        Ok(Self { program: single(operation.id, operands)?, inputs: named(operands), downloads: false })
    }

    pub fn parse(text: &str) -> Result<Self, Failure> {
        let [name, size, settings @ ..] = &text.split(':').collect::<Vec<_>>()[..] else {
            return Err(format!("{text}: expected NAME:SIZE").into());
        };
        let named_data = |data: &Data| settings.contains(&format!("{data:?}").to_lowercase().as_str());
        let data = Data::ALL.into_iter().find(named_data).unwrap_or(Data::Random);
        if ["fused", "small"].contains(name) {
            return Self::chain(
                &operands(find("vector.add")?, size.parse()?, true, data, 1),
                *name == "small",
            );
        }
        let operation = find(name)?;
        let mut operands = operands(operation, size.parse()?, true, data, 1);
        for (name, number) in settings.iter().filter_map(|setting| setting.split_once('=')) {
            let position = operation.operands.iter().position(|operand| operand.name == name);
            let operand =
                &mut operands[position.ok_or_else(|| format!("{text}: there is no operand {name}"))?];
            *operand = match operand.as_reals() {
                // For a vector, the number bounds its uniform elements.
                Some(_) => uniform(operand, number.parse()?)?,
                None => Value::scalar(number.parse()?)?,
            };
        }
        Self::of(operation, &operands)
    }

    /// `max(a x + y, 0)`, and if `reduced` its mean times `a`.
    fn chain(vectors: &[Value], reduced: bool) -> Result<Self, Failure> {
        let program = NamedBuilder::new()
            .input("0", Type::vector())
            .input("1", Type::vector())
            .constant("a", scalar(2.5))
            .apply("scaled", "vector.scale@1", &["0", "a"])
            .apply("sum", "vector.add@1", &["scaled", "1"])
            .apply("clamped", "vector.positive-part@1", &["sum"])
            .apply("mean", "vector.mean@1", &["clamped"])
            .apply("product", "scalar.multiply@1", &["mean", "a"])
            .output("result", if reduced { "product" } else { "clamped" })
            .build()?;
        Ok(Self { program, inputs: named(vectors), downloads: reduced })
    }
}

/// The elements of `like`, scaled so that the largest magnitude is `bound`.
fn uniform(like: &Value, bound: f64) -> Result<Value, Failure> {
    let elements = like.as_reals().unwrap_or_default();
    let factor = bound / elements.iter().fold(0.0_f64, |largest, x| largest.max(x.abs()));
    Ok(Value::vector(elements.iter().map(|x| x * factor).collect())?)
}
