//! An explanation as a report.

use std::fmt;

use mathblocks_ops::runtime::Size;

use super::Explanation;

/// A longer cell does not widen its column.
const WIDEST: usize = 40;

fn amount(bytes: Size) -> String {
    match (bytes, bytes.get()) {
        (_, Some(bytes @ ..1024)) => format!("{bytes} B"),
        (_, Some(bytes)) => {
            let power = bytes.ilog2() as usize / 10;
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power - 1];
            format!("{:.1} {unit}", bytes as f64 / (1_u64 << (10 * power)) as f64)
        }
        (Size::Huge, _) => "over 8 EiB".into(),
        _ => "?".into(),
    }
}

fn table<const N: usize>(
    f: &mut fmt::Formatter<'_>,
    titles: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> fmt::Result {
    let rows: Vec<_> = std::iter::once(titles.map(String::from)).chain(rows).collect();
    let width = |k: usize| rows.iter().map(|row| row[k].chars().count().min(WIDEST)).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    for row in &rows {
        let line: String = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect();
        writeln!(f, "{}", line.trim_end())?;
    }
    writeln!(f)
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = self.program.nodes();
        let mut computed = vec![false; nodes.len()];
        self.passes.iter().flat_map(|pass| &pass.nodes).for_each(|&node| computed[node] = true);
        let node_row = |node: usize| {
            let mut definition = self.role(node);
            if self.program.node(node).operands().len() > 0 {
                let operands: Vec<_> =
                    self.program.node(node).operands().map(|id| self.label(id.index())).collect();
                let remark = if computed[node] { "" } else { ", unused or repeated" };
                definition += &format!("({}){remark}", operands.join(", "));
                definition.extend(self.superseded(node).map(|remark| format!(", {remark}")));
            }
            [self.label(node), self.types[node].to_string(), definition]
        };
        table(f, ["node", "type", "definition"], (0..nodes.len()).map(node_row))?;

        let outputs = self.program.outputs().map(|(name, id)| {
            [name.escape_debug().to_string(), self.types[id.index()].to_string(), self.label(id.index())]
        });
        table(f, ["output", "type", "node"], outputs)?;

        if self.program.gates().len() > 0 {
            let gates = self
                .program
                .gates()
                .map(|(name, id)| [name.escape_debug().to_string(), self.label(id.index())]);
            table(f, ["gate", "node"], gates)?;
        }

        let steps = self.passes.iter().zip(1..).map(|(pass, number)| {
            let labels: Vec<_> = pass.nodes.iter().map(|&node| self.label(node)).collect();
            let work = labels.join(", ") + if labels.len() > 1 { " (fused)" } else { "" };
            [format!("{number}"), amount(pass.result_bytes), amount(pass.scratch_bytes), work]
        });
        table(f, ["step", "result", "scratch", "computes"], steps)?;

        let operations = computed.iter().filter(|&&computed| computed).count();
        writeln!(f, "fusion       {operations} operation(s) in {} step(s)", self.steps())?;
        match self.peak {
            Size::Unknown => writeln!(f, "memory       depends on sizes that are still open")?,
            peak => writeln!(f, "memory       {} at the peak, beside inputs and constants", amount(peak))?,
        }
        for ((name, _), look_back) in self.program.outputs().zip(&self.look_backs) {
            look_back
                .iter()
                .try_for_each(|found| writeln!(f, "rows         {} has {found}", name.escape_debug()))?;
        }
        self.warnings().iter().try_for_each(|warning| writeln!(f, "warning      {warning}"))?;
        write!(f, "fingerprint  {}", self.program.fingerprint())
    }
}
