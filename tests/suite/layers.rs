//! The direction of the layers: a module uses only those that src/lib.rs lists after it.

use std::fs;
use std::path::{Path, PathBuf};

/// The files of the module at `path`, which may lack its extension.
fn files_of(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return Vec::from_iter(Some(path.with_extension("rs")).filter(|file| file.exists()));
    }
    let entries = fs::read_dir(path).unwrap();
    entries.flat_map(|entry| files_of(&entry.unwrap().path())).collect()
}

/// The first word after each `crate::` in `file`, comments aside.
fn modules_used_by(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code: Vec<&str> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n");
    let mut used = Vec::new();
    for path in code.split("crate::").skip(1) {
        let names = match path.strip_prefix('{') {
            Some(group) => group.split("};").next().unwrap().split(',').collect(),
            None => vec![path],
        };
        for name in names {
            used.push(name.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect());
        }
    }
    used
}

#[test]
fn no_module_uses_one_above_it() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let root = fs::read_to_string(source.join("lib.rs")).unwrap();
    let declared = root.lines().filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    let from_the_top: Vec<&str> = declared.map(|name| name.trim_end_matches(';')).collect();
    assert!(from_the_top.len() > 10, "{from_the_top:?}");

    let mut faults = Vec::new();
    for (position, module) in from_the_top.iter().enumerate() {
        let above = &from_the_top[..position];
        for file in files_of(&source.join(module)) {
            for used in modules_used_by(&file) {
                if above.contains(&used.as_str()) {
                    faults.push(format!("{} uses {used}", file.display()));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_judge_looks_at_nothing_itself() {
    let judge = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/judge");
    let looks = ["std::fs", "std::io", "std::env", "metadata(", ".exists(", ".is_file(", ".is_dir(", ".canonicalize("];
    let mut faults = Vec::new();
    for file in files_of(&judge).into_iter().filter(|file| !file.starts_with(judge.join("tests"))) {
        let text = fs::read_to_string(&file).unwrap();
        let modules = modules_used_by(&file);
        let is_grounded = modules.iter().any(|module| module == "sys" || module == "state");
        // The top of `facts` has the trait and its plain values, which are types. Its modules do the looking.
        let imports = text.split("use crate::facts::").skip(1).map(|rest| rest.split(';').next().unwrap());
        let mut imported = imports.flat_map(|names| names.split(['{', ',']));
        let uses_a_looker = imported.any(|name| name.trim().starts_with(char::is_lowercase));
        if is_grounded || uses_a_looker || looks.iter().any(|look| text.contains(look)) {
            faults.push(file);
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
