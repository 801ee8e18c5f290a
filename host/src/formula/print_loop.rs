//! Loops back to text.

use super::print::{Page, Writer};
use crate::Node;
use crate::program::Role;
use crate::program::loops::Loop;

impl Writer<'_> {
    pub(super) fn write_loop(&mut self, page: &mut Page, node: Node, definition: &Loop) {
        let operands =
            Vec::from_iter(node.operands().map(|operand| self.texts[operand.index()].text.clone()));
        let results = self.result_names(page, node, definition);
        let states = &results[1..=definition.states];
        let inputs = Vec::from_iter(
            results[..=definition.states]
                .iter()
                .chain(&operands[Loop::FIRST_STATE + definition.states..])
                .cloned(),
        );

        // A condition is one expression, so one that needs statements becomes a function ahead of all others.
        let condition = definition
            .condition()
            .map(|condition| format!(" while {}", condition_text(page, definition, condition, &inputs)));
        let firsts = states
            .iter()
            .zip(&operands[Loop::FIRST_STATE..])
            .map(|(name, first)| format!("{name} = {first}"));
        let with = if states.is_empty() {
            String::new()
        } else {
            format!(" with {}", Vec::from_iter(firsts).join(", "))
        };
        page.line(format_args!(
            "loop {} in {}..{}{with}{} {{",
            results[0],
            operands[0],
            operands[1],
            condition.unwrap_or_default()
        ));

        page.indent += 1;
        let outputs =
            Vec::from_iter((0..definition.collected().end).map(|position| definition.output(position)));
        for (position, text) in write_part(page, definition, &outputs, &inputs).into_iter().enumerate() {
            let keyword = if position < definition.states { "next" } else { "collect" };
            page.line(format_args!("{keyword} {} = {text}", results[1 + position]));
        }
        page.indent -= 1;
        page.line(format_args!("}}"));
        self.results.insert(node.index(), results);
    }

    /// The spelling of each result: that of a node which picks it, or else its name in the body.
    fn result_names(&self, page: &mut Page, node: Node, definition: &Loop) -> Vec<String> {
        let mut names = vec![None; definition.result_count()];
        for later in self.program.nodes().skip(node.index()) {
            if let Role::LoopResult(result) = later.role()
                && later.operand(0).index() == node.index()
            {
                names[result] = names[result].take().or_else(|| self.names[later.index()].clone());
            }
        }
        let name = |(result, name): (usize, Option<String>)| {
            name.unwrap_or_else(|| page.claim(Some(definition.result_name(result))))
        };
        names.into_iter().enumerate().map(name).collect()
    }
}

/// Writes the statements that some nodes of a body need, and gives their expressions. `inputs` spells the body's inputs.
fn write_part(page: &mut Page, definition: &Loop, outputs: &[usize], inputs: &[String]) -> Vec<String> {
    let (part, sources) = definition.body.slice(outputs, |_| false);
    let mut writer = Writer::new(&part);
    for (name, source) in writer.names.iter_mut().zip(sources) {
        let Role::Input(position) = definition.body.node(source).role() else {
            unreachable!("nothing else is known")
        };
        *name = Some(inputs[position].clone());
    }
    for node in part.nodes() {
        if let Some((name, body)) = writer.next(page, node) {
            page.line(format_args!("{name} = {body}"));
        }
    }
    part.outputs().map(|(_, id)| writer.texts[id.index()].text.clone()).collect()
}

fn condition_text(page: &mut Page, definition: &Loop, condition: usize, inputs: &[String]) -> String {
    let outer = std::mem::take(&mut page.text);
    let indent = std::mem::replace(&mut page.indent, 1);
    let text = write_part(page, definition, &[condition], inputs).remove(0);
    let statements = std::mem::replace(&mut page.text, outer);
    page.indent = indent;
    if statements.is_empty() {
        return text;
    }
    // The function takes the names that the statements may use. The other inputs are numbers.
    let mut names = Vec::from_iter(
        inputs.iter().filter(|input| !input.starts_with(|c: char| c == '-' || c.is_ascii_digit())).cloned(),
    );
    names.sort_unstable();
    names.dedup();
    let call = format!("{}({})", page.claim(None), names.join(", "));
    page.functions += &format!("fn {call} {{\n{statements}    return {text}\n}}\n");
    call
}
