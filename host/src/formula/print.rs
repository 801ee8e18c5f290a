//! Programs back to text.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Write};

use super::choose::{Choice, choose_or_explain, fixed_power};
use super::compose::FILL;
use super::expression::function_name;
use super::names::Family;
use super::operator::{INFIX, Level, NEGATE, NOT, Operator};
use super::scanner::{RESERVED, leading_word};
use crate::catalog::{Callee, Each, Prefix, unversioned};
use crate::program::Role;
use crate::{Kind, Node, NodeId, Program, Type, Unit, Value};

/// A longer expression gets a name, so lines stay short and nesting shallow.
const INLINE_BYTES: usize = 60;
/// A constant goes on in a new line after this many bytes.
const WRAP_BYTES: usize = 100;

enum Spelling {
    Operator(Operator),
    Square,
    Call(String),
}

/// How an operation is written: scalars that reading would widen again are shown bare.
struct Form {
    spelling: Spelling,
    operands: Vec<NodeId>,
}

#[derive(Clone)]
pub struct Text {
    pub text: String,
    level: Level,
}

impl Text {
    fn atom(text: String) -> Self {
        Self { level: if text.starts_with('-') { Level::Sign } else { Level::Atom }, text }
    }

    fn bracketed_if(&self, needed: bool) -> String {
        if needed { format!("({})", self.text) } else { self.text.clone() }
    }
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn name_text(name: &str) -> String {
    let is_keyword = RESERVED.contains(&name) || ["input", "output", "align", "as"].contains(&name);
    if leading_word(name) == name && !is_keyword { name.into() } else { quoted(name) }
}

fn unit_text(unit: Unit) -> String {
    if unit == Unit::DIMENSIONLESS { String::new() } else { unit.to_string() }
}

fn type_text(ty: Type) -> String {
    if ty.sizes == [None; 2] { format!("{}{}", ty.kind, unit_text(ty.unit)) } else { ty.to_string() }
}

fn number_text(number: f64) -> String {
    let text = format!("{number:?}");
    text.strip_suffix(".0").unwrap_or(&text).into()
}

fn list(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

fn constant_text(value: &Value) -> String {
    let row = |numbers: &[f64]| list(numbers.iter().copied().map(number_text));
    let reals = value.as_reals().unwrap_or_default();
    let flags = value.as_flags().unwrap_or_default();
    let json = || serde_json::to_string(value).expect("all keys are strings");
    let text = match value.kind() {
        _ if !value.is_valid() => return json(),
        Kind::Scalar => number_text(value.word()) + &unit_text(value.unit()),
        Kind::Boolean => (value.word() != 0.0).to_string(),
        Kind::Vector => row(reals) + &unit_text(value.unit()),
        Kind::Matrix => {
            list(reals.chunks(value.ty().sizes[1].unwrap_or(1) as usize).map(row)) + &unit_text(value.unit())
        }
        Kind::BooleanVector if !flags.is_empty() => list(flags.iter().map(|flag| flag.get().to_string())),
        _ => json(),
    };
    // A unit stays on one line.
    let (data, unit) = text.split_at(text.find('<').unwrap_or(text.len()));
    let mut wrapped = String::with_capacity(text.len());
    let mut line_start = 0;
    for mut piece in data.split_inclusive(',') {
        if wrapped.len() - line_start > WRAP_BYTES {
            (line_start, piece) = (wrapped.len(), piece.trim_start());
            wrapped.push_str("\n    ");
        }
        wrapped.push_str(piece);
    }
    wrapped + unit
}

struct Speller<'a> {
    program: &'a Program,
    families: Vec<(Family, Option<Operator>)>,
}

impl<'a> Speller<'a> {
    fn new(program: &'a Program) -> Self {
        let operators = INFIX.iter().chain([&NEGATE, &NOT]);
        let operators = operators.filter_map(|&op| Some((Family::named(op.function)?, Some(op))));
        // The user's own `log@1` would hide the short name.
        let taken: HashSet<_> = program.nodes().filter_map(Node::operation_id).map(unversioned).collect();
        let short = Family::printable().filter(|family| !taken.contains(family.name));
        Self { program, families: operators.chain(short.map(|family| (family, None))).collect() }
    }

    /// The operands, with each filled scalar bare if it has the shape that reading would give it.
    fn unfilled(&self, operands: &[NodeId]) -> Vec<NodeId> {
        let as_fill = |id: &NodeId| {
            let node = self.program.node(id.index());
            let Callee::BuiltIn { prefix: Prefix { each, holes: None }, operation } = node.callee()? else {
                return None;
            };
            let is_fill = operation == *FILL && each != Some(Each::Column) && node.name().is_none();
            node.operands().zip(node.operands().skip(1)).next().filter(|_| is_fill)
        };
        let kind = |id: NodeId| self.program.kind(id.index());
        let first = |wanted| operands.iter().copied().find(|id| kind(*id) == wanted && as_fill(id).is_none());
        let model = first(Kind::Matrix).or_else(|| first(Kind::Vector));
        let bare = |id: &NodeId| match as_fill(id) {
            Some((like, scalar)) if Some(like) == model && kind(scalar) == Kind::Scalar => Some(scalar),
            Some(_) => None,
            None => Some(*id),
        };
        // A fill that stayed would be a model itself.
        operands.iter().map(bare).collect::<Option<_>>().unwrap_or_else(|| operands.into())
    }

