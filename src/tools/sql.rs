//! What the SQL given to psql or mysql does.

use std::ops::ControlFlow;

use sqlparser::ast::{self, visit_expressions, visit_statements};
use sqlparser::dialect::{Dialect, MySqlDialect, PostgreSqlDialect};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use super::{Effect, World};
use crate::call::flags::Args;
use crate::call::{Context, Input, Unread};
use crate::policy::names;
use crate::policy::rule::Language;
use crate::text::{listed, shorten};

const READS: &str = "SELECT WITH VALUES TABLE SHOW EXPLAIN DESCRIBE DESC USE SET RESET BEGIN START COMMIT END ROLLBACK \
    SAVEPOINT RELEASE DECLARE FETCH CLOSE LISTEN HELP STATUS (";
const DESTROYS: &str = "DROP TRUNCATE DELETE UPDATE MERGE REPLACE";
/// psql's own commands that run SQL or a program which we do not see.
const OPAQUE_COMMANDS: &str = r"\i \ir \include* \gexec \! \.";

/// A longer statement is judged by its words. Its tree could be deep enough to overflow the stack.
const MOST_TOKENS: usize = 4000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Read,
    Write,
    Destroy,
}

#[derive(Debug)]
pub struct Statement {
    pub kind: Kind,
    /// Cut to a length that can be shown.
    pub text: String,
    pub digest: String,
}

impl Statement {
    fn new(kind: Kind, text: &str) -> Self {
        let line = text
            .split_whitespace()
            .take(200)
            .collect::<Vec<_>>()
            .join(" ")
            .replace("unknown_text", "…")
            .replace('\0', "…");
        Self { kind, text: shorten(&line, 200), digest: crate::text::short_hash(text) }
    }
}

pub fn effects(language: Language, args: &Args, context: &Context, world: &dyn World) -> Vec<Effect> {
    let commands = args.values("--command").map(|text| Input::Text(text.clone()));
    let mut inputs: Vec<Input> =
        commands.chain(args.values("--file").map(|path| super::input(path, context))).collect();
    if inputs.is_empty() && !args.has("--list") {
        inputs.push(context.stdin.clone());
    }
    let is_local = super::declared::host_is_local(args, context);
    let mut effects = Vec::new();
    for input in inputs {
        match (world.read(&input, context), input) {
            (Ok(text), _) => effects.extend(
                statements(language, &crate::text::decode(&text))
                    .into_iter()
                    .map(|statement| Effect::Sql(statement, is_local)),
            ),
            // A session on a terminal: a person types, and we see none of it.
            (Err(Unread::Unknown | Unread::Missing), Input::Ours) => effects.push(Effect::Change),
            (Err(cause), input) => effects.push(super::unread(&input, cause)),
        }
    }
    effects
}

/// The statements that do more than read.
fn statements(language: Language, text: &str) -> Vec<Statement> {
    let dialect: &dyn Dialect = if language == Language::Mysql { &MySqlDialect {} } else { &PostgreSqlDialect {} };
    let whole = |kind| vec![Statement::new(kind, text)];
    // MySQL runs what stands in `/*! … */`.
    let opened = text.replace('\0', "unknown_text").replace("/*!", "; ");
    let Ok(tokens) = Tokenizer::new(dialect, &opened).tokenize() else { return whole(Kind::Destroy) };
    let mut found = Vec::new();
    let mut pending = Vec::new();
    let mut tokens = tokens.into_iter().chain([Token::SemiColon, Token::SemiColon]);
    while let Some(token) = tokens.next() {
        let own = match token {
            Token::SemiColon => String::new(),
            // The client's own commands end the statement, and run to the end of their line.
            Token::Backslash => {
                let line =
                    tokens.by_ref().map(|token| token.to_string()).take_while(|text| !text.contains(['\n', ';']));
                std::iter::once("\\".into()).chain(line).collect()
            }
            token => {
                pending.push(token);
                continue;
            }
        };
        let words = own.to_lowercase();
        if words.split_whitespace().next().is_some_and(|command| listed(OPAQUE_COMMANDS, command)) {
            found.push(Statement::new(Kind::Destroy, &own));
        } else if words.starts_with("\\copy") && !words.contains(" to ") {
            found.push(Statement::new(Kind::Write, &own));
        }
        let text: String = pending.iter().map(Token::to_string).collect();
        found.push(Statement::new(classify(dialect, std::mem::take(&mut pending)), &text));
    }
    found.retain(|statement| statement.kind > Kind::Read);
    found
}

