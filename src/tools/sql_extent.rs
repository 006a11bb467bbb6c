//! Follows a session of SQL, to find out which databases each statement can change, and how much of them.

use std::ops::ControlFlow;

use sqlparser::ast::{self, visit_expressions, visit_statements};
use sqlparser::tokenizer::Token;

use super::sql::{HOLE_WORD, Statement, StatementKind, is_harmful_function, unquoted_word};
use crate::policy::rule::Language;
use crate::text::listed;

/// The first words of the statements that change rows, and nothing else.
const ABOUT_ROWS: &str = "INSERT UPDATE DELETE REPLACE WITH EXPLAIN";
/// After DROP or ALTER, these words are about the server as a whole.
const ABOUT_SERVER: &str = "ROLE USER GROUP OWNED SYSTEM TABLESPACE SERVER SUBSCRIPTION DATABASE INSTANCE";
/// The commands with which a client turns to another database.
const SWITCHES: &str = r"\c \connect \u \r USE CONNECT";

/// What one statement can change.
#[derive(Debug, Clone, PartialEq)]
pub struct Extent {
    /// The database, if it is not the one that the client has logged in to.
    pub database: Option<String>,
    /// The words before a dot, any of which MySQL may take for a database.
    pub qualifiers: Vec<String>,
    /// It picks its rows, or it is rolled back.
    pub is_narrow: bool,
}

/// The statements of one session that do more than read.
pub struct SqlSession {
    pub language: Language,
    pub statements: Vec<Statement>,
    database: Option<String>,
    /// It has turned to a database that we cannot name.
    is_lost: bool,
    /// How many statements came before the transaction that is open.
    began_at: Option<usize>,
}

impl SqlSession {
    pub fn new(language: Language) -> Self {
        Self { language, statements: Vec::new(), database: None, is_lost: false, began_at: None }
    }

    /// Adds one of the client's own commands.
    pub fn add_command(&mut self, command: Statement) {
        match Vec::from_iter(command.text.split(' '))[..] {
            [r"\c" | r"\connect" | r"\u", name] if name.chars().all(|sign| sign.is_alphanumeric() || sign == '_') => {
                (self.database, self.began_at) = (Some(name.into()), None)
            }
            [first, ..] if listed(SWITCHES, first) => self.is_lost = true,
            _ => {}
        }
        if command.kind > StatementKind::Read {
            self.statements.push(command);
        }
    }

    /// Adds `statement`, which has these `tokens`, and this `tree` if it parses.
    pub fn add(&mut self, mut statement: Statement, tokens: &[Token], tree: Option<&Vec<ast::Statement>>) {
        let tokens = Vec::from_iter(tokens.iter().filter(|token| !matches!(token, Token::Whitespace(_))));
        let words = Vec::from_iter(tokens.iter().filter_map(|token| unquoted_word(token)));
        let is_mysql = self.language == Language::Mysql;
        match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["USE", ..] if tokens.len() == 2 && self.name(tokens[1]).is_some() => self.database = self.name(tokens[1]),
            [first, ..] if listed(SWITCHES, first) => self.is_lost = true,
            ["BEGIN", ..] | ["START", "TRANSACTION", ..] => self.began_at = Some(self.statements.len()),
            ["ROLLBACK" | "ABORT"] | ["ROLLBACK" | "ABORT", "WORK" | "TRANSACTION"] => {
                let inside = self.statements.iter_mut().skip(self.began_at.take().unwrap_or(usize::MAX));
                inside.flat_map(|statement| &mut statement.extent).for_each(|extent| extent.is_narrow = true);
            }
            ["COMMIT" | "END" | "PREPARE", ..] => self.began_at = None,
            // MySQL commits at a change of the schema, and at much else.
            [first, ..] if is_mysql && !listed(ABOUT_ROWS, first) && first != "SELECT" => self.began_at = None,
            _ => {}
        }
        if statement.kind > StatementKind::Read {
            statement.extent = self.extent(&tokens, &words, tree);
            self.statements.push(statement);
        }
    }

    fn name(&self, token: &Token) -> Option<String> {
        match token {
            Token::Word(word) if word.value.contains(HOLE_WORD) => None,
            Token::Word(word) if word.quote_style.is_none() && self.language != Language::Mysql => {
                Some(word.value.to_lowercase())
            }
            Token::Word(word) => Some(word.value.clone()),
            _ => None,
        }
    }

    fn extent(&self, tokens: &[&Token], words: &[String], tree: Option<&Vec<ast::Statement>>) -> Option<Extent> {
        let is_mysql = self.language == Language::Mysql;
        if self.is_lost || words.iter().any(|word| is_harmful_function(word) || word == "PROGRAM") {
            return None;
        }
        let database = match Vec::from_iter(words.iter().map(String::as_str))[..] {
            ["DROP", what, ..] if what == "DATABASE" || (is_mysql && what == "SCHEMA") => {
                let place = if words.get(2).is_some_and(|word| word == "IF") { 4 } else { 2 };
                Some(self.name(tokens.get(place)?)?)
            }
            ["DROP" | "ALTER", what, ..] if listed(ABOUT_SERVER, what) => return None,
            ["CALL" | "EXECUTE" | "SOURCE", ..] if is_mysql => return None,
            [first, ..] if first.eq_ignore_ascii_case(HOLE_WORD) => return None,
            _ => self.database.clone(),
        };
        let before_dots = tokens.windows(2).filter(|pair| is_mysql && *pair[1] == Token::Period);
        let qualifiers = before_dots.map(|pair| self.name(pair[0])).collect::<Option<_>>()?;
        let is_narrow =
            words.first().is_some_and(|first| listed(ABOUT_ROWS, first)) && tree.is_some_and(picks_its_rows);
        Some(Extent { database, qualifiers, is_narrow })
    }
}

