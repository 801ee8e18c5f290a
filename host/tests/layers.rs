//! No module of the library imports one of a later layer.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The modules, from the first layer to the last. Those of one layer may use each other.
const LAYERS: &[&[&str]] = &[
    &["error", "interrupt", "stored", "threads", "value"],
    &["catalog"],
    &["program"],
    &["formula"],
    &["plan"],
    &["batch"],
    &["worker"],
    &["explain"],
    &["table"],
    &["fit", "plot"],
    &["search"],
    &["study"],
    &["consumer"],
    &["verify"],
    &["command"],
];

fn layer(module: &str) -> Option<usize> {
    LAYERS.iter().position(|modules| modules.contains(&module))
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// The first name of each path that starts with `crate::`, outside comments and unit tests.
fn imports(source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code = String::from_iter(code.lines().filter(|line| !line.trim_start().starts_with("//")));
    let names = |path: &str| match path.strip_prefix('{') {
        Some(list) => words(list.split('}').next().unwrap()).map(String::from).collect(),
        None => Vec::from_iter(words(path).next().map(String::from)),
    };
    code.split("crate::").skip(1).flat_map(names).collect()
}

#[test]
fn imports_point_to_earlier_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let library = fs::read_to_string(root.join("lib.rs")).unwrap();
    let mut exported = HashMap::new();
    for export in library.split("pub use ").skip(1) {
        let mut path = words(export.split(';').next().unwrap());
        let module = path.next().unwrap();
        exported.extend(path.filter(|name| name.starts_with(char::is_uppercase)).map(|name| (name, module)));
    }
    assert_eq!(exported["Program"], "program");

    let mut backward = Vec::new();
    for file in files(root.clone()) {
        let path = file.strip_prefix(&root).unwrap().to_str().unwrap();
        let module = words(path).next().unwrap();
        if ["lib", "bin"].contains(&module) {
            continue;
        }
        let own = layer(module).unwrap_or_else(|| panic!("`{module}` has no layer"));
        for name in imports(&fs::read_to_string(&file).unwrap()) {
            if layer(exported.get(&*name).unwrap_or(&&*name)) > Some(own) {
                backward.push(format!("{path} uses {name}"));
            }
        }
    }
    assert_eq!(backward, [""; 0]);
}