    fn form(&self, callee: Callee, operands: &[NodeId]) -> Form {
        let id = callee.id();
        let plain = |name| Form { spelling: Spelling::Call(name), operands: operands.into() };
        let Callee::BuiltIn { prefix, operation } = callee else {
            // A program does not know which other versions the user has, so theirs are always pinned.
            let is_plain = function_name(id) == id && id.contains('.') && !id.contains('-');
            return plain(if is_plain && !RESERVED.contains(&leading_word(id)) {
                id.into()
            } else {
                quoted(id)
            });
        };
        if operation.superseded_by().is_some() {
            return plain(id.into());
        }
        let shown = if prefix.holes.is_none() { self.unfilled(operands) } else { operands.into() };
        let facts = Vec::from_iter(shown.iter().map(|id| self.program.node(id.index()).as_argument()));
        let reads_back = |family: Family, written| {
            family.members().any(|member| member == operation)
                && fixed_power(family, &facts).is_none()
                && choose_or_explain(family, written, &facts)
                    == Ok(Choice { prefix, operation, swapped: false })
        };
        let spell = |&(family, operator): &(Family, Option<Operator>)| match operator {
            Some(operator) => reads_back(family, Prefix::NONE).then_some(Spelling::Operator(operator)),
            None => [Prefix::NONE, prefix.each.into(), prefix]
                .into_iter()
                .find(|&written| reads_back(family, written))
                .map(|written| Spelling::Call(format!("{written}{}", family.name))),
        };
        let square = Family::named("square").filter(|&family| reads_back(family, Prefix::NONE));
        match square.map(|_| Spelling::Square).or_else(|| self.families.iter().find_map(spell)) {
            Some(spelling) => Form { spelling, operands: shown },
            None => plain(unversioned(id).into()),
        }
    }
}

fn combine(spelling: &Spelling, operands: &[&Text]) -> Text {
    let (text, level) = match (spelling, operands) {
        (Spelling::Square, [base]) => (base.bracketed_if(base.level < Level::Atom) + " ^ 2", Level::Power),
        (&Spelling::Operator(Operator { symbol, level, .. }), [only]) => {
            // A sign before a digit would become part of the number.
            let needed = only.level <= level || only.text.starts_with(|c: char| c.is_ascii_digit());
            let space = if level == Level::Not { " " } else { "" };
            (format!("{symbol}{space}{}", only.bracketed_if(needed)), level)
        }
        (&Spelling::Operator(Operator { symbol, level, .. }), [left, right]) => {
            let leans_left = !matches!(level, Level::Power | Level::Comparison);
            let left = left.bracketed_if(left.level < level || left.level == level && !leans_left);
            (format!("{left} {symbol} {}", right.bracketed_if(right.level <= level)), level)
        }
        _ => {
            let name = if let Spelling::Call(name) = spelling { name } else { "" };
            let operands: Vec<_> = operands.iter().map(|operand| &*operand.text).collect();
            (format!("{name}({})", operands.join(", ")), Level::Atom)
        }
    };
    Text { text, level }
}

/// Each node's form, and how often the text refers to it. A node that the text leaves out has neither.
fn forms_and_uses(program: &Program) -> (Vec<Option<Form>>, Vec<Option<usize>>) {
    let nodes = program.nodes();
    let speller = Speller::new(program);
    let mut uses = vec![Some(0); nodes.len()];
    for id in program.nodes().flat_map(Node::operands).filter(|id| program.node(id.index()).name().is_none())
    {
        uses[id.index()] = None;
    }
    program.outputs().for_each(|(_, id)| *uses[id.index()].get_or_insert(0) += 1);
    let mut forms = Vec::with_capacity(nodes.len());
    for (index, node) in program.nodes().enumerate().rev() {
        let form = uses[index]
            .and(node.callee())
            .map(|callee| speller.form(callee, &Vec::from_iter(node.operands())));
        form.iter().flat_map(|form| &form.operands).for_each(|id| *uses[id.index()].get_or_insert(0) += 1);
        if let Role::Loop(_) = node.role() {
            node.operands().for_each(|id| *uses[id.index()].get_or_insert(0) += 1);
        }
        forms.push(form);
    }
    forms.reverse();
    (forms, uses)
}

/// A text that is being written.
pub struct Page {
    pub text: String,
    /// What stands ahead of it.
    pub functions: String,
    pub indent: usize,
    /// No name is used twice in the whole text, so none hides another.
    taken: HashSet<String>,
    fresh: u64,
}

impl Page {
    pub fn line(&mut self, line: fmt::Arguments) {
        let _ = writeln!(self.text, "{:1$}{line}", "", 4 * self.indent);
    }

