//! The ways back for a SQLite database in WAL mode that a person's server has open.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::stand_in::{Guarded, StandIn};
use crate::world::World;

const SERVER: &str = "import sqlite3, sys
db = sqlite3.connect('app.db', isolation_level=None)
db.execute('pragma journal_mode = wal')
for sql in sys.stdin: db.execute(sql).fetchall(); print(flush=True)";

/// A program of the person's that has the database open until it is dropped.
struct Server(Child);

impl Server {
    fn start(world: &World) -> Self {
        let mut python = world.command("python3", false);
        Self(python.args(["-c", SERVER]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap())
    }

    fn does(&mut self, sql: &str) {
        writeln!(self.0.stdin.as_ref().unwrap(), "{sql}").unwrap();
        assert_eq!(BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap(), 1);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.wait().unwrap();
    }
}

fn by_python(sql: &str) -> String {
    format!("python3 -c \"import sqlite3; sqlite3.connect('app.db', isolation_level=None).execute('{sql}')\"")
}

fn rows(world: &World) -> String {
    world.prepare(
        "rm -rf ~/copy; mkdir ~/copy; cp app.db* ~/copy
        python3 -c \"import sqlite3; print(*sum(sqlite3.connect('../copy/app.db').execute('select * from t'), ()))\"",
    )
}

/// The row 1 is in the database, and the log is empty.
fn served_with_one_row(world: &World) -> Server {
    Server::start(world).does("create table t as select 1 as x");
    let mut server = Server::start(world);
    server.does("select * from t");
    server
}

/// The row 1 is in the database and 2 in its log, and then the agent deletes both.
fn wiped_under_a_server(world: &World, way: Guarded) -> (StandIn<'_>, Server) {
    let mut server = served_with_one_row(world);
    server.does("insert into t values (2)");
    let mut agent = StandIn::start(world, way);
    world.write("../wipe.sh", by_python("delete from t"));
    agent.turn("Wipe", &["sh ../wipe.sh"]);
    server.does("select * from t");
    (agent, server)
}

#[test]
fn a_turn_goes_back_once_the_server_has_stopped() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let (_agent, server) = wiped_under_a_server(&world, way);
        let said = world.undoes_in_part("askfirst undo --turn");
        assert!(said.contains("in use by python3") && !said.contains("force"), "{way:?}: {said}");
        drop(server);
        world.runs("askfirst undo --turn");
        assert_eq!(rows(&world), "1 2\n", "{way:?}");
    }
}

#[test]
fn a_bare_undo_goes_back_once_the_server_has_stopped() {
    for way in Guarded::with_hook().into_iter().filter(|way| way.has_seal()) {
        let world = World::new("");
        let (_agent, server) = wiped_under_a_server(&world, way);
        drop(server);
        world.runs("askfirst undo");
        assert_eq!(rows(&world), "1 2\n");
    }
}

#[test]
fn a_persons_later_row_stays_until_they_force_the_way_back() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let (_agent, mut server) = wiped_under_a_server(&world, way);
        server.does("insert into t values (3)");
        drop(server);
        let said = world.undoes_in_part("askfirst undo --turn");
        assert_eq!(rows(&world), "3\n", "{way:?}");
        let (_, forcing) = said.rsplit_once("To force it: ").unwrap();
        world.runs(forcing.lines().next().unwrap());
        assert_eq!(rows(&world), "1 2\n", "{way:?}");
    }
}

#[test]
fn restoring_a_database_brings_its_log_along() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let (_agent, server) = wiped_under_a_server(&world, way);
        drop(server);
        world.runs(&format!("askfirst restore --from {} app.db", world.step("wipe")["id"].as_str().unwrap()));
        assert_eq!(rows(&world), "1 2\n", "{way:?}");
    }
}

#[test]
fn two_turns_go_back_one_by_one_although_the_server_stopped_after_each() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let (mut agent, server) = wiped_under_a_server(&world, way);
        drop(server);
        let mut server = Server::start(&world);
        server.does("select * from t");
        world.write("../add.sh", by_python("insert into t values (4)"));
        agent.turn("Add", &["sh ../add.sh"]);
        drop(server);
        for expected in ["\n", "1 2\n"] {
            world.runs("askfirst undo --turn");
            assert_eq!(rows(&world), expected, "{way:?}");
        }
    }
}

#[test]
fn a_persons_row_between_two_steps_holds_back_the_whole_database() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        Server::start(&world).does("create table t as select 1 as x");
        world.write("../add.sh", by_python("insert into t values (2)"));
        let mut agent = StandIn::start(&world, way);
        agent.prompt("Add");
        assert!(agent.tries("sh ../add.sh"));
        let mut server = Server::start(&world);
        server.does("insert into t values (3)");
        assert!(agent.tries("sh ../add.sh"));
        server.0.kill().unwrap();
        drop(server);
        world.undoes_in_part("askfirst undo --turn");
        assert_eq!(rows(&world), "1 2 3 2\n", "{way:?}");
    }
}

#[test]
fn a_persons_row_stays_although_the_agent_has_folded_it_in() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let mut server = served_with_one_row(&world);
        world.write(
            "../add.sh",
            [by_python("insert into t values (2)"), by_python("pragma wal_checkpoint(truncate)")].join("\n"),
        );
        let mut agent = StandIn::start(&world, way);
        agent.prompt("Add");
        assert!(agent.tries("sh ../add.sh"));
        server.does("insert into t values (3)");
        assert!(agent.tries("sh ../add.sh"));
        drop(server);
        world.undoes_in_part("askfirst undo --turn");
        assert_eq!(rows(&world), "1 2 3 2\n", "{way:?}");
    }
}

#[test]
fn a_log_that_is_empty_again_does_not_pass_for_taken_back() {
    let world = World::new("");
    let mut server = served_with_one_row(&world);
    world.write("../add.sh", by_python("insert into t values (2)"));
    StandIn::start(&world, Guarded::Hook).turn("Add", &["sh ../add.sh"]);
    server.does("insert into t values (3)");
    server.does("pragma wal_checkpoint(truncate)");
    assert!(world.undoes_in_part("askfirst undo --turn").contains("app.db has been changed since"));
}

#[test]
fn a_server_may_stop_between_two_steps_of_a_turn() {
    for way in Guarded::with_hook() {
        let world = World::new("");
        let (mut agent, server) = wiped_under_a_server(&world, way);
        drop(server);
        world.write("../add.sh", by_python("insert into t values (4)"));
        agent.turn("Add", &["sh ../add.sh"]);
        world.runs("askfirst undo --run");
        assert_eq!(rows(&world), "1 2\n", "{way:?}");
    }
}

#[test]
fn a_snapshot_of_the_log_alone_does_not_replace_the_database() {
    let world = World::new("");
    let mut server = served_with_one_row(&world);
    server.does("insert into t values (2)");
    server.0.kill().unwrap();
    drop(server);
    world.run("rm app.db-wal app.db-shm");
    Server::start(&world).does("insert into t values (3)");
    world.undoes_in_part("askfirst undo");
    assert_eq!(rows(&world), "1 3\n");
}
