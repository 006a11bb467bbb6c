//! A local database is one more thing that a step changes, and that every way back covers.

use serde_json::json;

use crate::database_server::{Kind, PASSWORD, Shop, for_each_engine};
use crate::stand_in::{Guarded, StandIn};
use crate::world::{Said, World};

const WIPE: &str = "drop table orders; delete from customers where id > 1";

for_each_engine!(
    a_programs_loss_is_shown_and_comes_back,
    turns_go_back_one_by_one_with_their_files,
    a_dropped_database_comes_back_and_a_new_one_goes,
    what_a_person_has_written_since_stays_unless_it_is_forced,
    a_restore_works_beside_an_idle_connection_and_names_a_lock,
);

fn a_programs_loss_is_shown_and_comes_back(shop: Shop) {
    let (world, before) = (&shop.world, shop.dump());
    for way in Guarded::all() {
        StandIn::start(world, way).turn("Run the tests", &[&shop.line(WIPE)]);
        let (wiped, shown) = (shop.dump(), world.runs("askfirst diff"));
        assert!(shown.contains("table orders: dropped, with 2 rows"), "{way:?}: {shown}");
        assert!(shown.contains("table customers: from 3 rows to 1"), "{way:?}: {shown}");
        assert_eq!(world.steps()[0]["changes"], json!([{ "path": shop.name(), "change": "changed" }]), "{way:?}");
        assert!(world.runs("askfirst undo --run").contains("Done: 1 database restored"), "{way:?}");
        assert_eq!(shop.dump(), before, "{way:?}");
        if way == Guarded::Hook {
            world.runs("askfirst undo");
            assert_eq!(shop.dump(), wiped);
            world.runs("askfirst undo");
        }
    }
    assert_eq!(world.bare(&format!("grep -r {PASSWORD} $XDG_STATE_HOME --exclude-dir=small")).out(), "");
}

fn turns_go_back_one_by_one_with_their_files(shop: Shop) {
    let world = &shop.world;
    for way in Guarded::with_hook() {
        let (mut agent, mut dumps) = (StandIn::start(world, way), Vec::new());
        for column in ["city", "phone"] {
            dumps.push((column, shop.dump()));
            let migrate = shop.line(&format!("alter table customers add {column} int"));
            agent.turn(column, &[&format!("echo add >{column}.sql"), &migrate]);
        }
        assert!(world.runs("askfirst diff").contains("phone"), "{way:?}");
        for (column, dump) in dumps.into_iter().rev() {
            world.runs("askfirst undo --turn");
            assert_eq!((shop.dump(), world.has(&format!("{column}.sql"))), (dump, false), "{way:?}");
        }
        assert!(agent.prompt("Go on").contains(&shop.name()), "{way:?}");
    }
}

fn a_dropped_database_comes_back_and_a_new_one_goes(shop: Shop) {
    let before = shop.dump();
    let lines = ["drop database shop", "create database trial"].map(|statement| shop.line_for_server(statement));
    assert_eq!(shop.world.run(&lines.join(" && ")).code(), 0);
    shop.world.runs("askfirst undo --run");
    assert_eq!((shop.dump(), shop.has_database("trial")), (before, false));
    shop.world.runs("askfirst undo");
    assert_eq!([shop.has_database("shop"), shop.has_database("trial")], [false, true]);
}

fn what_a_person_has_written_since_stays_unless_it_is_forced(shop: Shop) {
    let (world, before) = (&shop.world, shop.dump());
    for way in Guarded::with_hook() {
        let mut agent = StandIn::start(world, way);
        agent.turn("Wipe", &[&format!("touch new; {}", shop.line(WIPE))]);
        shop.sql("insert into customers (name) values ('mine')");
        agent.turn("Look", &[&shop.line("select 1")]);
        assert_eq!(world.steps()[0]["by"], "other", "{way:?}");
        let said = world.undoes_in_part("askfirst undo --turn");
        assert_eq!((shop.sql("select count(*) from customers"), world.has("new")), ("2".into(), false), "{way:?}");
        world.runs(said.split("To force it: ").nth(1).unwrap());
        assert_eq!(shop.dump(), before, "{way:?}");
    }
}

