use super::{context, gates, parts, rules, summary};
use crate::facts::{
    Added, Cause, Commit, Consequence, Dropped, Gated, LostContent, MadeUp, RemovedContents, Repository, SurveyTarget,
    Unsaved,
};
use crate::gate::GateAction;
use crate::tools::git::At;

/// The made-up facts decide what this line does.
const LINE: &str = "git gc";
const POLICY: &str = "[limits]\nnamed_files = 2\n[[content]]\npaths = ['**']\npattern = 'TODO'\nmessage = 'Unfinished'";

fn repo() -> Repository {
    let at = At { context: context(), options: Vec::new() };
    Repository {
        root: "/p".into(),
        git_dir: "/p/.git".into(),
        at,
        scratch_since: None,
        has_scratch_history: false,
        caller_keeps_backup: false,
    }
}

fn content(paths: &str) -> LostContent {
    LostContent { files: MadeUp::files(paths), ..LostContent::default() }
}

fn one_commit() -> Dropped {
    let commit =
        Commit { id: "0123456789".into(), author: "A".into(), email: "a@example.com".into(), subject: "Fix".into() };
    Dropped { has_landed: false, tips: Vec::new(), commits: vec![commit] }
}

fn facts(consequences: impl Into<Vec<Consequence>>) -> MadeUp {
    MadeUp { policy: POLICY, consequences: consequences.into().into(), ..MadeUp::default() }
}

#[test]
fn overwritten_content_has_a_rule_for_each_cause() {
    for (cause, files, expected) in [
        (Cause::Discard, "/p/a", "git.discard-edits"),
        (Cause::Unstage, "/p/a", "git.unstage"),
        (Cause::ConflictStep, "/p/a", "git.conflict-step"),
        (Cause::HiddenEdits, "/p/a", "git.overlooked-edits"),
        (Cause::IgnoredInTheWay, "/p/a", "git.overwrite-ignored"),
        (Cause::CleanFilter, "/p/a", "git.filtered-content"),
        (Cause::StashDrop, "/p/a", "git.drop-stash"),
        (Cause::ForcedRemoval, "/p/a /p/b", "git.remove-files"),
        (Cause::ForcedRemoval, "/p/a /p/b /p/c", "git.discard-edits"),
        (Cause::ForcedRemoval, "/p/.env", "git.discard-edits"),
        (Cause::Discard, "", ""),
    ] {
        let facts = facts([Consequence::Discards(cause, repo(), content(files))]);
        assert_eq!(rules(LINE, &facts), expected, "{cause:?} {files}");
    }
}

#[test]
fn a_question_shows_line_counts_and_staged_versions_and_each_file_once() {
    let staged = LostContent { staged: vec!["/p/b".into()], ..content("/p/a") };
    let again = LostContent { may_repeat: true, ..content("/p/a /p/c") };
    let facts = facts([
        Consequence::Discards(Cause::Discard, repo(), staged),
        Consequence::Discards(Cause::ConflictStep, repo(), again),
    ]);
    assert_eq!(summary(LINE, &facts), "git.discard-edits: b   (the staged version), a   +1; git.conflict-step: c");
}

#[test]
fn a_scratch_repository_or_a_callers_own_backup_turns_a_question_into_a_snapshot() {
    let temp = || Repository { scratch_since: Some(0), has_scratch_history: true, ..repo() };
    let backed_up = || Repository { caller_keeps_backup: true, ..repo() };
    for (consequence, expected) in [
        (Consequence::Discards(Cause::Discard, temp(), content("/p/a")), "rm.temp-repository"),
        (Consequence::Discards(Cause::Discard, backed_up(), content("/p/a")), "caller.trusted"),
        (Consequence::Discards(Cause::Unstage, temp(), content("/p/a")), "git.unstage"),
        (Consequence::DropsCommits(Cause::RefMove, repo(), one_commit()), "git.drop-commits"),
        (Consequence::DropsCommits(Cause::RefMove, temp(), one_commit()), "rm.temp-repository"),
        (Consequence::DropsComingCommit(Cause::RefMove, repo(), MadeUp::files("/p/a")), "git.drop-commits"),
        (Consequence::DestroysHistory(Cause::Expiry, temp(), Dropped::default()), ""),
        (Consequence::DestroysHistory(Cause::Expiry, backed_up(), Dropped::default()), "git.expire"),
    ] {
        assert_eq!(rules(LINE, &facts([consequence])), expected);
    }
}

#[test]
fn destroyed_history_is_never_promised_back_whole() {
    let parts = parts(LINE, &facts([Consequence::DestroysHistory(Cause::HistoryFilter, repo(), one_commit())]));
    assert_eq!(super::summary_of(&parts), "git.filter-history: 0123456 Fix (A)");
    assert!(parts[0].findings[0].loss.is_partial);
}

#[test]
fn removed_trees_count_only_if_something_in_them_is_unsaved() {
    for (cause, unsaved, expected) in [
        (Cause::Clean, "/p/d/a", "git.clean"),
        (Cause::Export, "/p/d/a", "git.export-over"),
        (Cause::TreeRemoval, "/p/d/a", "git.remove-tree"),
        (Cause::Clean, "", ""),
    ] {
        let facts =
            facts([Consequence::RemovesTrees(cause, repo(), vec![SurveyTarget { path: "/p/d".into(), is_dir: true }])]);
        let unsaved = Unsaved { files: MadeUp::files(unsaved), ..Unsaved::default() };
        facts.contents.set(RemovedContents { unsaved, ..RemovedContents::default() });
        assert_eq!(rules(LINE, &facts), expected, "{cause:?}");
    }
}

#[test]
fn a_gate_has_its_say_on_the_changed_paths() {
    let keys = "denylist: ['keys/**']\nmaxFiles: 2\nautoMergeAllowlist: ['docs/**']";
    for (action, paths, expected) in [
        (GateAction::Commit, "src/a", ""),
        (GateAction::Commit, "src/a keys/k", "gate.denylist: keys/k"),
        (GateAction::Merge, "a b c", "gate.file-count: a, b, c"),
        (GateAction::Commit, "gate.yaml", "gate.itself: gate.yaml"),
        (GateAction::AutoMerge, "docs/a src/a", "gate.not-allowlisted: src/a"),
    ] {
        let change = Gated { gates: gates(keys), action, paths: paths.split(' ').map(String::from).collect() };
        assert_eq!(summary(LINE, &facts([Consequence::Changes(change)])), expected, "{paths}");
    }
}

#[test]
fn added_text_is_checked_except_in_the_files_that_spell_the_rules() {
    for (path, text, expected) in [
        ("/p/a", "done\n", ""),
        ("/p/a", "\u{feff}one TODO\ntwo\nTODO three\n", "policy.content: Unfinished, a: one TODO, a: TODO three"),
        ("/p/.askfirst.toml", "pattern = 'TODO'", ""),
    ] {
        let added = Added { path: path.into(), project: Some("/p".into()), text: text.into() };
        assert_eq!(summary(LINE, &facts([Consequence::Adds(vec![added])])), expected, "{text}");
    }
}

#[test]
fn in_a_repository_that_cannot_be_told_only_what_may_destroy_asks() {
    for (command, expected) in [
        ("reset --hard", "shell.unknown-operand"),
        ("clean -fd", "shell.unknown-operand"),
        ("commit -m a", ""),
        ("switch topic", ""),
    ] {
        assert_eq!(rules(&format!("cd \"$(mystery)\" && git {command}"), &MadeUp::default()), expected, "{command}");
    }
}
