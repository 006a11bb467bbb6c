//! Claude Code's permission rules, matched as it matches them.

use std::path::PathBuf;

use serde_json::Value;

use super::audit::Status;
use crate::text::{listed, matches};

pub const MANAGED: &str = "/etc/claude-code/managed-settings.json";
/// What Claude Code looks past, and how many operands of its own each has.
const WRAPPERS: &[(&str, usize)] = &[("timeout", 1), ("time nice nohup stdbuf command builtin noglob xargs", 0)];
const EDIT_COMMANDS: &str = "rm rmdir mkdir touch mv cp sed";

/// Settings files, strongest first.
pub struct Settings(pub Vec<(PathBuf, Value)>);

impl Settings {
    /// The strongest value at a JSON pointer, and its file.
    pub fn value(&self, pointer: &str) -> Option<(&PathBuf, &Value)> {
        self.0.iter().find_map(|(path, settings)| Some((path, settings.pointer(pointer)?)))
    }

    /// The layers that count, given that the managed one may switch off the others by `key`.
    pub fn unless_managed_only(&self, key: &str) -> &[(PathBuf, Value)] {
        let is_only =
            self.0.first().is_some_and(|(path, settings)| path.as_os_str() == MANAGED && settings[key] == true);
        if is_only { &self.0[..1] } else { &self.0 }
    }

    /// The first rule in the list `kind` that `fits`, with its file.
    fn rule(&self, kind: &str, fits: impl Fn(&str) -> bool) -> Option<String> {
        self.unless_managed_only("allowManagedPermissionRulesOnly").iter().find_map(|(path, settings)| {
            let rule =
                settings["permissions"][kind].as_array()?.iter().filter_map(Value::as_str).find(|rule| fits(rule))?;
            Some(format!("{kind} rule {rule} in {}", path.display()))
        })
    }

    pub fn decide(&self, line: &str) -> (Status, String) {
        let commands = commands(line);
        let is_sandboxed = self.value("/sandbox/enabled").filter(|found| {
            found.1 == true && self.value("/sandbox/autoAllowBashIfSandboxed").is_none_or(|found| found.1 != false)
        });
        let stops = |rule: &str| {
            [line.trim()]
                .into_iter()
                .chain(commands.iter().flat_map(|command| [*command, unwrapped(command, true)]))
                .any(|text| covers(rule, text))
        };
        let asks = |rule: &str| stops(rule) && !(is_sandboxed.is_some() && matches!(rule, "Bash" | "Bash(*)"));
        if let Some(rule) = self.rule("deny", stops).or_else(|| self.rule("ask", asks)) {
            return (Status::Gated, rule);
        }
        let allowed: Option<Vec<String>> = commands
            .iter()
            .map(|command| self.rule("allow", |rule| covers(rule, command) || covers(rule, unwrapped(command, false))))
            .collect();
        let is_barred =
            self.value("/permissions/disableBypassPermissionsMode").is_some_and(|found| found.1 == "disable");
        let only_edits = commands
            .iter()
            .all(|command| listed(EDIT_COMMANDS, unwrapped(command, false).split(' ').next().unwrap_or_default()));
        let mode = self
            .value("/permissions/defaultMode")
            .filter(|(_, mode)| (*mode == "bypassPermissions" && !is_barred) || (*mode == "acceptEdits" && only_edits));
        let by_mode = mode.map(|(path, mode)| format!("defaultMode {mode} in {}", path.display()));
        let by_sandbox =
            is_sandboxed.map(|(path, _)| format!("the sandbox in {}, which approves commands", path.display()));
        match allowed.and_then(|mut rules| rules.pop()).or(by_mode).or(by_sandbox) {
            Some(cause) => (Status::Allowed, cause),
            None => (Status::NotGated, "no rule matches".into()),
        }
    }
}

fn covers(rule: &str, command: &str) -> bool {
    let Some(pattern) = rule.trim().strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')')) else {
        return rule.trim() == "Bash";
    };
    match pattern.strip_suffix(":*").or(pattern.strip_suffix(" *")) {
        Some(prefix) => matches(prefix, command) || matches(&format!("{prefix} *"), command),
        None => matches(pattern, command),
    }
}

/// The text between a line's operators. The rules see spellings, so nothing is unquoted.
pub fn commands(line: &str) -> Vec<&str> {
    let (mut quote, mut previous) = (None, ' ');
    let separates = |c: char| {
        let before = std::mem::replace(&mut previous, c);
        match quote {
            _ if before == '\\' && quote != Some('\'') => previous = ' ',
            Some(open) => quote = (c != open).then_some(open),
            None if "'\"".contains(c) => quote = Some(c),
            None => return ";|\n".contains(c) || (c == '&' && !"<>".contains(before)),
        }
        false
    };
    line.split(separates).map(str::trim).filter(|command| !command.is_empty()).collect()
}

pub fn unwrapped(mut command: &str, past_assignments: bool) -> &str {
    while let Some((first, mut rest)) = command.split_once(' ') {
        match WRAPPERS.iter().find(|entry| listed(entry.0, first)) {
            Some(_) if first == "xargs" && rest.starts_with('-') => break,
            Some(&(_, mut operands)) => {
                while let Some((word, after)) =
                    rest.split_once(' ').filter(|(word, _)| word.starts_with('-') || operands > 0)
                {
                    operands = if word.starts_with('-') {
                        operands + usize::from(listed("-n -s -k -i -o -e", word))
                    } else {
                        operands - 1
                    };
                    rest = after;
                }
            }
            None if past_assignments && first.contains('=') => {}
            None => break,
        }
        command = rest.trim_start();
    }
    command
}
