//! An explanation as a Graphviz graph.

use super::Explanation;

/// A label of several lines, in which nothing is markup.
fn quoted(lines: &[String]) -> String {
    let escape = |line: &String| line.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    format!("\"{}\"", lines.iter().map(escape).collect::<Vec<_>>().join("\\n"))
}

impl Explanation {
    /// The program in Graphviz's DOT language, with a frame around each fused step.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph program {\n  node [shape=box];\n");
        for (index, node) in self.program.nodes().enumerate() {
            let mut lines = vec![self.label(index), self.role(index), self.types[index].to_string()];
            lines.extend(self.superseded(index));
            let label = quoted(&lines);
            let shape = if node.operation_id().is_some() { "" } else { ", shape=ellipse" };
            dot += &format!("  n{index} [label={label}{shape}];\n");
            for (position, operand) in node.operands().enumerate() {
                let order =
                    if node.operands().len() > 1 { format!(" [label={}]", position + 1) } else { "".into() };
                dot += &format!("  n{} -> n{index}{order};\n", operand.index());
            }
        }
        for (position, (name, id)) in self.program.outputs().enumerate() {
            let label = quoted(&[name.escape_debug().to_string()]);
            dot += &format!("  o{position} [label={label}, shape=ellipse, peripheries=2];\n");
            dot += &format!("  n{} -> o{position};\n", id.index());
        }
        for (pass, number) in self.passes.iter().zip(1..).filter(|(pass, _)| pass.nodes.len() > 1) {
            let members: String = pass.nodes.iter().map(|node| format!(" n{node};")).collect();
            dot += &format!(
                "  subgraph cluster_{number} {{ label=\"step {number}, fused\"; style=dashed;{members} }}\n"
            );
        }
        dot + "}\n"
    }
}
