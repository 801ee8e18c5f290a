//! `mathblocks ops`: searching the catalog.

use std::io::{self, Write};

use crate::{Accuracy, Operation};
use clap::Args;

use crate::command::output::write_json;
use crate::command::{Failure, Status};

#[derive(Args)]
pub struct OpsOptions {
    /// Words to find in identifiers and definitions, or one identifier to explain
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// Print each one's contract as a JSON object
    #[arg(long)]
    json: bool,
}

fn normalized(word: &str) -> String {
    word.trim().to_lowercase().replace('_', "-")
}

/// The versions of the operation that `word` names in full, the newest first.
fn named(word: &str) -> Vec<Operation> {
    let word = normalized(word);
    let is_named =
        |operation: &Operation| operation.id() == word || operation.id().split('@').next() == Some(&word);
    let mut versions: Vec<_> = Operation::all().filter(is_named).collect();
    versions.sort_by_key(|operation| operation.superseded_by().is_some());
    versions
}

fn nothing_matches(words: &str) -> Failure {
    let error = Operation::find(&normalized(words)).err();
    let advice =
        error.as_ref().and_then(|error| error.suggestion()).map(|id| format!("; did you mean `{id}`?"));
    match error {
        Some(error) if words.contains('@') => error.into(),
        _ => format!("no operation matches {words:?}{}", advice.unwrap_or_default()).into(),
    }
}

/// The operation that `word` names, or else those that have it in their identifier.
pub fn select(word: &str) -> Result<Vec<Operation>, Failure> {
    let mut found = named(word);
    let part = normalized(word);
    if found.is_empty() {
        found.extend(Operation::all().filter(|operation| operation.id().contains(&part)));
    }
    if found.is_empty() { Err(nothing_matches(word)) } else { Ok(found) }
}

/// Those with all the words in their identifier, and then those that need their definition for it.
fn search(words: &[String]) -> Result<Vec<Operation>, Failure> {
    let parts: Vec<_> = words.iter().flat_map(|word| word.split_whitespace()).map(normalized).collect();
    let has_all = |text: &str| parts.iter().all(|part| text.contains(part));
    let matches = |operation: &Operation| {
        has_all(&normalized(&format!("{} {}", operation.id(), operation.definition())))
    };
    let mut found: Vec<_> = Operation::all().filter(matches).collect();
    found.sort_by_key(|operation| !has_all(operation.id()));
    if found.is_empty() { Err(nothing_matches(&words.join(" "))) } else { Ok(found) }
}

/// The signature, with a mark if a name without a version means another operation.
fn heading(operation: Operation) -> String {
    let mark = operation.superseded_by().map(|newest| format!("  # superseded by {}", newest.id()));
    format!("{operation}{}", mark.unwrap_or_default())
}

fn describe(operation: Operation, out: &mut impl Write) -> io::Result<()> {
    let contract = operation.contract();
    writeln!(out, "{}\n\n{}\n", heading(operation), contract.definition)?;
    let meaning = match operation.accuracy() {
        Accuracy::Exact => "there is no rounding freedom",
        Accuracy::Rounded => "the exact value, rounded once to nearest-even",
        _ => "as accurate as SciPy or LAPACK, by an order of arithmetic that the operands alone decide",
    };
    let own_rule =
        if contract.invalid.is_empty() { String::new() } else { format!("{}; or ", contract.invalid) };
    writeln!(out, "invalid if   {own_rule}an operand is invalid, or the result is not finite")?;
    writeln!(out, "accuracy     {}: {meaning}", contract.accuracy)?;
    writeln!(out, "cost         {}", contract.cost)?;
    writeln!(out, "form         {}", contract.form)?;
    if let Some(part) = contract.sequential {
        writeln!(out, "sequential   {part}")?;
    }
    writeln!(out, "dispatcher   family {}, opcode {}", contract.family, contract.opcode)?;
    for (position, case) in contract.regression_cases.iter().enumerate() {
        writeln!(out, "{:13}{case}", if position == 0 { "examples" } else { "" })?;
    }
    Ok(())
}

pub fn list(OpsOptions { words, json }: &OpsOptions, out: &mut impl Write) -> Result<Status, Failure> {
    let versions = if let [word] = &words[..] { named(word) } else { Vec::new() };
    let in_full = !versions.is_empty();
    for (position, operation) in if in_full { versions } else { search(words)? }.into_iter().enumerate() {
        if *json {
            write_json(&operation.contract(), out)?;
        } else if in_full {
            write!(out, "{}", if position > 0 { "\n" } else { "" })?;
            describe(operation, out)?;
        } else if words.is_empty() {
            writeln!(out, "{}", heading(operation))?;
        } else {
            let definition = operation.definition().split_whitespace().collect::<Vec<_>>().join(" ");
            writeln!(out, "{}\n    {definition}", heading(operation))?;
        }
    }
    Ok(Status::Success)
}