/// Whether each UPDATE and DELETE in `tree` has a WHERE that names a column, which `WHERE true` does not.
fn picks_its_rows(tree: &Vec<ast::Statement>) -> bool {
    let names_column = |condition: &ast::Expr| {
        let search = visit_expressions(condition, |expression| match expression {
            ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_) => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        });
        search.is_break()
    };
    let search = visit_statements(tree, |statement| {
        let picks = match statement {
            ast::Statement::Delete(delete) => delete.selection.as_ref().is_some_and(names_column),
            ast::Statement::Update(update) => update.selection.as_ref().is_some_and(names_column),
            other => !matches!(other, ast::Statement::Merge(_)),
        };
        if picks { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    search.is_continue()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tools::sql::statements;

    fn last_extent(language: Language, text: &str) -> Option<Extent> {
        statements(language, text).pop().unwrap().extent
    }

    #[test]
    fn a_statement_is_narrow_if_it_picks_its_rows_or_is_rolled_back() {
        use Language::{Mysql, Postgres};
        for (language, text, is_narrow) in [
            (Postgres, "update a set b = 1 where id = 2", true),
            (Postgres, "with old as (select 1) delete from a where id in (select * from old)", true),
            (Postgres, "insert into a values (1) on conflict (id) do update set b = 1", true),
            (Postgres, "begin; drop table a; rollback", true),
            (Mysql, "start transaction; delete from a; select 1; rollback", true),
            (Postgres, "update a set b = (select 1 from c where d = 2)", false),
            (Postgres, "delete from a where 1 = 1", false),
            (Postgres, "with gone as (delete from a) delete from b where id = 1", false),
            (Postgres, "begin; truncate a; commit; rollback", false),
            (Postgres, "begin; savepoint s; truncate a; rollback to s", false),
            (Postgres, "truncate a; begin; rollback", false),
            (Mysql, "begin; truncate a; rollback", false),
        ] {
            assert_eq!(last_extent(language, text).unwrap().is_narrow, is_narrow, "{text}");
        }
    }

    #[test]
    fn a_statement_goes_where_the_session_has_turned() {
        let database = |language, text| last_extent(language, text).map(|extent| extent.database);
        assert_eq!(database(Language::Postgres, "\\c other\ntruncate a"), Some(Some("other".into())));
        assert_eq!(database(Language::Postgres, "drop database if exists Other"), Some(Some("other".into())));
        assert_eq!(database(Language::Mysql, "use `Other`; truncate a"), Some(Some("Other".into())));
        for text in ["\\c shop dev db.example.com\ntruncate a", "drop role dev", "select pg_terminate_backend(1)", "\0"]
        {
            assert_eq!(database(Language::Postgres, text), None, "{text}");
        }
    }
}
