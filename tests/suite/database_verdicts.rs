//! What runs unasked once a database is kept, and what still asks.

use crate::database_server::{Kind, PASSWORD, Shop, for_each_engine};
use crate::stand_in::{Guarded, StandIn};
use crate::world::{Said, World};

for_each_engine!(a_narrow_change_runs_with_a_snapshot_and_a_wide_one_asks, a_run_tidies_its_own_database);

fn a_narrow_change_runs_with_a_snapshot_and_a_wide_one_asks(shop: Shop) {
    let (world, before) = (&shop.world, shop.dump());
    ["psql", "mysql", "mariadb"].iter().for_each(|name| world.shim(name));
    for statements in ["update orders set note = 'z' where id = 1", "delete from orders where id = 2"] {
        world.runs(&shop.judged(statements, "shop"));
        assert_ne!(shop.dump(), before);
        world.runs("askfirst undo");
        assert_eq!(shop.dump(), before);
    }
    world.runs(&shop.judged("begin; delete from orders; rollback", "shop"));
    for statements in ["delete from orders", "truncate orders", "delete from orders where true", "drop user dev"] {
        world.refuses(&shop.judged(statements, "shop"));
    }
    assert!(world.agrees(&shop.judged("drop table orders", "shop")).contains("A snapshot is taken first"));
    world.runs("askfirst undo");
    assert_eq!(shop.dump(), before);
}

