//! Where hooks are installed, hooks that a team shares, `setup`, and what `doctor` says of them.

use serde_json::{Value, json};

use crate::hooks::{AGENTS, call};
use crate::terminal::Terminal;
use crate::world::{BINARY, Said, World};

/// The command of the first hook in a project's settings for Codex.
fn shared_command(world: &World) -> String {
    let settings: Value = serde_json::from_str(&world.read(".codex/hooks.json")).unwrap();
    settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap().into()
}

fn hooks_by_doctor(world: &World, variables: &str) -> Vec<Value> {
    let report: Value =
        serde_json::from_str(&world.shell(&format!("{variables} askfirst doctor --json")).out()).unwrap();
    report["hooks"].as_array().unwrap().clone()
}

#[test]
fn a_hook_goes_where_its_agents_variable_says_and_is_guarded_there() {
    for (agent, variable, file) in [
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("copilot", "COPILOT_HOME", "hooks/askfirst.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/plugins/askfirst.js"),
        ("qwen", "QWEN_HOME", "settings.json"),
    ] {
        let world = World::empty();
        let moved = format!("export {variable}=~/elsewhere;");
        world.runs(&format!("askfirst hook install {agent}"));
        assert_eq!(world.shell(&format!("{moved} askfirst audit --agent {agent}")).code(), 2, "{agent}");
        world.runs(&format!("{moved} askfirst hook install {agent} && askfirst audit --agent {agent}"));
        assert!(world.read(&format!("../elsewhere/{file}")).contains(&*BINARY), "{agent}");
        world.refuses(&format!("{moved} rm ~/elsewhere/{file}"));
    }
}

#[test]
fn a_projects_hook_works_for_whoever_has_askfirst_and_blocks_for_others() {
    let world = World::new("");
    for agent in AGENTS {
        world.runs(&format!("askfirst hook install {agent} --project && askfirst audit --agent {agent}"));
        assert_eq!(world.bare(&format!("{} audit --agent {agent}", *BINARY)).code(), 2, "{agent}");
    }
    assert_eq!(world.bare(&format!("grep -rF {} .", *BINARY)).out(), "");
    world.write("../call", call("codex", "rm -rf data").to_string());
    let line = format!("sh -c {} <~/call", shell_words::quote(&shared_command(&world)));
    assert!(world.runs(&line).contains("\"deny\""));
    let missing = world.bare(&line);
    assert!(missing.code() == 2 && missing.err().contains("not installed"), "{}", missing.err());
    world.prepare(&format!("mkdir -p ~/.local/bin; ln -s {} ~/.local/bin/askfirst", *BINARY));
    assert!(world.prepare(&line).contains("\"deny\""));
}

#[test]
fn a_projects_hooks_are_taken_out_together() {
    let world = World::new("");
    AGENTS.iter().for_each(|agent| drop(world.runs(&format!("askfirst hook install {agent} --project"))));
    world.runs("askfirst hook uninstall --project");
    assert_eq!(world.bare("grep -rl askfirst .").out(), "");
}

#[test]
fn copilot_gets_the_cause_of_a_block_on_stdout() {
    let world = World::new("");
    world.runs("askfirst hook install copilot --project");
    let settings: Value = serde_json::from_str(&world.read(".github/hooks/askfirst.json")).unwrap();
    let missing = world.bare(settings["hooks"]["preToolUse"][0]["bash"].as_str().unwrap());
    let unreadable = world.bare(&format!("echo nonsense | {} hook copilot", *BINARY));
    for (blocked, cause) in [(missing, "not installed"), (unreadable, "not JSON")] {
        let answer: Value = serde_json::from_str(&blocked.out()).unwrap();
        assert_eq!((blocked.code(), answer["permissionDecision"].as_str()), (2, Some("deny")));
        assert!(answer["permissionDecisionReason"].as_str().unwrap().contains(cause));
    }
}

