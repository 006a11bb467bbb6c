use std::collections::VecDeque;

use super::{Judge, context, gates, rules, summary, summary_of};
use crate::facts::{EditedFile, Effort, MadeUp, ProtectedFiles, Unsaved, Written};
use crate::tools::writers::edit::Edit;

fn replacing(paths: &str) -> Written {
    let unsaved = Unsaved { files: MadeUp::files(paths), dir: Some("/p".into()), ..Unsaved::default() };
    Written { changed: MadeUp::files(paths), unsaved, ..Written::default() }
}

fn answering(answers: impl IntoIterator<Item = Written>) -> MadeUp {
    MadeUp { written: VecDeque::from_iter(answers).into(), policy: "limits.named_files = 2", ..MadeUp::default() }
}

#[test]
fn a_write_or_a_copy_counts_by_what_it_replaces() {
    for line in ["echo > a", "cp b a"] {
        let saved = |path| Written { changed: MadeUp::files(path), ..replacing("") };
        for (written, expected) in [
            (Written::default(), ""),
            (saved("/p/a"), ""),
            (replacing("/p/a /p/b"), "file.overwrite: a, b"),
            (replacing("/p/a /p/b /p/c"), "file.overwrite-many: a, b, c"),
            (replacing("/p/.env"), "file.overwrite-secret: .env"),
            (Written { minor: MadeUp::files("/p/.env"), ..replacing("") }, "file.overwrite: .env"),
            (Written { gates: Some(gates("denylist: [a]")), ..saved("/p/a /p/b /p/gate.yaml") }, "gate.overwrite: a"),
            (Written { devices: vec!["/dev/sda".into()], ..replacing("") }, "shell.raw-device: /dev/sda"),
            (Written { parts_of_askfirst: vec!["/p/shims".into()], ..replacing("") }, "askfirst.edit: /p/shims"),
        ] {
            assert_eq!(summary(line, &answering([written])), expected, "{line}");
        }
    }
}

#[test]
fn overwrites_add_up_over_a_line() {
    let facts = answering(["/p/a", "/p/b", "/p/c", "/p/d"].map(replacing));
    assert_eq!(
        summary("echo >a; tee b; cp x c; mv x d", &facts),
        "file.overwrite: a; file.overwrite: b; file.overwrite-many: a, b, c; file.overwrite-many: d"
    );
}

#[test]
fn only_a_policy_turns_an_edit_into_a_question() {
    let edited = || MadeUp::files("/p/.env /p/a /p/b");
    for (protected, expected) in [
        (ProtectedFiles::default(), "file.edit"),
        (ProtectedFiles { by_refusal: edited(), ..ProtectedFiles::default() }, "file.edit"),
        (ProtectedFiles { by_policy: edited(), ..ProtectedFiles::default() }, "file.edit policy.protected-path"),
    ] {
        let written = Written { changed: edited(), minor: edited(), ..Written::default() };
        assert_eq!(
            rules("sed -i d .env a b", &MadeUp { protected: protected.into(), ..answering([written]) }),
            expected
        );
    }
}

#[test]
fn an_edit_may_not_weaken_askfirst_or_add_forbidden_text() {
    let file = |path: &str, text: &str| EditedFile {
        path: path.into(),
        text: text.into(),
        project: Some("/p".into()),
        ..EditedFile::default()
    };
    let hooked = || EditedFile {
        is_hook_settings: true,
        is_agent_settings: true,
        ..file(
            "/p/.claude/settings.json",
            r#"{"model": "a", "hooks": {"Pre": [{"matcher": "Bash", "command": "askfirst hook claude"}]}}"#,
        )
    };
    let weakens = "askfirst.edit-tool: /p/.claude/settings.json";
    for (file, old, new, expected) in [
        (file("/p/a", "TODO one\ntwo\n"), "two", "three", ""),
        (file("/p/a", "one TO-DO\n"), "-", "", "policy.content: Unfinished, a: one TODO"),
        (file("/p/a", "other\n"), "missing", "TODO", "policy.content: Unfinished, a: TODO"),
        (EditedFile { is_part_of_askfirst: true, ..file("/p/a", "") }, "a", "b", "askfirst.edit-tool: /p/a"),
        (hooked(), "\"a\"", "\"b\"", ""),
        (hooked(), "askfirst hook claude", "true", weakens),
        (hooked(), "Bash", "Nothing", weakens),
        (hooked(), "\"model\"", "\"disableAllHooks\"", weakens),
    ] {
        let edit = Edit { path: (&file.path).into(), changes: vec![(Some(old.into()), new.into())] };
        let policy = "[[content]]\npaths = ['**']\npattern = 'TODO'\nmessage = 'Unfinished'";
        let facts = MadeUp { policy, edited: Some(file).into(), ..MadeUp::default() };
        let mut judge = Judge::new(&facts, Effort::Quick);
        judge.edit(&edit, &context()).expect(old);
        assert_eq!(summary_of(&judge.into_parts()), expected, "{old} to {new}");
    }
}
