//! Programs back to text.

use std::collections::HashSet;
use std::fmt::Write;

use super::choose::{Choice, choose_or_explain, fixed_power};
use super::compose::FILL;
use super::expression::function_name;
use super::names::Family;
use super::operator::{INFIX, Level, NEGATE, NOT, Operator};
use super::scanner::{RESERVED, leading_word};
use crate::catalog::{Callee, Each, Prefix, unversioned};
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
struct Text {
    text: String,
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
        forms.push(form);
    }
    forms.reverse();
    (forms, uses)
}

pub fn text_of(program: &Program) -> String {
    let nodes = program.nodes();
    let (forms, uses) = forms_and_uses(program);
    let mut names: Vec<_> = program.nodes().map(Node::name).collect();
    let mut taken: HashSet<_> = names.iter().flatten().copied().collect();
    let mut is_output = vec![false; nodes.len()];
    for (name, id) in program.outputs() {
        is_output[id.index()] = true;
        if taken.insert(name) {
            names[id.index()].get_or_insert(name);
        }
    }
    let mut fresh = (1_u64..).map(|k| format!("t{k}")).filter(|name| !taken.contains(&**name));

    let mut page = String::new();
    for (name, ty) in program.inputs() {
        let _ = writeln!(page, "input {}: {}", name_text(name), type_text(ty));
    }
    let mut outputs = program.outputs().peekable();
    let mut texts: Vec<Text> = Vec::with_capacity(nodes.len());
    for (index, node) in program.nodes().enumerate() {
        let body = match (&forms[index], node.constant(), uses[index]) {
            (Some(form), ..) => combine(
                &form.spelling,
                &form.operands.iter().map(|id| &texts[id.index()]).collect::<Vec<_>>(),
            ),
            (_, Some(value), Some(_)) => Text::atom(constant_text(value)),
            _ => {
                texts.push(Text::atom(node.name().map(name_text).unwrap_or_default()));
                continue;
            }
        };
        let is_number = node.constant().is_some_and(|value| value.as_scalar().is_some());
        let repeats_well = uses[index] == Some(1) || is_number && uses[index] > Some(0);
        if names[index].is_none() && !is_output[index] && repeats_well && body.text.len() <= INLINE_BYTES {
            texts.push(body);
            continue;
        }
        let name = names[index].map(name_text).or_else(|| fresh.next()).unwrap_or_default();
        let is_next = outputs.next_if(|&(output, id)| id.index() == index && names[index] == Some(output));
        let _ = writeln!(page, "{}{name} = {}", if is_next.is_some() { "output " } else { "" }, body.text);
        texts.push(Text::atom(name));
    }
    for (output, id) in outputs {
        let output = name_text(output);
        let node = &texts[id.index()].text;
        let _ = match *node == output {
            true => writeln!(page, "output {output}"),
            false => writeln!(page, "output {node} as {output}"),
        };
    }
    page
}
