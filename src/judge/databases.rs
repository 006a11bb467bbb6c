//! Judges what changes a database, on a server or in a file.
//!
//! Where the database is kept, a change runs with a snapshot and no question if it is narrow, or if the database is
//! the run's own work. Any other loss still asks, and gets its snapshot after the yes.

use super::finding::Finding;
use super::removal;
use super::scene::Scene;
use crate::call::Arg;
use crate::call::flags::Args;
use crate::facts::{EverydayDatabases, KeptDatabase, RemovedContents, Standing};
use crate::failure::Result;
use crate::policy::builtin::Id;
use crate::policy::rule::{Destroys, Target, Tool};
use crate::policy::{Layer, names};
use crate::tools::login::Login;
use crate::tools::project_database;
use crate::tools::sql::{Server, Statement, StatementKind};
use crate::tools::sql_extent::Extent;
use crate::tools::sqlite::Session;

/// SQLite keeps a part of a database's content in files with these endings.
const JOURNALS: [&str; 2] = ["-wal", "-journal"];
/// It makes this file again, but one that is left over would not fit a database that has come back.
const INDEX_OF_JOURNAL: &str = "-shm";

/// Judges a statement that writes. The statements of a call that are under one rule share a finding.
pub fn judge_statement(scene: &mut Scene, statement: &Statement, server: &Server) -> Result<()> {
    let mut kept = Vec::new();
    let rule = match (statement.kind, server, &statement.extent) {
        (StatementKind::Destroy, Server::At(login), Some(extent)) => match kept_within(scene, login, extent) {
            Some(databases) => {
                kept = databases;
                if is_spared(scene, Id::SqlDestroy.into(), &kept, extent.is_narrow)? {
                    Id::SqlKept
                } else {
                    Id::SqlDestroy
                }
            }
            None => Id::SqlDestroy,
        },
        (StatementKind::Destroy, ..) => Id::SqlDestroy,
        _ if is_local(scene, server) => Id::SqlLocalWrite,
        _ => Id::SqlWrite,
    };
    let is_new = scene.findings.iter().all(|finding| finding.rule.id != rule.rule().id);
    if is_new {
        let settings = scene.settings(names::DATABASE_VARIABLES);
        let destination = if settings.is_empty() { String::new() } else { format!("with {}", settings.join(" ")) };
        scene.report(Finding { destination, ..rule.into() })?;
    }
    let is_retired = scene.is_tool_retired()?;
    if let Some(finding) = scene.findings.iter_mut().find(|finding| finding.rule.id == rule.rule().id) {
        add(finding, statement);
        finding.loss.is_partial |= rule == Id::SqlDestroy && kept.is_empty();
        for database in kept {
            if !is_retired && !finding.loss.databases.contains(&database.name) {
                finding.loss.databases.push(database.name);
            }
        }
    }
    Ok(())
}

fn is_local(scene: &Scene, server: &Server) -> bool {
    match server {
        Server::Local => true,
        Server::Elsewhere => false,
        Server::At(login) if login.container.is_some() => scene.facts.kept_server(&scene.situation, login).is_some(),
        Server::At(login) => scene.facts.tunnel(login).is_none(),
    }
}

/// Lists the databases that exist within `extent`, for a client with `login`. `None` unless all of them can be kept.
fn kept_within(scene: &Scene, login: &Login, extent: &Extent) -> Option<Vec<KeptDatabase>> {
    let current = extent.database.as_ref().unwrap_or(&login.address.database);
    let server = scene.facts.kept_server(&scene.situation, login)?;
    let names = extent.qualifiers.iter().chain([current]);
    // A login may be shown only its own databases, and the call may have a mightier one.
    if !server.shows_all && !names.clone().all(|name| name.is_empty() || server.databases.contains_key(name)) {
        return None;
    }
    // A server may ignore the case of a name.
    let is_other_spelling = |name: &String| {
        !server.databases.contains_key(name) && server.databases.keys().any(|known| known.eq_ignore_ascii_case(name))
    };
    if names.clone().any(is_other_spelling) {
        return None;
    }
    let kept: Vec<KeptDatabase> =
        names.filter_map(|name| server.databases.get(name).cloned()).collect::<Option<_>>()?;
    if kept.is_empty() && current.is_empty() { None } else { Some(kept) }
}

/// Whether a change to `kept`, which would otherwise be `finding`, needs no question.
fn is_spared(scene: &Scene, mut finding: Finding, kept: &[KeptDatabase], is_narrow: bool) -> Result<bool> {
    let least = if is_narrow { Standing::Named } else { Standing::OwnWork };
    scene.classify(&mut finding)?;
    // A policy that has its own word on the rule keeps it.
    Ok(finding.layer == Layer::BuiltIn
        && !scene.policy()?.is_strict
        && kept.iter().all(|database| database.standing >= least))
}

