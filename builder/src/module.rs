//! A PTX module as named definitions, so that a small part of it can be cut out.

use std::collections::HashMap;
use std::ops::Range;

use crate::Error;

/// A function or a variable.
pub(crate) struct Definition<'a> {
    pub name: &'a str,
    /// Where its text lies in the module's.
    span: Range<usize>,
    /// Where a function's body starts. A variable has none.
    body: Option<usize>,
    pub is_kernel: bool,
}

/// The definitions in PTX as LLVM writes it.
pub struct Module<'a> {
    ptx: &'a str,
    header: String,
    pub(crate) definitions: Vec<Definition<'a>>,
    by_name: HashMap<&'a str, usize>,
}

/// A line without its comment and padding.
pub(crate) fn code(line: &str) -> &str {
    line.split_once("//").map_or(line, |(code, _)| code).trim()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_ascii_alphanumeric() || "_$.%".contains(c))).filter(|word| !word.is_empty())
}

/// The first word that is no directive, number or result parameter.
fn declared_name(line: &str) -> Option<&str> {
    words(line)
        .find(|word| !word.starts_with(|c: char| c == '.' || c.is_ascii_digit()) && *word != "func_retval0")
}

impl<'a> Module<'a> {
    fn empty(ptx: &'a str) -> Self {
        Self { ptx, header: String::new(), definitions: Vec::new(), by_name: HashMap::new() }
    }

    /// Finds the definitions in `ptx`.
    pub fn parse(ptx: &'a str) -> Self {
        let mut module = Self::empty(ptx);
        // The open item's start, and the start of its body once that is reached.
        let mut open = None;
        let mut body = None;
        let mut end = 0;
        for line in ptx.split_inclusive('\n') {
            let start = end;
            end += line.len();
            if body.is_some() {
                // Only a function's own closing brace stands alone in the first column.
                if line.trim_end() == "}" {
                    module.define(open.take().unwrap_or(start)..end, body.take());
                }
                continue;
            }
            let line = code(line);
            if [".version", ".target", ".address_size"].iter().any(|directive| line.starts_with(directive)) {
                module.header.extend([line, "\n"]);
            } else if line == "{" {
                body = Some(start);
            } else if line.ends_with(';') {
                module.define(open.take().unwrap_or(start)..end, None);
            } else if !line.is_empty() {
                open.get_or_insert(start);
            }
        }
        module
    }

    fn define(&mut self, span: Range<usize>, body: Option<usize>) {
        let first_line = code(self.ptx[span.clone()].lines().next().unwrap_or_default());
        let has = |directive| words(first_line).any(|word| word == directive);
        // Prototypes are written anew for each extract.
        let Some(name) = declared_name(first_line).filter(|_| body.is_some() || !has(".func")) else {
            return;
        };
        self.add(Definition { name, span, body, is_kernel: has(".entry") });
    }

    fn add(&mut self, definition: Definition<'a>) {
        self.by_name.insert(definition.name, self.definitions.len());
        self.definitions.push(definition);
    }

    /// Where the definitions lie, as text for [`with_index`](Self::with_index).
    pub fn index(&self) -> String {
        let mut index = format!("{}\n{}\n", self.ptx.len(), self.header);
        for Definition { name, span, body, is_kernel } in &self.definitions {
            index += &format!("{name} {} {} {} {is_kernel}\n", span.start, span.end, body.unwrap_or(0));
        }
        index
    }

    /// What [`parse`](Self::parse) gives, from an [`index`](Self::index) that a build script made. It reads none
    /// of `ptx`, so a program touches only the parts that it extracts. It is `None` if the index does not fit.
    pub fn with_index(ptx: &'a str, index: &'a str) -> Option<Self> {
        let mut lines = index.lines();
        lines.next().filter(|length| length.parse() == Ok(ptx.len()))?;
        let mut module = Self::empty(ptx);
        module
            .header
            .extend(lines.by_ref().take_while(|line| !line.is_empty()).flat_map(|line| [line, "\n"]));
        for line in lines {
            let mut fields = line.split(' ');
            let name = fields.next()?;
            let mut offset = || fields.next()?.parse().ok().filter(|&offset| offset <= ptx.len());
            let span = offset()?..offset()?;
            let body = Some(offset()?).filter(|&body| body != 0);
            module.add(Definition { name, span, body, is_kernel: fields.next()?.parse().ok()? });
        }
        Some(module)
    }

    pub(crate) fn text(&self, index: usize) -> &'a str {
        &self.ptx[self.definitions[index].span.clone()]
    }

    /// The names of the kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &'a str> {
        self.definitions.iter().filter(|definition| definition.is_kernel).map(|definition| definition.name)
    }

    /// The text of a function or a variable.
    pub fn definition(&self, name: &str) -> Option<&'a str> {
        self.by_name.get(name).map(|&index| self.text(index))
    }

    /// The definitions that the one at `index` mentions.
    pub(crate) fn references(&self, index: usize) -> impl Iterator<Item = usize> {
        let lines = self.text(index).lines().skip(1).map(code);
        let initializer = self.text(index).lines().next().and_then(|line| line.split_once('='));
        let names = lines.chain(initializer.map(|(_, value)| value)).flat_map(words);
        names.filter(|word| !word.starts_with(['%', '.'])).filter_map(|word| self.by_name.get(word).copied())
    }

    /// A module with these symbols and all that they reach. Only they stay visible to a linker.
    ///
    /// # Errors
    /// If a symbol is not defined.
    pub fn extract(&self, symbols: &[&str]) -> Result<String, Error> {
        self.extract_with(symbols, &[], "")
    }

    /// As [`extract`](Self::extract), followed by more PTX that uses the `private` symbols.
    ///
    /// # Errors
    /// If a symbol is not defined.
    pub fn extract_with(&self, symbols: &[&str], private: &[&str], more: &str) -> Result<String, Error> {
        let find =
            |name: &&str| self.by_name.get(name).copied().ok_or_else(|| Error::MissingSymbol((*name).into()));
        let mut pending = symbols.iter().chain(private).map(find).collect::<Result<Vec<_>, _>>()?;
        let mut reached = vec![false; self.definitions.len()];
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut reached[index], true) {
                pending.extend(self.references(index).filter(|&other| !reached[other]));
            }
        }
        let mut declarations = self.header.clone();
        let mut bodies = String::new();
        for (index, definition) in self.definitions.iter().enumerate().filter(|&(index, _)| reached[index]) {
            let keep_visible = symbols.contains(&definition.name);
            let linkage =
                |text: &'a str| text.strip_prefix(".visible ").filter(|_| !keep_visible).unwrap_or(text);
            let Some(body) = definition.body else {
                declarations.push_str(linkage(self.text(index)));
                continue;
            };
            if !definition.is_kernel {
                declarations.extend([linkage(&self.ptx[definition.span.start..body]), ";\n"]);
            }
            bodies.push_str(linkage(self.text(index)));
        }
        // The added text comes first, so that a body may call a function of it.
        Ok(declarations + more + &bodies)
    }
}
