//! Replaying a loop step by step, to find where one of its results became invalid.

use super::CpuWorker;
use super::diagnose::{Cause, at_node};
use crate::program::Role;
use crate::program::loops::{Loop, step_count};
use crate::{Culprit, Diagnosis, Node, Program, Reason, Result, Type, Value};

impl CpuWorker {
    /// Why a result of the loop with this node is invalid, for these operands.
    pub(super) fn diagnose_loop(
        &self,
        program: &Program,
        node: Node,
        operands: &[Value],
        result: usize,
        reason: Reason,
    ) -> Result<Cause> {
        let Role::Loop(definition) = node.role() else {
            unreachable!("the builder checked that this is a loop")
        };
        let broken = |rule: &str, operands: &[(&str, &Value)]| {
            let operands = operands.iter().map(|&(name, value)| (name.into(), value.clone())).collect();
            Cause::Own(
                Diagnosis { rule: Some(rule.into()), operands, ..at_node(program, node.index(), reason) }
                    .into(),
            )
        };
        if let Some(position) = operands[..Loop::FIRST_STATE].iter().position(|bound| !bound.is_valid()) {
            return Ok(Cause::Operand(position));
        }
        let Some(steps) = step_count(operands[0].word(), operands[1].word(), 1.0)? else {
            return Ok(broken(
                "a bound is not a whole number",
                &[("start", &operands[0]), ("end", &operands[1])],
            ));
        };
        let body = &definition.body;
        let collected = (result > definition.states).then(|| definition.output(result - 1));
        let outputs =
            Vec::from_iter((0..definition.states).map(|state| definition.output(state)).chain(collected));
        let step = body.with_outputs(&outputs);
        let condition = definition.condition().map(|node| (node, body.with_outputs(&[node])));
        let mut inputs = operands[1..].to_vec();
        // For each input of the body, why it is invalid if it is.
        let mut causes = Vec::from_iter((1..operands.len()).map(Cause::Operand));
        for index in (0..steps).map(|step| operands[0].word() + step as f64) {
            inputs[0] = Value::scalar(index)?;
            let given = Vec::from_iter(&inputs);
            let blame = |node: usize| {
                let mut found =
                    self.diagnose_node(body, &given, node)?.unwrap_or_else(|| at_node(body, node, reason));
                if let (Culprit::Input, Role::Input(position)) =
                    (&found.culprit, body.node(found.node.min(body.nodes().len() - 1)).role())
                {
                    return Ok(causes[position].clone());
                }
                found.loop_indices.insert(0, (definition.result_name(0).into(), index as i64));
                Ok(Cause::Own(found.into()))
            };
            if let Some((node, condition)) = &condition {
                match self.run_bound(condition, &given, self.memory_limit)?[0].as_boolean() {
                    None => return blame(*node),
                    Some(false) => break,
                    Some(true) => {}
                }
            }
            let mut next = self.run_bound(&step, &given, self.memory_limit)?;
            if let Some(node) = collected.filter(|_| next.pop().is_some_and(|value| !value.is_valid())) {
                return blame(node);
            }
            let mut changes = Vec::new();
            for (state, value) in next.iter_mut().enumerate() {
                let shape = Type { kind: value.kind(), ..operands[Loop::FIRST_STATE + state].ty() };
                if !shape.admits(&value.ty()) {
                    changes.push((
                        1 + state,
                        broken("a state changes its shape", &[(definition.result_name(1 + state), value)]),
                    ));
                    *value = Value::invalid_like(&shape, Reason::SizeMismatch);
                } else if !value.is_valid() && inputs[1 + state].is_valid() {
                    changes.push((1 + state, blame(outputs[state])?));
                }
            }
            changes.into_iter().for_each(|(position, cause)| causes[position] = cause);
            inputs[1..=definition.states].clone_from_slice(&next);
        }
        Ok(match collected {
            Some(_) => broken("the collected vectors differ in length, or there is no number in them", &[]),
            None => causes.swap_remove(result),
        })
    }
}
