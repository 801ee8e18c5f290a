//! A PTX module as named definitions, so that a small part of it can be cut out.

use std::collections::HashMap;
use std::ops::Range;

use crate::Error;

/// A function or a variable.
pub(crate) struct Definition<'a> {
    pub name: &'a str,
    /// Up to the body of a function; nothing for a variable.
    signature: Option<&'a str>,
    pub text: &'a str,
    pub is_kernel: bool,
}

/// The definitions in PTX as LLVM writes it.
pub struct Module<'a> {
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
    /// Finds the definitions in `ptx`.
    pub fn parse(ptx: &'a str) -> Self {
        let mut module = Self { header: String::new(), definitions: Vec::new(), by_name: HashMap::new() };
        // The open item's start, and the start of its body once that is reached.
        let (mut open, mut body, mut end) = (None, None, 0);
        for line in ptx.split_inclusive('\n') {
            let start = end;
            end += line.len();
            if body.is_some() {
                // Only a function's own closing brace stands alone in the first column.
                if line.trim_end() == "}" {
                    module.define(ptx, open.take().unwrap_or(start)..end, body.take());
                }
                continue;
            }
            let line = code(line);
            if [".version", ".target", ".address_size"].iter().any(|directive| line.starts_with(directive)) {
                module.header.extend([line, "\n"]);
            } else if line == "{" {
                body = Some(start);
            } else if line.ends_with(';') {
                module.define(ptx, open.take().unwrap_or(start)..end, None);
            } else if !line.is_empty() {
                open.get_or_insert(start);
            }
        }
        module
    }

    fn define(&mut self, ptx: &'a str, range: Range<usize>, body: Option<usize>) {
        let text = &ptx[range.clone()];
        let first_line = code(text.lines().next().unwrap_or_default());
        let has = |directive| words(first_line).any(|word| word == directive);
        // Prototypes are written anew for each extract.
        let Some(name) = declared_name(first_line).filter(|_| body.is_some() || !has(".func")) else {
            return;
        };
        self.by_name.insert(name, self.definitions.len());
        let signature = body.map(|body| &ptx[range.start..body]);
        self.definitions.push(Definition { name, signature, text, is_kernel: has(".entry") });
    }

    /// The names of the kernels.
    pub fn kernels(&self) -> impl Iterator<Item = &'a str> {
        self.definitions.iter().filter(|definition| definition.is_kernel).map(|definition| definition.name)
    }

    /// The text of a function or a variable.
    pub fn definition(&self, name: &str) -> Option<&'a str> {
        self.by_name.get(name).map(|&index| self.definitions[index].text)
    }

    /// The definitions that the one at `index` mentions.
    pub(crate) fn references(&self, index: usize) -> impl Iterator<Item = usize> {
        let lines = self.definitions[index].text.lines().skip(1).map(code);
        let initializer = self.definitions[index].text.lines().next().and_then(|line| line.split_once('='));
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
        let (mut declarations, mut bodies) = (self.header.clone(), String::new());
        for definition in self.definitions.iter().zip(reached).filter_map(|(d, reached)| reached.then_some(d))
        {
            let keep_visible = symbols.contains(&definition.name);
            let linkage =
                |text: &'a str| text.strip_prefix(".visible ").filter(|_| !keep_visible).unwrap_or(text);
            let Some(signature) = definition.signature else {
                declarations.push_str(linkage(definition.text));
                continue;
            };
            if !definition.is_kernel {
                declarations.extend([linkage(signature), ";\n"]);
            }
            bodies.push_str(linkage(definition.text));
        }
        Ok(declarations + &bodies + more)
    }
}
