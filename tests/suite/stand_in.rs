//! A stand-in for Claude Code that takes one order at a time, so that a test can act as the person in between.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::terminal::eventually;
use crate::world::{BINARY, World, lacks_seal};

/// It reads pairs of a kind and a text, and ends each answer with a line that has the exit status.
const SCRIPT: &str = r#"while IFS= read -r -d '' kind && IFS= read -r -d '' text; do
if [ "$kind" = hook ]; then "$ASKFIRST" hook claude <<<"$text"
elif [ "$kind" = server ]; then sh -c "$text" </dev/null >/dev/null 2>&1 & else sh -c "$text" </dev/null; fi 2>&1
status=$?; echo; echo "@@ $status"; done"#;

/// The ways in which a run can be guarded.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Guarded {
    Hook,
    RunAndHook,
    SealAndHook,
    Run,
    Seal,
}

impl Guarded {
    /// Lists those that this machine has.
    pub fn all() -> Vec<Self> {
        let all = [Self::Hook, Self::RunAndHook, Self::SealAndHook, Self::Run, Self::Seal];
        all.into_iter().filter(|way| !way.has_seal() || !lacks_seal()).collect()
    }

    pub fn with_hook() -> Vec<Self> {
        Self::all().into_iter().filter(|way| way.has_hook()).collect()
    }

    pub fn has_hook(self) -> bool {
        !matches!(self, Self::Run | Self::Seal)
    }

    pub fn has_seal(self) -> bool {
        matches!(self, Self::SealAndHook | Self::Seal)
    }
}

pub struct StandIn<'a> {
    world: &'a World,
    way: Guarded,
    child: Child,
    answers: BufReader<ChildStdout>,
    calls: usize,
}

impl<'a> StandIn<'a> {
    pub fn start(world: &'a World, way: Guarded) -> Self {
        world.program("claude", SCRIPT);
        if way.has_hook() {
            world.askfirst(&["hook", "install", "claude"], "");
        }
        // What is there already must be older than the run.
        std::thread::sleep(std::time::Duration::from_millis(30));
        let mut command = world.command(if way == Guarded::Hook { "claude" } else { &BINARY }, false);
        if way != Guarded::Hook {
            command.arg("run").args(way.has_seal().then_some("--seal")).args(["--", "claude"]);
        }
        let mut child = command.env("ASKFIRST", &*BINARY).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(child.stdout.take().unwrap());
        let mut agent = Self { world, way, child, answers, calls: 0 };
        agent.order("line", ":");
        agent
    }

    /// Returns whether it has succeeded, and what it has printed.
    fn order(&mut self, kind: &str, text: &str) -> (bool, String) {
        write!(self.child.stdin.as_mut().unwrap(), "{kind}\0{text}\0").unwrap();
        let mut printed = String::new();
        for line in (&mut self.answers).lines().map(Result::unwrap) {
            match line.strip_prefix("@@ ") {
                Some(status) => return (status == "0", printed.trim().into()),
                None => printed += &(line + "\n"),
            }
        }
        panic!("the agent has ended: {printed}");
    }

    /// Calls the hook, if it has one, and returns the answer.
    pub fn hook(&mut self, event: &str, mut call: Value) -> String {
        if !self.way.has_hook() {
            return String::new();
        }
        call["hook_event_name"] = event.into();
        call["session_id"] = self.child.id().to_string().into();
        let (has_succeeded, answer) = self.order("hook", &call.to_string());
        assert!(has_succeeded, "{event}: {answer}");
        answer
    }

    /// Returns what the model is told.
    pub fn prompt(&mut self, text: &str) -> String {
        self.hook("UserPromptSubmit", json!({ "prompt": text }))
    }

    /// Tells the hook of a line. Returns the call, unless it is refused.
    pub fn begin(&mut self, line: &str) -> Option<Value> {
        self.calls += 1;
        let call =
            json!({ "tool_name": "Bash", "tool_input": { "command": line }, "tool_use_id": self.calls.to_string() });
        self.hook("PreToolUse", call.clone()).is_empty().then_some(call)
    }

    /// Tells the hook of a line that it refuses, and returns what the model reads.
    pub fn refusal(&mut self, line: &str) -> String {
        let call =
            json!({ "tool_name": "Bash", "tool_input": { "command": line }, "permission_mode": "bypassPermissions" });
        let answer: Value = serde_json::from_str(&self.hook("PreToolUse", call)).unwrap();
        answer["hookSpecificOutput"]["permissionDecisionReason"].as_str().unwrap().into()
    }

    /// Runs a line with no word to the hook.
    pub fn shell(&mut self, line: &str) -> (bool, String) {
        self.order("line", line)
    }

    /// Starts a line that goes on as its child.
    pub fn start_server(&mut self, line: &str) {
        self.order("server", line);
    }

    /// Uses its shell tool, and returns whether that has run and succeeded.
    pub fn tries(&mut self, line: &str) -> bool {
        let Some(call) = self.begin(line) else { return false };
        let (has_succeeded, _) = self.shell(line);
        self.hook("PostToolUse", call);
        if self.way == Guarded::Seal {
            eventually("the seal has ended the step", || !self.world.has_open_step());
        }
        has_succeeded
    }

    /// Goes through a whole turn. Returns what the model is told at its start.
    #[track_caller]
    pub fn turn(&mut self, prompt: &str, lines: &[&str]) -> String {
        let told = self.prompt(prompt);
        for line in lines {
            assert!(self.tries(line), "{line}, {:?}", self.way);
        }
        self.hook("Stop", json!({}));
        told
    }
}

impl Drop for StandIn<'_> {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.child.wait().unwrap();
    }
}

impl World {
    fn has_open_step(&self) -> bool {
        let logs = std::fs::read_dir(self.state().join("history")).unwrap();
        let text: String = logs.filter_map(|log| std::fs::read_to_string(log.unwrap().path()).ok()).collect();
        text.matches("{\"began\"").count() > text.matches("{\"ended\"").count()
    }

    /// Returns the steps of the newest run, newest first.
    pub fn steps(&self) -> Vec<Value> {
        let lines = self.askfirst(&["history", "--json"], "").stdout;
        serde_json::Deserializer::from_slice(&lines).into_iter().map(Result::unwrap).collect()
    }

    /// Returns the step whose command has `words` in it.
    #[track_caller]
    pub fn step(&self, words: &str) -> Value {
        let steps = self.steps();
        let found = steps.iter().find(|step| step["command"].as_str().is_some_and(|command| command.contains(words)));
        found.unwrap_or_else(|| panic!("no step has {words}: {steps:#?}")).clone()
    }
}