#[test]
fn the_users_hook_and_the_projects_give_one_answer() {
    let world = World::new("");
    world.runs("askfirst hook install codex && askfirst hook install codex --project");
    let both = |id: &str| {
        let mut call = call("codex", "rm -rf data");
        call["tool_use_id"] = id.into();
        world.write("../call", call.to_string());
        world.runs("askfirst hook codex <~/call & askfirst hook codex <~/call; wait").matches("\"deny\"").count()
    };
    assert_eq!(both("first"), 2);
    assert_eq!(world.json_lines("journal").len(), 1);
    world.agrees("askfirst approve");
    assert_eq!((both("second"), world.json_lines("snapshot list").len()), (0, 1));
    assert_eq!(both("third"), 2);
}

#[test]
fn claude_codes_hook_answers_another_agent_unless_that_has_its_own() {
    let world = World::new("");
    let ask = |variables: &str, command: &str, key: &str| {
        let mut call = call("claude", command);
        call[key] = "1".into();
        world.write("../call", call.to_string());
        world.runs(&format!("{variables} askfirst hook claude <~/call"))
    };
    assert_eq!(ask("", "ls", "cursor_version"), "{\"permission\":\"allow\"}\n");
    assert!(ask("", "rm -rf data", "cursor_version").contains("\"deny\""));
    assert!(ask("COPILOT_CLI=1", "rm -rf data", "timestamp").contains("\"deny\""));
    world.runs("askfirst hook install copilot");
    assert_eq!(ask("COPILOT_CLI=1", "rm -rf data", "timestamp"), "");
    assert!(ask("COPILOT_CLI=1", "rm -rf data", "transcript_path").contains("\"deny\""));
}

#[test]
fn settings_that_are_links_into_dotfiles_are_guarded_by_both_paths() {
    let world = World::empty();
    world.prepare("cd; mkdir -p .claude dot/codex; ln -s ../dot/c.json .claude/settings.json; ln -s dot/codex .codex");
    world.runs("askfirst hook install claude && askfirst hook install codex && test -L ~/.claude/settings.json");
    world.write("../dot/other.json", world.read("../dot/c.json"));
    for (file, is_allowed) in [("c.json", false), ("codex/hooks.json", false), ("other.json", true)] {
        for start in ["echo {} >", "sed -i /askfirst/d ", "rm "] {
            let line = format!("{start}~/dot/{file}");
            assert_eq!(world.check(&line)["verdict"] == "allow", is_allowed, "{line}");
        }
        let input = json!({ "file_path": world.project.join("../dot").join(file), "content": "{}" });
        let answer = world.hook("codex", &json!({ "tool_name": "Write", "tool_input": input })).0;
        assert_eq!(answer != "deny", is_allowed, "{file}");
    }
    assert_ne!(world.check("mv ~/dot ~/dotfiles")["verdict"], "allow");
}