/// Reports `finding`, which is under a rule that destroys the database of `tool`, or lets that go with a snapshot.
pub fn judge_command(scene: &mut Scene, mut finding: Finding, tool: Option<&Tool>, args: &Args) -> Result<()> {
    let (context, world) = (scene.context(), scene.facts.for_tools());
    let own_login = match tool.and_then(|tool| tool.target) {
        Some(Target::ProjectDatabase) => project_database::login(args, context, world),
        Some(_) => scene.action.call().and_then(|call| Login::of(call, args)),
        None => None,
    };
    let EverydayDatabases { logins, files } = match own_login.clone() {
        Some(login) => EverydayDatabases { logins: vec![login], files: Vec::new() },
        None if tool.is_none_or(|tool| tool.target.is_none())
            && project_database::uses_everyday_settings(args, context) =>
        {
            let has_other = |all: &EverydayDatabases| {
                project_database::has_other_in_settings(&all.logins, &all.files, context, world)
            };
            scene.facts.everyday_databases(&scene.situation).filter(|all| !has_other(all)).unwrap_or_default()
        }
        None => EverydayDatabases::default(),
    };
    let whole = Extent { database: None, qualifiers: Vec::new(), is_narrow: false };
    let kept: Option<Vec<_>> = logins.iter().map(|login| kept_within(scene, login, &whole)).collect();
    // Where the database is only a guess, one that is absent says that the guess is wrong.
    let kept =
        kept.map(|kept| kept.concat()).filter(|kept| !kept.is_empty() || !files.is_empty() || own_login.is_some());
    let Some(kept) = kept else { return scene.report(finding) };

    let is_narrow = project_database::is_rollback(args);
    let files = Vec::from_iter(files.iter().map(Arg::from));
    let are_files_kept = judge_files(scene, &files, |_, _| Ok(Id::SqlKept.into()))?;
    let may_be_spared = are_files_kept && (is_narrow || files.is_empty());
    if may_be_spared && is_spared(scene, Finding::new(&finding.rule, finding.layer), &kept, is_narrow)? {
        finding = Finding::from(Id::SqlKept).naming(kept.iter().map(|database| database.name.clone()));
    }
    finding.loss.databases = kept.into_iter().map(|database| database.name).collect();
    scene.report(finding)
}

fn add(finding: &mut Finding, statement: &Statement) {
    finding.names.push(statement.text.clone());
    finding.inputs.push(statement.digest.clone());
}

/// Judges a session of sqlite3. To destroy data in a file is like removing the file, so it matters only if that is unsaved.
pub fn judge_sqlite(scene: &mut Scene, session: &Session) -> Result<()> {
    let destroying: Vec<&Statement> =
        session.statements.iter().filter(|statement| statement.kind == StatementKind::Destroy).collect();
    let Some(first_file) = session.files.first() else { return Ok(()) };
    if scene.context().remote && session.files.iter().all(|file| super::elsewhere::is_scratch(scene.context(), file)) {
        return Ok(());
    }

    let is_narrow = destroying.iter().all(|statement| statement.extent.as_ref().is_some_and(|extent| extent.is_narrow));
    let finding_for = |scene: &Scene, contents: &RemovedContents| {
        let workspace = scene.facts.workspace(scene.context().cwd.as_deref());
        let is_projects =
            contents.unsaved.files.iter().all(|file| workspace.as_ref().is_some_and(|top| file.path.starts_with(top)));
        let rule = match removal::lenient_rule(scene, &contents.unsaved)? {
            Some(rule) => rule,
            None if is_narrow && is_projects && is_spared(scene, Id::SqliteDestroy.into(), &[], true)? => Id::SqlKept,
            None => Id::SqliteDestroy,
        };
        let mut finding = Finding::from(rule).about(first_file.bytes());
        destroying.iter().for_each(|statement| add(&mut finding, statement));
        Ok(finding)
    };
    if !destroying.is_empty() && judge_files(scene, &session.files, finding_for)? {
        return Ok(());
    }
    let server = if scene.context().remote { Server::Elsewhere } else { Server::Local };
    session.statements.iter().try_for_each(|statement| judge_statement(scene, statement, &server))
}

/// Judges the loss of what the SQLite databases in `files` have. Tells whether those could be looked at.
fn judge_files(
    scene: &mut Scene,
    files: &[Arg],
    finding_for: impl FnOnce(&Scene, &RemovedContents) -> Result<Finding>,
) -> Result<bool> {
    let with_ending = |ending: &str| -> Vec<Arg> {
        files.iter().map(|file| Arg::new([file.bytes(), ending.as_bytes()].concat())).collect()
    };
    let journals = JOURNALS.map(with_ending).concat();
    let Some(targets) = scene.facts.destroyed(&scene.situation, Destroys::Operands, &[files, &journals].concat())?
    else {
        return Ok(false);
    };
    let context = scene.context();
    let companions = [journals, with_ending(INDEX_OF_JOURNAL)].concat();
    scene.way_back.surroundings.extend(companions.iter().filter_map(|path| context.path(path)));
    removal::judge_targets(scene, targets, finding_for).map(|()| true)
}
