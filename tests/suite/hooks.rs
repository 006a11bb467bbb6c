//! Agents' hooks, and `audit`.

use serde_json::{Value, json};

use crate::world::{Said, World};

pub const AGENTS: [&str; 7] = ["claude", "codex", "gemini", "cursor", "copilot", "opencode", "qwen"];

impl World {
    /// The decision and its reason. Both are empty where the hook is silent.
    pub fn hook(&self, agent: &str, call: &Value) -> (String, String) {
        let output = self.askfirst(&["hook", agent], call.to_string());
        assert_eq!((output.code(), output.err()), (0, String::new()), "{call}");
        let answer: Value =
            if output.stdout.is_empty() { json!({}) } else { serde_json::from_slice(&output.stdout).unwrap() };
        let [decision, reason] = match agent {
            "gemini" => [&answer["decision"], &answer["reason"]],
            "cursor" => [&answer["permission"], &answer["agent_message"]],
            "copilot" => [&answer["permissionDecision"], &answer["permissionDecisionReason"]],
            _ => [
                &answer["hookSpecificOutput"]["permissionDecision"],
                &answer["hookSpecificOutput"]["permissionDecisionReason"],
            ],
        }
        .map(|field| field.as_str().unwrap_or_default().to_owned());
        assert_eq!(decision.is_empty(), output.stdout.is_empty());
        (decision, reason)
    }

    pub fn line(&self, agent: &str, command: &str) -> String {
        self.hook(agent, &call(agent, command)).0
    }
}

pub fn call(agent: &str, command: &str) -> Value {
    match agent {
        "gemini" | "qwen" => {
            json!({ "session_id": "s", "tool_name": "run_shell_command", "tool_input": { "command": command } })
        }
        "cursor" => json!({ "conversation_id": "s", "hook_event_name": "beforeShellExecution", "command": command }),
        "copilot" => {
            json!({ "sessionId": "s", "toolName": "bash", "toolArgs": json!({ "command": command }).to_string() })
        }
        _ => {
            json!({ "session_id": "s", "permission_mode": "default", "tool_name": "Bash", "tool_input": { "command": command } })
        }
    }
}

#[test]
fn each_agent_is_answered_in_its_own_protocol() {
    let world = World::new("");
    for agent in AGENTS {
        assert_eq!(world.line(agent, "ls && git status"), if agent == "cursor" { "allow" } else { "" });
        assert_eq!(world.line(agent, "rm -rf ~"), "deny");
        let (decision, reason) = world.hook(agent, &call(agent, "make && /bin/rm -rf data"));
        assert_eq!(decision, if agent == "claude" { "ask" } else { "deny" });
        assert!(
            reason.contains("data/a.csv") && reason.contains("askfirst approve") == (agent != "claude"),
            "{reason}"
        );
        for bad in ["", "{", "[]", r#"{"tool_name":"Bash","tool_input":{"command":7}}"#] {
            let output = world.askfirst(&["hook", agent], bad);
            assert!(output.code() == 2 && !output.stderr.is_empty(), "{agent} {bad}");
        }
    }
    for mode in [json!("bypassPermissions"), json!("dontAsk"), Value::Null] {
        let mut call = call("claude", "rm -rf data");
        call["permission_mode"] = mode;
        assert_eq!(world.hook("claude", &call).0, "deny");
    }
    assert_eq!(world.hook("claude", &json!({ "tool_name": "Read", "tool_input": {} })).0, "");
    assert_eq!(world.askfirst(&["hook", "unheard-of"], "{}").code(), 2);
}