#[test]
fn an_edit_tool_cannot_switch_a_hook_off() {
    let world = World::empty();
    world.runs("askfirst setup opencode gemini qwen || :");
    let write = |path: &str, content: &str| {
        let input = json!({ "filePath": world.project.join(path), "content": content });
        world.hook("opencode", &json!({ "tool_name": "write", "tool_input": input })).0
    };
    let plugin = "../.config/opencode/plugins/askfirst.js";
    assert_eq!(write(plugin, &world.read(plugin).replace("throw", "return")), "deny");
    assert_eq!(write(".qwen/settings.json", r#"{"disableAllHooks": true}"#), "deny");
    assert_eq!(write(".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#), "deny");
    assert_eq!(write(".gemini/settings.json", r#"{"hooksConfig": {"notifications": false}}"#), "");
    assert_eq!(write(".opencode/plugins/mine.js", "export {}"), "");
}

#[test]
fn setup_shows_its_changes_and_makes_none_without_a_yes() {
    let world = World::empty();
    world.program("claude", "exit 9");
    world.write("../.gemini/settings.json", "{ /* mine */ }");
    let shown = world.runs("askfirst setup --dry-run");
    assert!(shown.contains("Claude Code: create") && shown.contains("Gemini CLI: change"), "{shown}");
    let mut terminal = Terminal::start(&world, "askfirst setup");
    assert!(terminal.is_asked());
    assert_eq!(terminal.answer("n\n").finish(), 1);
    assert!(!world.has("../.claude"));
}

#[test]
fn setup_hooks_the_agents_that_are_there() {
    let world = World::empty();
    world.program("claude", "exit 9");
    world.write("../.gemini/settings.json", "{ /* mine */ }");
    let shown = world.prepare(&format!("{} setup", *BINARY));
    assert!(shown.contains("claude answers") && shown.contains("gemini answers") && !shown.contains("NOT"), "{shown}");
    assert!(!world.has("../.codex") && world.json_lines("runs").is_empty());
    assert!(!world.runs("askfirst setup").contains("Changed"));
}

#[test]
fn setup_goes_on_past_broken_settings_and_then_fails() {
    let world = World::empty();
    world.write("../.codex/hooks.json", "{ broken");
    world.program("qwen", "exit 9");
    assert_eq!(world.shell("askfirst setup").code(), 1);
    assert!(world.has("../.qwen/settings.json"));
}

#[test]
fn doctor_calls_each_hook_and_warns_of_what_would_skip_it() {
    let world = World::empty();
    world.runs(&format!("askfirst setup {}", AGENTS.join(" ")));
    let hooks = hooks_by_doctor(&world, "");
    assert!(hooks.len() == AGENTS.len() && hooks.iter().all(|hook| hook["answers"] == true), "{hooks:?}");
    let warned = |variables: &str| {
        let hooks = hooks_by_doctor(&world, variables);
        let is_warned = |hook: &&Value| hook["warnings"] != json!([]) || !hook["skipped"].is_null();
        Vec::from_iter(hooks.iter().filter(is_warned).map(|hook| hook["agent"].as_str().unwrap())).join(" ")
    };
    assert_eq!(warned("OPENCODE_PURE=1 QWEN_CODE_SAFE_MODE=0"), "codex opencode");

    let key = format!("{}/home/.codex/hooks.json:pre_tool_use:0:0", world.root.display());
    world.write("../.codex/config.toml", format!("[hooks.state.'{key}']\ntrusted_hash = 'sha256:0'"));
    world.write(".claude/settings.local.json", r#"{"disableAllHooks": true}"#);
    world.write("../.cursor/hooks.json", world.read("../.cursor/hooks.json").replace("failClosed", "other"));
    assert_eq!(warned(""), "claude cursor");
}

#[test]
fn a_hook_whose_binary_is_gone_blocks_where_only_the_status_can() {
    for (agent, file, event) in [
        ("codex", "../.codex/hooks.json", "PreToolUse"),
        ("gemini", "../.gemini/settings.json", "BeforeTool"),
        ("qwen", "../.qwen/settings.json", "PreToolUse"),
    ] {
        let world = World::empty();
        world.runs(&format!("askfirst hook install {agent}"));
        let settings: Value = serde_json::from_str(&world.read(file).replace(&*BINARY, "/gone/askfirst")).unwrap();
        let output = world.bare(settings["hooks"][event][0]["hooks"][0]["command"].as_str().unwrap());
        assert!(output.code() == 2 && output.err().contains("is gone"), "{agent}: {}", output.err());
    }
}

#[test]
fn the_line_that_is_in_peoples_settings_is_still_known_as_the_hook() {
    let world = World::empty();
    let line = "command -v /old/askfirst >/dev/null && exec /old/askfirst hook qwen; echo 'askfirst: refused: the askfirst \
        that this hook runs is gone. Ask a person to install it.' >&2; exit 2";
    let settings = json!({ "hooks": { "PreToolUse": [{ "hooks": [{ "type": "command", "command": line }] }] } });
    world.write("../.qwen/settings.json", settings.to_string());
    world.runs("askfirst hook install qwen");
    assert!(!world.read("../.qwen/settings.json").contains("/old/askfirst"));
}

#[test]
fn a_line_that_only_sometimes_runs_the_hook_is_no_hook() {
    let world = World::empty();
    world.runs("askfirst hook install gemini");
    let settings = world.read("../.gemini/settings.json").replace("command -v", "test -n $STRICT && command -v");
    world.write("../.gemini/settings.json", settings);
    assert_eq!(world.shell("askfirst audit --agent gemini").code(), 2);
}

#[test]
fn doctor_fails_on_a_hook_whose_binary_is_gone() {
    let world = World::empty();
    world.runs("askfirst setup qwen");
    world.write("../.qwen/settings.json", world.read("../.qwen/settings.json").replace(&*BINARY, "/gone/askfirst"));
    let output = world.shell("askfirst run -- askfirst doctor");
    assert!(output.code() == 1 && output.out().contains("qwen DOES NOT ANSWER"), "{}", output.out());
}

#[test]
fn a_hook_in_a_file_that_its_agent_cannot_read_is_said_not_to_work() {
    let (comment, mark) = (("// mine\n{}", "a comment"), ("\u{feff}{}", "a byte order mark"));
    for (agent, file, (text, cause), works) in [
        ("claude", "settings.json", comment, false),
        ("claude", "settings.json", mark, true),
        ("claude", "settings.json", (r#"{"disableAllHooks": true}"#, "disableAllHooks"), false),
        ("codex", "hooks.json", comment, false),
        ("codex", "hooks.json", mark, false),
        ("copilot", "hooks/askfirst.json", comment, false),
        ("gemini", "settings.json", comment, true),
        ("gemini", "settings.json", mark, false),
        ("qwen", "settings.json", comment, true),
    ] {
        let world = World::empty();
        world.write(format!("../.{agent}/{file}"), text);
        let installed = world.shell(&format!("askfirst hook install {agent}"));
        assert_eq!((installed.code(), installed.err().contains(cause)), (0, !works), "{agent}: {text}");
        for command in ["setup", "audit"] {
            assert_eq!(world.shell(&format!("askfirst {command}")).code() == 0, works, "{agent}: {text}");
        }
        assert_eq!(world.runs("askfirst status").contains(cause), !works, "{agent}: {text}");
    }
}

#[test]
fn what_cannot_take_a_hook_is_named_and_left_as_it_is() {
    for (agent, file, text, cause) in [
        ("claude", "../.claude/settings.json", r#"{"hooks": {}, "hooks": {}}"#, "twice"),
        ("opencode", "../.config/opencode/plugins/askfirst.js", "export {}", "did not write this"),
    ] {
        let world = World::empty();
        world.write(file, text);
        let output = world.shell(&format!("askfirst setup {agent} qwen"));
        assert!(output.code() == 1 && output.err().contains(cause), "{}", output.err());
        world.runs("askfirst hook uninstall");
        assert_eq!(world.read(file), text);
    }
}

#[test]
fn an_audit_of_named_agents_misses_none_whose_settings_are_gone() {
    let world = World::empty();
    world.runs("askfirst setup --project claude codex && askfirst audit --agent claude --agent codex");
    world.prepare("rm -r .claude");
    assert_eq!(world.shell("askfirst audit --agent claude --agent codex").code(), 2);
}

#[test]
fn uninstalling_all_leaves_only_the_users_data() {
    let world = World::empty();
    world.write("../.claude/settings.json", "{\n  \"theme\": \"dark\"\n}\n");
    world.policy("version = 1");
    let archive = "mkdir ~/archive; cp $0 ~/archive/askfirst; cp $1/install.sh ~/archive";
    world.prepare(&format!("sh -c '{archive}' {} {}", *BINARY, env!("CARGO_MANIFEST_DIR")));
    world.prepare(&format!("~/archive/install.sh; rm -r ~/archive; ~/.local/bin/askfirst setup {}", AGENTS.join(" ")));
    world.prepare("CODEX_HOME=~/work ~/.local/bin/askfirst setup; COPILOT_HOME=~/other ~/.local/bin/askfirst hook install copilot");
    world.prepare("echo idea >notes; ~/.local/bin/askfirst run -- rm notes");

    world.prepare("~/.local/bin/askfirst uninstall");
    assert!(world.has("../.local/bin/askfirst") && world.has("../.codex/hooks.json"));
    assert_eq!(world.bare("~/.local/bin/askfirst run -- ~/.local/bin/askfirst uninstall --all").code(), 1);
    world.prepare("~/.local/bin/askfirst uninstall --all");
    let left = world.prepare("cd; find . ! -type d | sort; cat .claude/settings.json");
    assert_eq!(left, "./.claude/settings.json\n./.config/askfirst/policy.toml\n{\n  \"theme\": \"dark\"\n}\n");
    assert_eq!(world.json_lines("snapshot list").len(), 1);
}
