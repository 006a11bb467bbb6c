//! Finds out what SQL does.
//!
//! The text is split into statements. Each gets its [`StatementKind`] from its keywords, and then from its syntax tree, which
//! can only make the kind worse.

use std::ops::ControlFlow;
use std::rc::Rc;

use sqlparser::ast::{self, visit_expressions, visit_statements};
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::login::Login;
use super::sql_extent::{Extent, SqlSession};
use crate::policy::names;
use crate::policy::rule::Language;
use crate::text::{listed, shorten};

/// The first words of statements that only read.
const READS: &str = "SELECT WITH VALUES TABLE SHOW EXPLAIN DESCRIBE DESC USE SET RESET BEGIN START COMMIT END ROLLBACK \
    SAVEPOINT RELEASE DECLARE FETCH CLOSE LISTEN HELP STATUS PRAGMA (";
/// The first words of statements that delete or overwrite data.
const DESTROYS: &str = "DROP TRUNCATE DELETE UPDATE MERGE REPLACE";
/// The first words of the other common statements.
const WRITES: &str = "INSERT UPSERT CREATE ALTER RENAME GRANT REVOKE COPY DO CALL EXECUTE VACUUM REFRESH MATCH";
/// psql's own commands that run SQL or a program which we do not see.
const OPAQUE_COMMANDS: &str = r"\i \ir \include* \gexec \! \.";

/// A longer statement is judged by its words. Its tree could be deep enough to overflow the stack.
const MOST_TOKENS: usize = 4000;

/// The most characters of a statement that are shown.
const MOST_SHOWN: usize = 200;
/// The word that stands in for a hole, since the tokenizer needs one.
pub(super) const HOLE_WORD: &str = "unknown_text";

/// What a statement does, from the most harmless to the worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum StatementKind {
    Read,
    Write,
    /// It deletes or overwrites data, or runs something that we cannot see.
    Destroy,
}

/// Where a database server is.
#[derive(Debug, Clone)]
pub enum Server {
    /// It is on this machine.
    Local,
    Elsewhere,
    /// It is a PostgreSQL or MySQL at an address of this machine, or of one of its containers.
    At(Rc<Login>),
}

/// One SQL statement, or one of the client's own commands.
#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    /// The text is on one line, and cut to a length that can be shown.
    pub text: String,
    /// This hash of the whole text tells apart statements that are shown alike.
    pub digest: String,
    /// What it can change, if that is known to be nothing but databases of its server.
    pub extent: Option<Extent>,
}

impl Statement {
    /// Makes the statement `text`, which does what `kind` says.
    pub(super) fn new(kind: StatementKind, text: &str) -> Self {
        let words: Vec<&str> = text.split_whitespace().take(MOST_SHOWN).collect();
        let line = words.join(" ").replace(HOLE_WORD, "…").replace('\0', "…");
        Self { kind, text: shorten(&line, MOST_SHOWN), digest: crate::text::short_hash(text), extent: None }
    }
}

fn dialect(language: Language) -> &'static dyn Dialect {
    match language {
        Language::Mysql => &MySqlDialect {},
        Language::Sqlite => &SQLiteDialect {},
        _ => &PostgreSqlDialect {},
    }
}

/// Whether `text` starts as a statement does, after any comments.
pub(super) fn starts_as_sql(text: &str) -> bool {
    // The tokens before a mistake are enough.
    let mut tokens = Vec::new();
    let _ = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize_with_location_into_buf(&mut tokens);
    let first = tokens.iter().find(|token| !matches!(token.token, Token::Whitespace(_) | Token::SemiColon));
    let word = first.and_then(|token| unquoted_word(&token.token));
    word.is_some_and(|word| [READS, WRITES, DESTROYS].iter().any(|starts| listed(starts, &word)))
}

/// Whether the first statement of `text` is valid in a common dialect. One that is too long to parse counts as such.
pub(super) fn parses(text: &str) -> bool {
    let dialects: [&dyn Dialect; 3] = [&PostgreSqlDialect {}, &MySqlDialect {}, &SQLiteDialect {}];
    dialects.into_iter().any(|dialect| {
        let Ok(tokens) = Tokenizer::new(dialect, text).tokenize() else { return false };
        let first = Vec::from_iter(tokens.into_iter().take_while(|token| *token != Token::SemiColon));
        first.len() > MOST_TOKENS || Parser::new(dialect).with_tokens(first).parse_statements().is_ok()
    })
}

/// Returns the statements of `text` that do more than read.
pub(super) fn statements(language: Language, text: &str) -> Vec<Statement> {
    let mut session = SqlSession::new(language);
    read(&mut session, text);
    session.statements
}

/// Adds those statements to `session`, which may have been sent other texts before.
pub(super) fn read(session: &mut SqlSession, text: &str) {
    // MySQL runs what stands in `/*! … */`.
    let prepared = text.replace('\0', HOLE_WORD).replace("/*!", "; ");
    let Ok(tokens) = Tokenizer::new(dialect(session.language), &prepared).tokenize() else {
        return session.statements.push(Statement::new(StatementKind::Destroy, text));
    };
    let mut pending = Vec::new();
    let mut tokens = tokens.into_iter();
    while let Some(token) = tokens.next() {
        match token {
            Token::SemiColon => add_statement(session, std::mem::take(&mut pending)),
            // One of the client's own commands also ends the statement before it.
            Token::Backslash => {
                session.add_command(client_command(&mut tokens));
                add_statement(session, std::mem::take(&mut pending));
            }
            token => pending.push(token),
        }
    }
    add_statement(session, pending);
}