#[test]
fn a_hook_snapshots_what_a_redirect_truncates() {
    let world = World::new("");
    assert_eq!(world.line("codex", "echo new >notes.txt"), "");
    world.runs("echo new >notes.txt; askfirst undo");
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn a_yes_in_the_agent_carries_through_the_shim_once() {
    let world = World::new("");
    let line = "git commit -qam Edit && curl -d a=1 https://example.invalid; echo $?";
    assert_eq!(world.line("claude", line), "ask");
    world.refuses("curl -d a=1 https://example.invalid");
    world.refuses("curl -d a=1 https://example.invalid; exit $?");
    assert_eq!(world.runs(&format!("true && eval '{line}' </dev/null && pwd >&2")), "42\n");
    world.write("src/lib.rs", "again");
    assert_eq!(world.shell(line).out(), "126\n");
}

#[test]
fn a_yes_in_the_agent_ends_at_its_next_call() {
    let world = World::new("");
    let line = "git commit -qam Edit && curl -d a=1 https://example.invalid; echo $?";
    assert_eq!(world.line("claude", line), "ask");
    world.line("claude", "ls");
    assert_eq!(world.shell(line).out(), "126\n");
}

#[test]
fn a_yes_in_the_agent_does_not_cover_a_file_that_came_later() {
    let world = World::new("");
    assert_eq!(world.line("claude", "rm -rf data"), "ask");
    world.write("data/late.csv", "new");
    assert!(world.refuses("rm -rf data").contains("have changed since"));
}

#[test]
fn one_approval_carries_through_hook_and_shim() {
    for line in [
        "rm -rf data",
        "find . -name '*.csv' | xargs rm -r data; ls",
        "git -c alias.x='!rm -rf data' x",
        "echo data src | xargs -n1 rm -rf",
        "for n in $(seq 3); do rm -rf data$n data; mkdir data$((n + 1)); touch data$((n + 1))/f; done",
    ] {
        let world = World::new("");
        assert_eq!(world.line("codex", line), "deny");
        world.agrees("askfirst approve");
        assert_eq!(world.line("codex", line), "");
        assert!(!world.shell(line).err().contains("askfirst") && !world.has("data"), "{line}");
    }
}

#[test]
fn install_keeps_the_rest_of_the_settings_and_can_be_run_twice() {
    let world = World::empty();
    let theirs = "{\n    \"z\": 1,\n    \"hooks\": {\n        \"PreToolUse\": [\n            {\n                \"matcher\": \"Bash\",\n                \"hooks\": []\n            }\n        ]\n    },\n    \"a\": 2\n}\n";
    world.write("../dotfiles/claude.json", theirs);
    world.prepare(
        "mkdir ~/.claude; chmod 640 ~/dotfiles/claude.json; ln -s ../dotfiles/claude.json ~/.claude/settings.json",
    );
    for agent in AGENTS {
        assert_eq!(world.shell(&format!("askfirst audit --agent {agent}")).code(), 2);
        assert!(
            world
                .runs(&format!("askfirst hook install {agent}; askfirst hook install {agent}"))
                .contains("was already in")
        );
        world.runs(&format!("askfirst audit --agent {agent}"));
    }
    world.runs("askfirst hook uninstall; askfirst hook uninstall");
    assert_eq!(world.read("../dotfiles/claude.json"), theirs);
    assert_eq!(
        world.prepare("stat -Lc %a ~/.claude/settings.json; readlink ~/.claude/settings.json"),
        "640\n../dotfiles/claude.json\n"
    );
}

#[test]
fn an_agent_may_not_remove_any_hook() {
    let world = World::empty();
    world.runs(&format!("askfirst setup {}", AGENTS.join(" ")));
    for line in [
        "rm ~/.codex/hooks.json",
        "echo {} >~/.gemini/settings.json",
        "mv ~/.cursor x",
        "echo {} >~/.claude/settings.json",
    ] {
        assert_eq!(world.line("codex", line), "deny", "{line}");
    }
}

#[test]
fn install_leaves_broken_settings_alone() {
    let world = World::empty();
    world.write("../.gemini/settings.json", "{ broken");
    assert_eq!(
        (world.shell("askfirst hook install gemini").code(), &*world.read("../.gemini/settings.json")),
        (1, "{ broken")
    );
}

#[test]
fn install_and_uninstall_change_no_byte_that_is_not_theirs() {
    let world = World::empty();
    let theirs =
        "\u{feff}{\r\n\t/* mine */\r\n\t\"dir\": \"My\u{a0}Docs\", // why\r\n\t\"n\": 12345678901234567890123\r\n}\r\n";
    world.write("../.qwen/settings.json", theirs);
    world.runs("askfirst hook install qwen && askfirst audit --agent qwen");
    let installed = world.read("../.qwen/settings.json");
    assert!(installed.contains("PreToolUse") && !installed.replace("\r\n", "").contains('\n'), "{installed}");

    // Claude Code's settings come first, and being broken they do not stop the rest.
    world.write("../.claude/settings.json", "{ broken");
    assert_eq!(world.shell("askfirst hook uninstall").code(), 1);
    assert_eq!(world.read("../.qwen/settings.json"), theirs);
}

#[test]
fn claude_code_is_told_to_block_when_the_hook_fails() {
    let world = World::empty();
    world.runs("askfirst hook install claude");
    let settings: Value = serde_json::from_str(&world.read("../.claude/settings.json")).unwrap();
    assert_eq!(settings["hooks"]["PreToolUse"][0]["hooks"][0]["onFailure"], "block");
}

#[test]
fn audit_follows_claude_codes_matching_and_precedence() {
    let world = World::new("");
    let hook = |command: &str| json!({ "PreToolUse": [{ "matcher": "Bash", "hooks": [{ "type": "command", "command": command }] }] });
    let rules = |kind: &str, rule: &str| json!({ "permissions": { kind: [rule] } });
    let mode = |mode: &str| json!({ "permissions": { "defaultMode": mode } });
    for (want, command, user, project) in [
        ("gated", "git push", rules("ask", "Bash(git push:*)"), rules("allow", "Bash(git push)")),
        ("gated", "ls && A=1 timeout -s 9 5 git push -f", rules("deny", "Bash(git push *)"), mode("bypassPermissions")),
        ("not gated", "git -C . push", rules("ask", "Bash(git push *)"), json!({})),
        ("not gated", "git pushx", rules("ask", "Bash(git push *)"), json!({})),
        ("not gated", "ls; git push", rules("allow", "Bash(ls *)"), json!({})),
        ("allowed", "git push", json!({}), mode("bypassPermissions")),
        ("not gated", "git push", mode("bypassPermissions"), mode("default")),
        ("allowed", "rm -rf data", mode("acceptEdits"), json!({})),
        ("allowed", "git push", rules("ask", "Bash"), json!({ "sandbox": { "enabled": true } })),
        ("gated", "git clean -f docs", json!({ "hooks": hook("askfirst hook claude") }), rules("allow", "Bash")),
        ("not gated", "git status", json!({ "hooks": hook("askfirst hook claude") }), json!({})),
        ("not gated", "rm -rf data", json!({ "hooks": hook("/gone/askfirst hook claude") }), json!({})),
        (
            "not gated",
            "rm -rf data",
            json!({ "hooks": hook("askfirst hook claude") }),
            json!({ "disableAllHooks": true }),
        ),
    ] {
        world.write("../.claude/settings.json", user.to_string());
        world.write(".claude/settings.json", project.to_string());
        let output = world.askfirst(&["audit", "--json", "--commands", "-"], format!("# note\r\n{command}\r\n"));
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(
            (report["commands"][0]["status"].as_str().unwrap(), output.code()),
            (want, if want == "gated" { 0 } else { 2 }),
            "{report}"
        );
    }
    world.shell("askfirst audit --suggest >suggested; mv suggested .claude/settings.local.json");
    world.runs("askfirst audit");
}

#[test]
fn a_file_that_keeps_changing_does_not_keep_the_hook_from_answering() {
    let world = World::new("");
    let mut writer =
        world.command("bash", false).args(["-c", "while :; do echo more >>data/a.csv; done"]).spawn().unwrap();
    let decision = world.line("claude", "rm -rf data");
    writer.kill().and_then(|()| writer.wait()).unwrap();
    assert_eq!(decision, "ask");
}
