//! Reads the commands that a `[[client]]` describes: it finds their statements, and has the language's module read them.

use super::login::Login;
use super::sql::{self, Server, Statement};
use super::sql_extent::SqlSession;
use super::{Effect, Reading, ToolWorld, console, curl, declared, github, mongo, pattern, project_database, sqlite};
use crate::call::flags::Args;
use crate::call::{Arg, Call, Input, Unreadable};
use crate::failure::Result;
use crate::policy::rule::{Client, Language, Operands, Target, Tool};
use crate::text::{decode, listed};

/// One call of a client.
pub struct Use<'a> {
    pub client: &'a Client,
    pub tool: &'a Tool,
    pub call: &'a Call,
    pub args: &'a Args,
    /// These are the operands after the client's command.
    pub operands: &'a [Arg],
    pub world: &'a dyn ToolWorld,
}

/// Returns the client that the `language` of `tool` stands for.
pub fn implied_by(tool: &Tool) -> Option<Client> {
    let language = tool.language?;
    let client = Client { command: tool.name.clone(), language, ..Client::default() };
    if language == Language::Lines {
        return Some(Client { operands: Operands::OtherCommand, ..client });
    }
    Some(Client { text: "--command".into(), files: "--file".into(), ignores_stdin: "--list".into(), ..client })
}

impl Use<'_> {
    /// Returns what the call sends.
    pub fn read(&self) -> Result<Reading> {
        let Self { client, call, args, world, .. } = *self;
        let mut reading = Reading::default();
        // A word after an unknown option may be its value, and then no command.
        let has_command = self.operands.len() > args.doubtful.len();
        if client.operands == Operands::OtherCommand && has_command {
            return Ok(reading);
        }
        if client.unless.split_ascii_whitespace().any(|condition| pattern::surely_meets(args, condition)) {
            return Ok(reading);
        }
        let effects = &mut reading.effects;
        match client.language {
            Language::GithubApi => effects.extend(github::write(args, &call.context, world)),
            Language::Wget => *effects = curl::like::wget(call, args, world)?,
            Language::Httpie => *effects = curl::like::httpie(call, args, world)?,
            Language::Lines => {
                for line in self.texts(effects).iter().flat_map(|text| text.lines()) {
                    let operands = line.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into()).collect();
                    reading.commands.push(Args { operands, doubtful: Vec::new(), ..args.clone() });
                }
            }
            Language::Sqlite if client.operands == Operands::FileAndStatements => {
                // What cannot be read may destroy, which matters only if the file does.
                let mut unread = Vec::new();
                let mut texts = self.texts(&mut unread);
                for effect in unread {
                    match effect {
                        Effect::Unknown(_) => texts.push("\0".into()),
                        other => effects.push(other),
                    }
                }
                effects.extend(sqlite::effects(&self.database_files(), &texts, &call.context, world));
            }
            Language::Console => {
                self.send(effects, |texts| texts.iter().flat_map(|text| console::statements(text)).collect())
            }
            Language::Mongo => {
                self.send(effects, |texts| texts.iter().flat_map(|text| mongo::statements(text)).collect())
            }
            language => self.send(effects, |texts| {
                let mut session = SqlSession::new(language);
                texts.iter().for_each(|text| sql::read(&mut session, text));
                session.statements
            }),
        }
        Ok(reading)
    }

    /// Adds an effect for each statement that `find` finds in the call's texts.
    fn send(&self, effects: &mut Vec<Effect>, find: impl Fn(&[String]) -> Vec<Statement>) {
        let statements = find(&self.texts(effects));
        if statements.is_empty() {
            return;
        }
        let login = match self.tool.target {
            Some(Target::ProjectDatabase) => project_database::login(self.args, &self.call.context, self.world),
            _ => Login::of(self.call, self.args),
        };
        let server = match login {
            Some(login) => Server::At(login.into()),
            None if self.is_local() => Server::Local,
            None => Server::Elsewhere,
        };
        effects.extend(statements.into_iter().map(|statement| Effect::Sql(statement, server.clone())));
    }

    fn is_local(&self) -> bool {
        if !self.client.remote_with.is_empty() {
            return !self.call.context.remote && self.args.spelled(&self.client.remote_with).next().is_none();
        }
        // Mongo's shell takes `host/database` too.
        let names_host = |operand: &Arg| {
            !is_script(operand) && listed("*.*/* *.*:*", operand.bytes()) && !listed("*://* 127.*", operand.bytes())
        };
        if self.client.operands == Operands::ConnectionAndScripts && self.operands.iter().any(names_host) {
            return false;
        }
        let target = self.tool.target.or(self.tool.language.map(|_| Target::Host));
        target.is_some_and(|target| declared::is_local(target, self.args, &self.call.context))
    }

    /// Returns the operands that may be the database file. Some options take two values, so it need not be the first.
    fn database_files(&self) -> Vec<Arg> {
        let is_one_word = |operand: &&Arg| !operand.text().contains(char::is_whitespace) && operand.known().is_some();
        let has_doubt = !self.args.doubtful.is_empty() || self.args.has_any("-lookaside -pagecache");
        let mut words = Vec::from_iter(self.operands.first());
        if has_doubt {
            words.extend(self.operands.iter().skip(1).filter(is_one_word));
        }
        words.into_iter().cloned().collect()
    }

    /// Returns the text of each input. For one that cannot be read, it adds to `effects`.
    fn texts(&self, effects: &mut Vec<Effect>) -> Vec<String> {
        let mut texts = Vec::new();
        for input in self.inputs() {
            match self.world.read(&input, &self.call.context) {
                Ok(text) => texts.push(decode(&text).to_string()),
                // A session on a terminal: a person types, and we see none of it.
                Err(Unreadable::Terminal | Unreadable::Missing) if input == Input::Ours => effects.push(Effect::Change),
                Err(cause) => effects.push(super::unread(&input, cause)),
            }
        }
        texts
    }

    fn inputs(&self) -> Vec<Input> {
        let Self { client, args, operands, .. } = *self;
        let context = &self.call.context;
        let text = |text: &Arg| Input::Text(text.clone());
        let file = |path: &Arg| super::input(path, context);

        let mut main: Vec<Input> = args.values_of(&client.text).map(text).collect();
        main.extend(args.values_of(&client.files).map(file));
        match client.operands {
            Operands::ConnectionAndScripts => {
                main.extend(operands.iter().filter(|operand| is_script(operand)).map(file))
            }
            Operands::Statement if operands.first().is_some_and(|operand| operand.is("-")) => {}
            Operands::Statement => main.extend(self.statement_in_operands()),
            Operands::FileAndStatements => main.extend(operands.iter().skip(1).map(text)),
            Operands::Connection | Operands::OtherCommand => {}
        }
        if main.is_empty() && !args.surely_has(&client.ignores_stdin) {
            main.push(context.stdin.clone());
        }
        let first = args.values_of(&client.first_files).map(file).chain(args.values_of(&client.first_text).map(text));
        first.chain(main).collect()
    }

    /// A word after an unknown option may be its value, so a statement may also start behind it.
    fn statement_in_operands(&self) -> Option<Input> {
        let start = self.args.operands.len() - self.operands.len();
        let mut words = Vec::new();
        for (index, word) in self.operands.iter().enumerate() {
            words.push(word.clone());
            if self.args.doubtful.binary_search(&(start + index)).is_ok() {
                words.push(";".into());
            }
        }
        if words.is_empty() { None } else { Some(Input::Text(Arg::joined(&words))) }
    }
}

fn is_script(operand: &Arg) -> bool {
    listed("*.js *.mongodb", operand.bytes())
}