fn classify(dialect: &dyn Dialect, tokens: Vec<Token>) -> Kind {
    let bare = |token: &Token| match token {
        Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_uppercase()),
        Token::LParen => Some("(".into()),
        _ => None,
    };
    let words: Vec<String> = tokens.iter().filter_map(bare).collect();
    let Some(first) = words.first() else { return Kind::Read };
    let has = |table: &str| words.iter().any(|word| listed(table, word));
    let by_first_word = match &**first {
        "EXPLAIN" if !has("ANALYZE ANALYSE") => return Kind::Read,
        "DO" | "CALL" | "EXECUTE" | "SOURCE" | "UNKNOWN_TEXT" => Kind::Destroy,
        "ALTER" if has("DROP TRUNCATE") => Kind::Destroy,
        "COPY" if has("TO") && !has("DELETE UPDATE PROGRAM") => return Kind::Read,
        first if listed(DESTROYS, first) => Kind::Destroy,
        first if listed(READS, first) && !has("INTO") => Kind::Read,
        _ => Kind::Write,
    };
    // A query can hold statements and call functions, and only its tree tells which.
    if tokens.len() <= MOST_TOKENS
        && let Ok(tree) = Parser::new(dialect).with_tokens(tokens).parse_statements()
    {
        return by_first_word.max(nested(&tree));
    }
    let holds_statement = matches!(&**first, "WITH" | "EXPLAIN" | "(") && has("DELETE UPDATE MERGE");
    let names_function = words.iter().any(|word| listed(names::HARMFUL_SQL_FUNCTIONS, word.to_lowercase()));
    if holds_statement || names_function { Kind::Destroy } else { by_first_word }
}

fn nested(tree: &Vec<ast::Statement>) -> Kind {
    let mut kind = Kind::Read;
    let _ = visit_statements(tree, |statement| {
        if matches!(
            statement,
            ast::Statement::Delete(..) | ast::Statement::Update { .. } | ast::Statement::Merge { .. }
        ) {
            kind = Kind::Destroy;
        }
        ControlFlow::<()>::Continue(())
    });
    let harmful = visit_expressions(tree, |expression| match expression {
        ast::Expr::Function(function)
            if function
                .name
                .0
                .iter()
                .any(|part| listed(names::HARMFUL_SQL_FUNCTIONS, part.to_string().to_lowercase())) =>
        {
            ControlFlow::Break(())
        }
        _ => ControlFlow::Continue(()),
    });
    if harmful.is_break() { Kind::Destroy } else { kind }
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
            (Some(Kind::Write), "insert into a values ('drop'); create table b (c int references a on delete cascade)"),
            (Some(Kind::Write), "select 1 into b"),
            (Some(Kind::Destroy), "with gone as (delete from a returning *) select * from gone"),
            (Some(Kind::Destroy), "explain analyze delete from a"),
            (Some(Kind::Destroy), "\\c shop\n/* x */ DrOp table a"),
            (Some(Kind::Destroy), "alter table a drop column b"),
            (Some(Kind::Destroy), "do $$ begin delete from a; end $$"),
            (Some(Kind::Destroy), "select pg_terminate_backend(7)"),
            (Some(Kind::Destroy), "select 'drop table a' \\gexec"),
        ] {
            assert_eq!(
                statements(Language::Postgres, text).iter().map(|statement| statement.kind).max(),
                want,
                "{text}"
            );
        }
    }
}