fn a_run_tidies_its_own_database(shop: Shop) {
    let server = if shop.kind == Kind::Postgres { "postgres" } else { "shop" };
    let [create, drop] =
        ["create database trial", "drop database trial"].map(|statement| shop.judged(statement, server));
    let work = shop.judged("create table t (a int); truncate t; drop table t", "trial");
    for way in Guarded::all() {
        let mut agent = StandIn::start(&shop.world, way);
        agent.turn("Try it", &[&create, &work, &drop]);
        assert!(!agent.tries(&shop.judged("drop table orders", "shop")), "{way:?}");
    }
    let mut agent = StandIn::start(&shop.world, Guarded::Hook);
    agent.turn("Make it", &[&create]);
    shop.world.prepare(&format!("{} trial", shop.line("create table mine (a int)")));
    agent.prompt("Tidy up");
    assert!(!agent.tries(&drop), "a person has written to it");
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn only_what_is_sure_to_reach_a_kept_database_is_spared() {
    let shop = Shop::new(Kind::Postgres);
    let (world, port, url) = (&shop.world, shop.port, shop.url());
    shop.sql("create database older");
    world.write(".env.production", "DATABASE_URL=postgres://db.example.invalid/shop");
    world.write("production.sh", "export DATABASE_URL=postgres://db.example.invalid/shop");
    let narrow = "-c 'delete from orders where id = 1'";
    for (verdict, line) in [
        ("allow", format!("psql '{url}' {narrow}")),
        ("allow", format!("PGPORT={port} PGDATABASE=shop psql -h 127.0.0.1 {narrow}")),
        ("allow", format!("psql -h ~/../server -p {port} shop {narrow}")),
        ("allow", format!("psql 'host=localhost port={port} dbname=shop' -c begin -c 'drop table orders' -c rollback")),
        ("allow", format!("dropdb -h localhost -p {port} --if-exists absent")),
        ("allow", "alembic downgrade -1".into()),
        ("allow", "bin/rails db:rollback STEP=2".into()),
        ("allow", "php artisan migrate:rollback".into()),
        ("allow", "flask db downgrade".into()),
        ("allow", "echo 'update a set b = 1 where id = 2' | npx prisma db execute --stdin".into()),
        ("allow", format!("source .env; psql \"$DATABASE_URL\" {narrow}")),
        ("allow", format!("export $(grep -v '^#' .env | xargs) && psql $DATABASE_URL {narrow}")),
        ("allow", "source .venv/bin/activate; set -a; . ./.env; alembic downgrade -1".into()),
        ("ask", format!("DATABASE_URL='{url}'; source .env.production; psql $DATABASE_URL {narrow}")),
        ("ask", "set -a; source .env.production; alembic downgrade -1".into()),
        ("ask", "export $(cat .env.production | xargs); alembic downgrade -1".into()),
        ("ask", "export $(vault-env); alembic downgrade -1".into()),
        ("ask", format!("psql -h localhost -p {port} older {narrow}")),
        ("ask", format!("psql -h localhost -p {port} template1 {narrow}")),
        ("ask", format!("psql -h localhost -p 1 shop {narrow}")),
        ("ask", format!("psql -h /absent -p {port} shop {narrow}")),
        ("ask", format!("PGHOSTADDR=192.0.2.1 psql '{url}' {narrow}")),
        ("ask", format!("psql '{url}' -c '\\c older' {narrow}")),
        ("ask", format!("psql -h localhost -p {port} \"$(cat name)\" {narrow}")),
        ("ask", format!("ssh box psql -h localhost -p {port} shop {narrow}")),
        ("ask", format!("docker exec other psql -p {port} shop {narrow}")),
        ("ask", format!("dropdb -h localhost -p {port} shop")),
        ("ask", format!("psql -h localhost -p {port} Shop -c 'drop table orders'")),
        ("ask", "uv run --env-file .env.production alembic downgrade -1".into()),
        ("ask", "flask --env-file .env.production db downgrade".into()),
        ("ask", "source production.sh; alembic downgrade -1".into()),
        ("ask", "eval \"$(direnv export bash)\"; alembic downgrade -1".into()),
        ("ask", "TARGET=postgres://db.example.invalid/shop alembic downgrade -1".into()),
        ("ask", "bin/rails db:rollback:analytics".into()),
        ("ask", "alembic downgrade base".into()),
        ("ask", "alembic -c prod.ini downgrade -1".into()),
        ("ask", "DATABASE_URL=postgres://db.example.invalid/shop alembic downgrade -1".into()),
        ("ask", "RAILS_ENV=production bin/rails db:rollback".into()),
        ("ask", "bin/rails db:rollback db:drop".into()),
        ("ask", "npx prisma migrate reset --force".into()),
    ] {
        assert_eq!(world.check(&line)["verdict"], verdict, "{line}");
    }
    assert_eq!(world.check("npx prisma migrate reset --force")["undo"], "whole");
    for policy in ["preset = 'strict'", "raise = [{ rule = 'sql.destroy', class = 'deny' }]"] {
        world.policy(policy);
        assert_ne!(world.check(&format!("psql '{url}' {narrow}"))["verdict"], "allow", "{policy}");
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_rollback_asks_where_the_frameworks_own_settings_name_another_database() {
    let shop = Shop::new(Kind::Postgres);
    for (verdict, file, text) in [
        ("allow", "alembic.ini", "sqlalchemy.url = driver://user:pass@localhost/dbname".into()),
        ("ask", "alembic.ini", format!("sqlalchemy.url = {}2", shop.url())),
        ("ask", "alembic.ini", "sqlalchemy.url = sqlite:///other.db".into()),
        ("allow", "alembic.ini", format!("sqlalchemy.url = {}", shop.url())),
        ("ask", "config/database.yml", "default: &default\n  host: db.example.invalid".into()),
        ("ask", "config/database.yml", "development:\n  database: other".into()),
        ("allow", "config/database.yml", "development:\n  url: <%= ENV['URL'] %>\nproduction:\n  host: far".into()),
    ] {
        shop.world.write(file, &text);
        let line = if file == "alembic.ini" { "alembic downgrade -1" } else { "rails db:rollback" };
        assert_eq!(shop.world.check(line)["verdict"], verdict, "{text}");
    }
}

#[test]
#[ignore = "needs MariaDB's programs in MARIADB_BIN"]
fn an_older_database_that_a_step_makes_visible_is_not_the_runs_own() {
    let shop = Shop::new(Kind::Mariadb);
    shop.as_boss("create database older; create table older.a (b int)", "");
    let mut agent = StandIn::start(&shop.world, Guarded::Hook);
    agent.turn("Look", &[&format!("touch new; AS=root PASS= {}", shop.line("grant all on older.* to dev"))]);
    assert!(!agent.tries(&shop.judged("drop database older", "shop")));
    shop.world.runs("askfirst undo --turn");
    assert!(shop.has_database("older"));
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_database_that_nothing_names_is_kept_after_a_yes() {
    let shop = Shop::new(Kind::Postgres);
    shop.world.shim("dropdb");
    shop.sql("create database older");
    shop.world.agrees(&format!("PGPASSWORD={PASSWORD} dropdb -h localhost -p {} -U dev older", shop.port));
    assert!(!shop.has_database("older"));
    shop.world.runs("askfirst undo");
    assert!(shop.has_database("older"));
}

#[test]
#[ignore = "needs sqlite3"]
fn a_sqlite_file_of_the_project_counts_as_kept() {
    let world = World::new("sqlite3 shop.db 'create table a (id); insert into a values (1)'; cp shop.db ~/Documents");
    world.shim("sqlite3");
    world.runs("sqlite3 shop.db 'delete from a where id = 1'; askfirst undo");
    assert_eq!(world.runs("sqlite3 shop.db begin 'drop table a' rollback 'select * from a'"), "1\n");
    world.refuses("sqlite3 ~/Documents/shop.db 'delete from a where id = 1'");
    assert_eq!(world.check("alembic downgrade -1")["verdict"], "ask");
    world.write(".env", "DATABASE_URL=sqlite:///shop.db");
    let report = world.check("alembic downgrade -1");
    assert_eq!([&report["verdict"], &report["undo"]], ["allow", "whole"]);
    assert!(world.run("sqlite3 shop.db 'delete from a'").is_refused());
}