fn a_restore_works_beside_an_idle_connection_and_names_a_lock(shop: Shop) {
    let (before, mut connection) = (shop.dump(), shop.connect());
    shop.run(WIPE);
    let id =
        connection.ask(if shop.kind == Kind::Postgres { "select pg_backend_pid()" } else { "select connection_id()" });
    connection.ask("begin; select count(*) from customers");
    let said = shop.world.undoes_in_part("askfirst undo --run");
    assert!(said.contains("is locked by") && said.contains(&format!(" {id}")), "{said}");
    assert_eq!(connection.ask("commit; select count(*) from customers"), "1");
    shop.world.runs("askfirst undo --run");
    assert_eq!((shop.dump(), connection.ask("select count(*) from orders")), (before, "2".into()));
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn all_that_postgres_has_goes_back() {
    let shop = Shop::new(Kind::Postgres);
    shop.sql(
        "create type mood as enum ('good'); create schema other; create extension pgcrypto;
        create table other.parts (id int primary key, m mood) partition by range (id);
        create table other.low partition of other.parts for values from (0) to (9); insert into other.parts values (1, 'good');
        create unlogged table cache (line text); insert into cache values ('\\.'), ('SET lock_timeout = 0;');
        create function noop() returns trigger language plpgsql as $$\nBEGIN\nRETURN new;\nEND $$;
        create trigger t before insert on orders for each row execute function noop();
        create materialized view names as select name from customers; grant select on orders to public;
        select lo_from_bytea(0, 'large'); alter database shop set timezone = 'UTC'; comment on database shop is 'ours'",
    );
    let before = shop.dump();
    for statements in [
        "set client_min_messages = error; drop schema public cascade; create schema public; drop schema other cascade",
        "delete from cache",
        "select nextval('orders_id_seq')",
        "select lo_unlink(oid) from pg_largeobject_metadata",
        "create schema more; create domain more.d as int; create extension citext; alter database shop set work_mem = 999",
        "alter default privileges grant select on tables to public",
        "alter default privileges in schema public grant select on tables to public; revoke all on orders from public",
    ] {
        shop.run(statements);
        assert_ne!(shop.dump(), before, "{statements}");
        shop.world.runs("askfirst undo --run");
        assert_eq!(shop.dump(), before, "{statements}");
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn an_extension_that_only_another_user_may_add_stays_in_place() {
    let shop = Shop::new(Kind::Postgres);
    shop.as_boss("create extension pageinspect", "shop");
    shop.sql("create type pair as (a int); create view v as table orders; create type span as range (subtype = int)");
    let before = shop.dump();
    shop.run("delete from orders; create table more (id int generated always as identity) partition by hash (id)");
    shop.world.runs("askfirst undo --run");
    assert_eq!(shop.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn what_postgres_has_outside_any_schema_goes_back() {
    let shop = Shop::new(Kind::Postgres);
    shop.as_boss("alter role dev superuser", "");
    shop.sql("create foreign data wrapper old; create server far foreign data wrapper old; create cast (date as int) with inout");
    let before = shop.dump();
    shop.run("create foreign data wrapper new; create cast (date as bigint) with inout");
    shop.world.runs("askfirst undo --run");
    assert_eq!(shop.dump(), before);
}

#[test]
#[ignore = "needs MariaDB's programs in MARIADB_BIN"]
fn all_that_mariadb_has_goes_back() {
    let shop = Shop::new(Kind::Mariadb);
    shop.sql(
        r"create table bytes (b blob, t text character set utf8mb4, g int as (length(b))) engine = MyISAM;
        insert into bytes (b, t) values (x'00ff5c0d0a', _utf8mb4 x'f09f98800d0a27'); create view v as select * from orders;
        create trigger t before insert on orders for each row set new.note = ';'; create procedure p() delete from bytes;
        create sequence s; create event e on schedule at '2037-01-01' do select 1",
    );
    let before = shop.dump();
    for statements in
        ["call p()", "drop view v; drop trigger t; drop procedure p; drop event e", "create table more (a int)"]
    {
        shop.run(statements);
        assert_ne!(shop.dump(), before, "{statements}");
        shop.world.runs("askfirst undo --run");
        assert_eq!(shop.dump(), before, "{statements}");
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_database_has_versions_under_any_spelling_of_its_url() {
    let shop = Shop::new(Kind::Postgres);
    let before = shop.dump();
    shop.run("delete from orders");
    shop.run("delete from customers");
    let other_spelling = shop.url().replace("localhost", "127.0.0.1").replace("postgres:", "postgresql+psycopg:");
    let versions = shop.world.json_lines(&format!("history {other_spelling}"));
    assert_eq!(Vec::from_iter(versions.iter().map(|version| &version["path"])), [&json!(shop.name()); 2]);
    for _ in 0..2 {
        shop.world.runs(&format!("askfirst restore {}", shop.name()));
        assert_eq!(shop.sql("select count(*) from customers"), "3");
    }
    shop.world.runs(&format!("askfirst restore {other_spelling} --from {}", versions[1]["id"]));
    assert_eq!(shop.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_prune_purges_the_dumps() {
    let shop = Shop::new(Kind::Postgres);
    shop.run("delete from orders");
    let dumps = || shop.world.bare("grep -rl 'PostgreSQL database dump' $XDG_STATE_HOME | xargs -r stat -c %a").out();
    assert_eq!(dumps(), "600\n600\n");
    shop.world.runs("askfirst snapshot prune --all");
    assert_eq!(dumps(), "");
}

#[test]
#[ignore = "needs sqlite3"]
fn a_sqlite_file_is_shown_by_its_tables() {
    let stays_in_wal = "'pragma journal_mode = wal' '.dbconfig no_ckpt_on_close on'";
    for mode in ["", stays_in_wal] {
        let world = World::empty();
        world.prepare(
            "sqlite3 shop.db 'create table orders (a); insert into orders values (1), (2); create table old (b)'",
        );
        world.prepare(&format!("sqlite3 shop.db {mode} 'insert into old values (1)'; cp /usr/bin/sqlite3 ~/app"));
        world.run(&format!("~/app shop.db {mode} 'delete from orders where a = 1; drop table old'"));
        let shown = world.runs("askfirst diff");
        for line in ["table orders: from 2 rows to 1", "table old: dropped, with 1 row", "-CREATE TABLE old (b);"] {
            assert!(shown.contains(line), "{shown}");
        }
    }
}
