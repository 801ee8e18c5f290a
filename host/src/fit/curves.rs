//! The data and the model behind a fit's residuals, for a picture.

use super::sums::residual_of;
use super::{Fit, Fitted};
use crate::catalog::Callee;
use crate::{Node, Result, Value, Worker};

/// The residuals at the fitted parameters, and what they are the difference of.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Curves {
    /// The output `residual`.
    pub residual: Value,
    /// The data and the model, if the residual is their difference, perhaps times or over some weights.
    pub data_and_model: Option<[Value; 2]>,
    /// The name and the values of the model's one input that has a number for each residual, if it has just one.
    pub abscissa: Option<(String, Value)>,
}

/// The data and the model. `varies` tells which nodes depend on a parameter.
fn sides<'a>(mut node: Node<'a>, varies: &[bool]) -> Option<[Node<'a>; 2]> {
    loop {
        let Callee::BuiltIn { operation, .. } = node.callee()? else { return None };
        let varying = Vec::from_iter((0..node.operands().len()).filter(|&k| varies[node.operand(k).index()]));
        match (operation.rule_owner().name(), &varying[..]) {
            ("scalar.subtract", &[model]) => return Some([node.operand(1 - model), node.operand(model)]),
            ("scalar.multiply", &[k]) | ("scalar.divide" | "scalar.negate" | "scalar.keep-if", &[k @ 0]) => {
                node = node.operand(k);
            }
            _ => return None,
        }
    }
}

impl Fit<'_> {
    /// Computes what a picture of this fit's result shows.
    ///
    /// # Errors
    /// As for [`run`](Self::run).
    pub fn curves(&self, fitted: &Fitted, worker: &Worker) -> Result<Curves> {
        let program = &fitted.program;
        let residual = residual_of(program)?;
        let inputs = Vec::from_iter(program.input_nodes());
        let varies = program.dependents(|position| inputs[position].parameter().is_some());
        let sides = sides(residual, &varies).filter(|sides| sides.iter().all(|side| side.kind().rank() > 0));

        let mut builder = program.extension();
        for (position, node) in [residual].iter().chain(sides.iter().flatten()).enumerate() {
            builder.output(&position.to_string(), node.id())?;
        }
        let data =
            Vec::from_iter(self.inputs.iter().filter(|(name, _)| program.parameter(name).is_none()).cloned());
        let outputs = worker.run(&builder.finish()?, &data)?;

        let length = |value: &Value| value.as_cells().filter(|_| value.kind().rank() == 1).map(<[f64]>::len);
        let used = program.needed(&[sides.map_or(residual, |[_, model]| model).index()], |_| false);
        let is_used = |name| used.iter().any(|&node| program.node(node).name() == Some(name));
        let fits = |&&(name, ref value): &&(_, Value)| {
            is_used(name) && length(value).is_some() && length(value) == length(&outputs["0"])
        };
        let abscissa = match Vec::from_iter(data.iter().filter(fits))[..] {
            [&(name, ref value)] => Some((name.into(), value.clone())),
            _ => None,
        };
        let data_and_model = sides.map(|_| ["1", "2"].map(|name| outputs[name].clone()));
        Ok(Curves { residual: outputs["0"].clone(), data_and_model, abscissa })
    }
}