    /// The spelling of the wanted name if that is free, and else of a new one.
    pub fn claim(&mut self, wanted: Option<&str>) -> String {
        if let Some(name) = wanted.filter(|&name| self.taken.insert(name.into())) {
            return name_text(name);
        }
        self.fresh += 1;
        self.claim(Some(&format!("t{}", self.fresh)))
    }
}

/// Writes the statements of a program or of a loop's body.
pub struct Writer<'a> {
    pub program: &'a Program,
    forms: Vec<Option<Form>>,
    uses: Vec<Option<usize>>,
    /// For each node so far, what stands for it.
    pub texts: Vec<Text>,
    /// The spelling of the name that is kept for a node.
    pub names: Vec<Option<String>>,
    /// The nodes that must stand as a name or a number.
    is_atom: Vec<bool>,
    /// For each loop so far, the spellings of its results.
    pub results: HashMap<usize, Vec<String>>,
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let (forms, uses) = forms_and_uses(program);
        let count = program.nodes().len();
        let mut is_atom = vec![false; count];
        for node in program.nodes().filter(|node| matches!(node.role(), Role::Loop(_))) {
            node.operands().for_each(|operand| is_atom[operand.index()] = true);
        }
        Self {
            program,
            forms,
            uses,
            texts: Vec::new(),
            names: vec![None; count],
            is_atom,
            results: HashMap::new(),
        }
    }

    /// The name and the expression of the next node, unless it needs no statement.
    pub fn next(&mut self, page: &mut Page, node: Node) -> Option<(String, String)> {
        let index = node.index();
        let body = match (&self.forms[index], node.role(), self.uses[index]) {
            (Some(form), ..) => combine(
                &form.spelling,
                &Vec::from_iter(form.operands.iter().map(|id| &self.texts[id.index()])),
            ),
            (_, Role::Constant(value), Some(_)) => Text::atom(constant_text(value)),
            (_, Role::LoopResult(result), _) => {
                Text::atom(self.results[&node.operand(0).index()][result].clone())
            }
            (_, role, _) => {
                if let Role::Loop(definition) = role {
                    self.write_loop(page, node, definition);
                }
                self.texts.push(Text::atom(self.names[index].clone().unwrap_or_default()));
                return None;
            }
        };
        let is_short = node.constant().is_some_and(|value| value.as_scalar().is_some())
            && self.uses[index] > Some(0)
            || self.uses[index] == Some(1) && !self.is_atom[index];
        let is_inline = match &self.names[index] {
            Some(name) => *name == body.text,
            None => {
                matches!(node.role(), Role::LoopResult(_))
                    || node.name().is_none() && is_short && body.text.len() <= INLINE_BYTES
            }
        };
        if is_inline {
            self.texts.push(body);
            return None;
        }
        let name = self.names[index].clone().unwrap_or_else(|| page.claim(node.name()));
        self.texts.push(Text::atom(name.clone()));
        Some((name, body.text))
    }
}

pub fn text_of(program: &Program) -> String {
    let mut page =
        Page { text: String::new(), functions: String::new(), indent: 0, taken: HashSet::new(), fresh: 0 };
    let mut writer = Writer::new(program);
    for node in program.nodes() {
        writer.names[node.index()] = node.name().map(|name| page.claim(Some(name)));
    }
    for (name, id) in program.outputs() {
        if page.taken.insert(name.into()) {
            writer.names[id.index()].get_or_insert_with(|| name_text(name));
        }
    }
    for node in program.input_nodes() {
        let name = name_text(node.name().unwrap_or_default());
        match node.parameter() {
            Some(parameter) => page.line(format_args!("parameter {name} = {parameter}")),
            None => page.line(format_args!("input {name}: {}", type_text(node.ty()))),
        }
    }
    for (_, id) in program.outputs().chain(program.gates()) {
        // An output is never written in place, even if it is a number.
        writer.uses[id.index()] = Some(0);
    }
    let mut outputs = program.outputs().peekable();
    for node in program.nodes() {
        let Some((name, body)) = writer.next(&mut page, node) else { continue };
        let is_next =
            outputs.next_if(|&(output, id)| id.index() == node.index() && name == name_text(output));
        page.line(format_args!("{}{name} = {body}", if is_next.is_some() { "output " } else { "" }));
    }
    for (output, id) in outputs {
        let output = name_text(output);
        match &writer.texts[id.index()].text {
            node if *node == output => page.line(format_args!("output {output}")),
            node => page.line(format_args!("output {node} as {output}")),
        }
    }
    for (name, id) in program.gates() {
        let condition = &writer.texts[id.index()].text;
        // Text has no empty name. There, a gate without a name is named by its condition.
        let name = name_text(if name.is_empty() { condition } else { name });
        page.line(format_args!("require {name}: {condition}"));
    }
    page.functions + &page.text
}
