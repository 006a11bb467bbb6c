//! Reads what the sqlite3 shell is given: SQL, and the shell's own commands, each on a line that starts with a dot.

use super::sql::{self, Statement, StatementKind};
use super::sql_extent::SqlSession;
use super::writers::Way;
use super::{Effect, ToolWorld, pattern};
use crate::call::{Arg, Context, Input};
use crate::policy::rule::Language;
use crate::text::decode;

/// The commands that do more than show something, each with its shortest spelling.
const COMMANDS: &str =
    ".ba[ckup] .sav[e] .onc[e] .ou[tput] .rea[d] .res[tore] .op[en] .imp[ort] .sy[stem]|.sh[ell] .cd";
/// One call may `.read` this many files.
const MOST_READS: usize = 64;

/// The statements of one call that do more than read.
#[derive(Debug, Default)]
pub struct Session {
    /// These are the databases that it opens or attaches.
    pub files: Vec<Arg>,
    pub statements: Vec<Statement>,
}

struct SqliteReader<'a> {
    session: Session,
    /// These are the effects on anything but the databases.
    effects: Vec<Effect>,
    context: &'a Context,
    world: &'a dyn ToolWorld,
    reads: usize,
    sql: SqlSession,
}

/// Returns the effects of running `texts` on the database in one of `files`.
pub fn effects(files: &[Arg], texts: &[String], context: &Context, world: &dyn ToolWorld) -> Vec<Effect> {
    let mut reader = SqliteReader {
        session: Session::default(),
        effects: Vec::new(),
        context,
        world,
        reads: 0,
        sql: SqlSession::new(Language::Sqlite),
    };
    for file in files {
        reader.open(&file.text());
    }
    for text in texts {
        reader.read(text);
    }
    for statement in std::mem::take(&mut reader.sql.statements) {
        if statement.text.to_uppercase().starts_with("ATTACH") {
            let name = statement.text.split(['\'', '"']).nth(1).filter(|name| !name.contains('…'));
            reader.open(name.unwrap_or("\0"));
        } else {
            reader.session.statements.push(statement);
        }
    }
    if !reader.session.statements.is_empty() {
        reader.effects.push(Effect::Sqlite(reader.session));
    }
    reader.effects
}

impl SqliteReader<'_> {
    /// Notes the database `name`, which may be a `file:` URI.
    fn open(&mut self, name: &str) {
        let (path, query) = match name.strip_prefix("file:") {
            Some(uri) => uri.trim_start_matches("//localhost").split_once('?').unwrap_or((uri, "")),
            None => (name, ""),
        };
        let cannot_change_file = query.split('&').any(|setting| matches!(setting, "mode=ro" | "mode=memory"));
        if cannot_change_file || matches!(path, "" | ":memory:") {
            return;
        }
        let is_encoded = name.starts_with("file:") && path.contains('%');
        self.session.files.push(if is_encoded { Arg::unknown() } else { path.into() });
    }

    fn read(&mut self, text: &str) {
        let mut sql = String::new();
        for line in text.lines() {
            // Inside a statement, a dot is part of that.
            let is_between_statements = sql.trim_end().is_empty() || sql.trim_end().ends_with(';');
            if is_between_statements && line.trim_start().starts_with('.') {
                sql::read(&mut self.sql, &std::mem::take(&mut sql));
                self.add_command(line.trim());
            } else if !is_between_statements || !line.trim_start().starts_with("--") && !line.starts_with('#') {
                sql.extend([line, "\n"]);
            }
        }
        sql::read(&mut self.sql, &sql);
    }

    fn add_command(&mut self, line: &str) {
        let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let words = shell_words::split(rest).unwrap_or_else(|_| vec!["\0".into()]);
        let file = words.iter().rfind(|word| !word.starts_with('-')).map_or("", String::as_str);
        let Some(command) = pattern::subcommand(COMMANDS, first.as_bytes()) else { return };
        match command.as_str() {
            ".shell" => self.effects.push(super::script(&words.join(" ").into(), self.context.clone())),
            ".once" | ".output" | ".read" if file.starts_with('|') => {
                let context = Context { stdin: Input::Unknown, ..self.context.clone() };
                self.effects.push(super::script(&words.join(" ").trim_start_matches('|').into(), context));
                if command == ".read" {
                    self.effects.push(Effect::Unknown(line.into()));
                }
            }
            ".once" | ".output" if matches!(file, "" | "stdout" | "stderr" | "off") => {}
            ".once" | ".output" | ".backup" | ".save" => self.effects.push(Way::Replace.to([file.into()])),
            ".read" => self.read_file(file),
            ".open" if words.iter().any(|word| word.ends_with("-new")) => {
                self.effects.push(Way::Replace.to([file.into()]))
            }
            ".open" => self.open(file),
            ".cd" => self.open("\0"),
            ".import" => self.sql.statements.push(Statement::new(StatementKind::Write, line)),
            _ => self.sql.statements.push(Statement::new(StatementKind::Destroy, line)),
        }
    }

    fn read_file(&mut self, path: &str) {
        self.reads += 1;
        if self.reads > MOST_READS {
            return self.effects.push(Effect::Unknown(path.into()));
        }
        let input = super::input(&path.into(), self.context);
        match self.world.read(&input, self.context) {
            Ok(text) => self.read(&decode(&text)),
            Err(cause) => self.effects.push(super::unread(&input, cause)),
        }
    }
}
