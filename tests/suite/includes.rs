//! A policy that includes a team's file.

use serde_json::json;

use crate::world::{Said, World};

const TIGHTENS: &str = "facts.protected = ['docs']\n";
const LOOSENS: &str = "retire = [{ rule = 'rm.tree', reason = 'Ours is scratch' }]\n";

fn verdicts(world: &World) -> [String; 2] {
    ["rm -r docs", "rm -r data"].map(|line| world.check(line)["verdict"].as_str().unwrap().into())
}

#[test]
fn a_users_policy_includes_a_file_that_is_then_guarded_like_itself() {
    let world = World::new("");
    world.write("../team/policy.toml", format!("\u{feff}include = 'more.toml'\r\n{TIGHTENS}limits.named_files = 0"));
    world.write("../team/more.toml", format!("include = ['policy.toml', '~/.config/askfirst/policy.toml']\n{LOOSENS}"));
    world.policy("include = ['~/team/policy.toml']\nlimits.named_files = 1");
    assert_eq!(verdicts(&world), ["ask", "allow"]);
    assert_eq!(world.check("rm notes.txt")["verdict"], "allow");
    for line in ["rm ~/team/more.toml", "rm -r ~/team", "echo >~/team/policy.toml"] {
        assert!(world.check(line).to_string().contains("\"askfirst."), "{line}");
    }
}

#[test]
fn an_included_file_that_anybody_may_write_or_that_is_gone_is_a_mistake() {
    let world = World::new("");
    world.write("../team/policy.toml", "include = 'more.toml'");
    world.write("../team/more.toml", LOOSENS);
    world.policy("include = ['~/team/policy.toml']");
    world.prepare("chmod o+w ~/team/more.toml");
    assert!(world.refuses("rm -r data").contains("writable by everybody"));
    world.prepare("rm ~/team/more.toml");
    assert!(world.refuses("rm -r data").contains("cannot include `more.toml`"));
    world.runs("git status");
}

#[test]
fn what_a_project_includes_only_tightens_until_a_person_trusts_each_text() {
    let world = World::new("");
    world.write(".askfirst.toml", "include = 'team/policy.toml'");
    world.write("team/policy.toml", [TIGHTENS, LOOSENS].concat());
    assert_eq!(verdicts(&world), ["ask", "ask"]);
    world.agrees("askfirst trust");
    assert_eq!(verdicts(&world), ["ask", "allow"]);
    world.write(".askfirst.toml", "include = ['team/policy.toml']");
    assert_eq!(verdicts(&world), ["ask", "ask"]);
}

#[test]
fn what_head_includes_still_counts_once_it_is_changed_or_dropped() {
    let world = World::new("");
    world.write(".askfirst.toml", "include = 'team/policy.toml'");
    world.write("team/policy.toml", [TIGHTENS, LOOSENS].concat());
    world.agrees("askfirst trust");
    world.prepare("git add team .askfirst.toml; git commit -qm Policy");
    world.write("team/policy.toml", LOOSENS);
    assert_eq!(verdicts(&world), ["ask", "ask"]);
    world.write(".askfirst.toml", "");
    assert_eq!(verdicts(&world), ["ask", "ask"]);
}

#[test]
fn an_agent_may_repair_a_file_that_a_project_includes() {
    let world = World::new("");
    world.write(".askfirst.toml", "include = 'team.toml'");
    world.write("team.toml", "version = 1\nprotcted = 1");
    assert!(world.shell("askfirst rules test").err().contains("team.toml:2"));
    let write = json!({ "tool_name": "Write", "tool_input": { "file_path": "team.toml", "content": TIGHTENS } });
    assert_eq!(world.hook("claude", &write).0, "");
}