/// Reads the client's own command from the tokens after its backslash, up to a semicolon or the end of the line.
fn client_command(tokens: &mut impl Iterator<Item = Token>) -> Statement {
    let mut text = String::from("\\");
    text.extend(tokens.map(|token| token.to_string()).take_while(|piece| !piece.contains(['\n', ';'])));
    let lowercase = text.to_lowercase();
    let name = lowercase.split_whitespace().next().unwrap_or_default();
    let kind = if listed(OPAQUE_COMMANDS, name) {
        StatementKind::Destroy
    } else if name.starts_with("\\copy") && !lowercase.contains(" to ") {
        StatementKind::Write
    } else {
        StatementKind::Read
    };
    Statement::new(kind, &text)
}

fn add_statement(session: &mut SqlSession, tokens: Vec<Token>) {
    let text: String = tokens.iter().map(Token::to_string).collect();
    let parse = || Parser::new(dialect(session.language)).with_tokens(tokens.clone()).parse_statements().ok();
    let tree = if tokens.len() <= MOST_TOKENS { parse() } else { None };
    session.add(Statement::new(classify(&tokens, tree.as_ref()), &text), &tokens, tree.as_ref());
}

fn classify(tokens: &[Token], tree: Option<&Vec<ast::Statement>>) -> StatementKind {
    let words: Vec<String> = tokens.iter().filter_map(unquoted_word).collect();
    let Some(first) = words.first() else { return StatementKind::Read };
    let has = |table: &str| words.iter().any(|word| listed(table, word));
    let starts_with = |start: &str| words.iter().take(start.split(' ').count()).eq(start.split(' '));
    let by_first_word = match first.as_str() {
        "EXPLAIN" if !has("ANALYZE ANALYSE") => return StatementKind::Read,
        "DO" | "CALL" | "EXECUTE" | "SOURCE" => StatementKind::Destroy,
        // Neo4j's Cypher starts so.
        "MATCH" if has("DELETE REMOVE SET") => StatementKind::Destroy,
        "MATCH" if !has("CREATE MERGE") => StatementKind::Read,
        "ALTER" if has("DROP TRUNCATE") => StatementKind::Destroy,
        "INSERT" if starts_with("INSERT OR REPLACE") || has("UPDATE") => StatementKind::Destroy,
        "CREATE" if starts_with("CREATE OR REPLACE TABLE") => StatementKind::Destroy,
        "COPY" if has("TO") && !has("DELETE UPDATE PROGRAM") => return StatementKind::Read,
        first if first.eq_ignore_ascii_case(HOLE_WORD) || listed(DESTROYS, first) => StatementKind::Destroy,
        first if listed(READS, first) && !has("INTO") => StatementKind::Read,
        _ => StatementKind::Write,
    };
    // A query can contain statements and call functions, and only its tree tells which.
    if let Some(tree) = tree {
        return if contains_destroying_statement(tree) || calls_harmful_function(tree) {
            StatementKind::Destroy
        } else {
            by_first_word
        };
    }
    let may_contain_statement = matches!(first.as_str(), "WITH" | "EXPLAIN" | "(") && has("DELETE UPDATE MERGE");
    let may_call_function = words.iter().any(|word| is_harmful_function(word));
    if may_contain_statement || may_call_function { StatementKind::Destroy } else { by_first_word }
}

/// Returns a keyword or an unquoted name in upper case. An opening parenthesis counts, since it can start a query.
pub(super) fn unquoted_word(token: &Token) -> Option<String> {
    match token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_uppercase()),
        Token::LParen => Some("(".into()),
        _ => None,
    }
}

fn contains_destroying_statement(tree: &Vec<ast::Statement>) -> bool {
    let search = visit_statements(tree, |statement| match statement {
        ast::Statement::Delete(..) | ast::Statement::Update { .. } | ast::Statement::Merge { .. } => {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    search.is_break()
}

fn calls_harmful_function(tree: &Vec<ast::Statement>) -> bool {
    let search = visit_expressions(tree, |expression| {
        if let ast::Expr::Function(function) = expression
            && function.name.0.iter().any(|part| is_harmful_function(&part.to_string()))
        {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    });
    search.is_break()
}

pub(super) fn is_harmful_function(name: &str) -> bool {
    listed(names::HARMFUL_SQL_FUNCTIONS, name.to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statements_are_judged_by_what_they_do() {
        for (want, text) in [
            (None, "select * from log where note = 'drop table; delete' -- drop"),
            (None, "\\dt\n\\d+ orders\nexplain delete from a; select 1 for update"),
            (None, "with a as (select 1) select \"delete\" from a; copy a to stdout"),
            (
                Some(StatementKind::Write),
                "insert into a values ('drop'); create table b (c int references a on delete cascade)",
            ),
            (Some(StatementKind::Write), "select 1 into b"),
            (Some(StatementKind::Destroy), "with gone as (delete from a returning *) select * from gone"),
            (Some(StatementKind::Destroy), "explain analyze delete from a"),
            (Some(StatementKind::Destroy), "\\c shop\n/* x */ DrOp table a"),
            (Some(StatementKind::Destroy), "alter table a drop column b"),
            (Some(StatementKind::Destroy), "do $$ begin delete from a; end $$"),
            (Some(StatementKind::Destroy), "select pg_terminate_backend(7)"),
            (Some(StatementKind::Destroy), "select 'drop table a' \\gexec"),
        ] {
            assert_eq!(
                statements(Language::Postgres, text).iter().map(|statement| statement.kind).max(),
                want,
                "{text}"
            );
        }
    }
}
