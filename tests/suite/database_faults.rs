//! A server that is down, slow, wrongly configured or not local, and an undo that is killed.

use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use crate::database_server::{Kind, PASSWORD, Shop, for_each_engine};
use crate::servers::{free_ports, start};
use crate::stand_in::{Guarded, StandIn};
use crate::terminal::eventually;
use crate::world::{Said, World};

for_each_engine!(a_server_that_is_down_stops_nothing_and_is_waited_for, a_restore_that_is_killed_finishes_when_retried);

fn cause_in(world: &World, command: &str) -> String {
    let report: serde_json::Value = serde_json::from_slice(&world.askfirst(&[command, "--json"], "").stdout).unwrap();
    report["databases"][0]["cause"].as_str().unwrap_or("kept").into()
}

fn a_server_that_is_down_stops_nothing_and_is_waited_for(mut shop: Shop) {
    let before = shop.dump();
    StandIn::start(&shop.world, Guarded::Hook).turn("Wipe", &[&shop.line("delete from orders")]);
    shop.stop();
    assert!(shop.world.undoes_in_part("askfirst undo --turn").contains("its server is not running"));
    assert!(cause_in(&shop.world, "status").contains("not running"));
    let output = shop.world.run("echo done");
    assert!(output.out() == "done\n" && output.err().contains("cannot cover"), "{}", output.err());
    shop.start();
    shop.world.runs("askfirst undo --turn");
    assert_eq!(shop.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_step_that_has_started_the_server_is_not_taken_back_to_an_older_version() {
    let mut shop = Shop::new(Kind::Postgres);
    shop.run("select 1 where false");
    shop.stop();
    let mut agent = StandIn::start(&shop.world, Guarded::Hook);
    let call = agent.begin("make").unwrap();
    let _daemon = shop.serve();
    shop.sql("delete from orders");
    agent.hook("PostToolUse", call);
    assert_eq!(shop.world.steps().iter().filter(|step| step["by"] == "agent").count(), 1);
    assert!(shop.world.undoes_in_part("askfirst undo --run").contains("was not kept"));
    shop.world.runs(&format!("askfirst restore {}", shop.name()));
    assert_eq!(shop.sql("select count(*) from orders"), "2");
}

fn a_restore_that_is_killed_finishes_when_retried(shop: Shop) {
    let (world, before) = (&shop.world, shop.dump());
    let client = format!("{:?}", shop.kind).to_lowercase().replace("postgres", "psql");
    let real = std::fs::read_link(world.root.join("bin").join(&client)).unwrap();
    // The client gets none of the script, a part of it, or all.
    for lines in [0, 36, 1000] {
        shop.run("drop table orders; delete from customers");
        let script = format!(
            "input=$(cat); if [[ $input == *'CREATE TABLE'* && ! -e ~/killed ]]; then
                touch ~/killed; kill -9 $PPID; sleep 0.3; input=$(head -{lines} <<<\"$input\"); fi; {} \"$@\" <<<\"$input\"",
            real.display()
        );
        world.program(&client, &script);
        assert_eq!(world.shell("askfirst undo --run; exit $?").code(), 137);
        assert!(world.runs("askfirst undo --run").contains("cut short"), "{lines}");
        assert_eq!(shop.dump(), before, "{lines}");
        world.prepare("rm ~/killed");
    }
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_server_that_hangs_delays_one_step_and_is_not_taken_for_kept() {
    let shop = Shop::new(Kind::Postgres);
    let mut agent = StandIn::start(&shop.world, Guarded::Hook);
    agent.turn("Start", &["touch one"]);
    let call = agent.begin("touch two").unwrap();
    agent.shell(&format!("touch two; {}", shop.line("delete from orders")));
    shop.daemon.as_ref().unwrap().signal(Signal::SIGSTOP);
    let began = Instant::now();
    assert!(agent.hook("PostToolUse", call).contains("cannot cover"));
    agent.turn("More", &["touch three", "touch four", "touch five"]);
    assert!(began.elapsed() < Duration::from_secs(9), "{:?}", began.elapsed());
    assert!(shop.world.undoes_in_part("askfirst undo --run").contains("may have changed"));
    shop.daemon.as_ref().unwrap().signal(Signal::SIGCONT);
    shop.world.runs("askfirst undo --run");
    assert_eq!(shop.sql("select count(*) from orders"), "2");
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn what_cannot_be_kept_is_named_with_its_cause_and_spares_no_question() {
    let shop = Shop::new(Kind::Postgres);
    let world = &shop.world;
    world.shim("psql");
    assert_eq!(["status", "doctor"].map(|command| cause_in(world, command)), ["kept"; 2]);
    let policy = |text: &str| format!("mkdir -p ~/.config/askfirst; echo '{text}' >~/.config/askfirst/policy.toml");
    for (fault, cause) in [
        (format!("sed -i s/{PASSWORD}/wrongsecret/ .env"), "password authentication failed"),
        (
            format!("sed -i s/wrongsecret/{PASSWORD}/ .env; {}", policy("limits.snapshot_size = \"1KB\"")),
            "limits.snapshot_size",
        ),
        (format!("{}; ln -sf /bin/false ~/../bin/pg_dump", policy("")), "failed"),
        (policy("run.keep_databases = false"), "keep_databases"),
    ] {
        world.prepare(&fault);
        let output = world.run(&shop.judged("delete from orders where id = 1", "shop"));
        assert!(output.is_refused() && !output.err().contains("secret"), "{fault}: {}", output.err());
        assert_eq!(output.err().contains("cannot cover"), cause != "keep_databases", "{fault}");
        for command in ["status", "doctor"] {
            assert!(cause_in(world, command).contains(cause), "{fault}: {}", cause_in(world, command));
        }
    }
}

#[test]
#[ignore = "needs MariaDB's programs in MARIADB_BIN"]
fn a_database_that_its_login_could_not_restore_is_not_kept_until_the_policy_gives_one() {
    let shop = Shop::new(Kind::Mariadb);
    shop.as_boss("create view v as select 1", "shop");
    assert!(cause_in(&shop.world, "doctor").contains("only root@"));
    shop.world.write(".askfirst.toml", format!("[[database]]\nurl = 'mysql://root@localhost:{}/shop'", shop.port));
    let before = shop.dump();
    shop.run("drop table orders");
    shop.world.runs("askfirst undo --run");
    assert_eq!(shop.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn an_older_database_that_nothing_names_is_said_to_be_lost_and_is_not_dropped_under_its_new_name() {
    let shop = Shop::new(Kind::Postgres);
    shop.sql("create database older");
    shop.run("alter database older rename to newer");
    assert!(shop.world.undoes_in_part("askfirst undo --run").contains("/older has changed or gone, and was not kept"));
    assert!(shop.has_database("newer"));
}

#[test]
#[ignore = "needs MariaDB's programs in MARIADB_BIN"]
fn a_login_that_lacks_a_right_does_not_count_as_keeping() {
    let shop = Shop::new(Kind::Mariadb);
    shop.as_boss("revoke trigger on shop.* from dev", "");
    assert!(cause_in(&shop.world, "doctor").contains("lacks the right TRIGGER"));
}

#[test]
#[ignore = "needs MariaDB's programs in MARIADB_BIN"]
fn an_option_file_leaves_nothing_out_of_a_dump() {
    let shop = Shop::new(Kind::Mariadb);
    shop.world.write(".env", format!("DATABASE_URL=mysql://root@localhost:{}/shop", shop.port));
    shop.world.write("../.my.cnf", "[mysqldump]\nignore-table=shop.customers");
    let before = shop.dump();
    shop.run("delete from orders");
    shop.world.runs("askfirst undo --run");
    assert_eq!(shop.dump(), before);
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_row_that_comes_while_the_last_dump_is_made_stops_the_restore() {
    let shop = Shop::new(Kind::Postgres);
    let (world, real) = (&shop.world, crate::servers::programs("POSTGRES_BIN").join("psql"));
    shop.run("delete from orders");
    // It comes just before the first login after askfirst has noted that the restore begins.
    let insert = shop.line("insert into orders (note) values ('late')");
    let has_begun = r#"grep -qs '"restoring":{' $XDG_STATE_HOME/askfirst/last-seen/*.databases"#;
    world.program(
        "psql",
        &format!("{has_begun} && mkdir ~/once && {insert} </dev/null; exec {} \"$@\"", real.display()),
    );
    world.undoes_in_part("askfirst undo --run");
    assert_eq!(shop.sql("select note from orders"), "late");
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_persons_write_is_theirs_while_another_database_is_slow() {
    let shop = Shop::new(Kind::Postgres);
    let (world, real) = (&shop.world, crate::servers::programs("POSTGRES_BIN").join("pg_dump"));
    shop.sql("create database slow");
    world.write(".env.test", format!("DATABASE_URL={}", shop.url().replace("/shop", "/slow")));
    world
        .program("pg_dump", &format!("[[ $* != *slow* ]] || {{ sleep 1.1; exit 1; }}; exec {} \"$@\"", real.display()));
    let mut agent = StandIn::start(world, Guarded::Hook);
    agent.turn("Start", &["touch one"]);
    shop.sql("delete from orders");
    agent.turn("More", &["touch two"]);
    let is_about_shop = |step: &&serde_json::Value| step["changes"][0]["path"] == shop.name();
    assert_eq!(world.steps().iter().find(is_about_shop).unwrap()["by"], "other");
}

#[test]
fn with_a_hook_alone_the_person_hears_once_of_a_database_that_is_not_kept() {
    let (world, [port]) = (World::empty(), free_ports());
    world.write(".env", format!("DATABASE_URL=postgres://localhost:{port}/shop"));
    let mut agent = StandIn::start(&world, Guarded::Hook);
    let answers = ["touch one", "touch two"].map(|line| {
        let call = agent.begin(line).unwrap();
        agent.hook("PostToolUse", call)
    });
    assert!(answers[0].contains("systemMessage") && answers[0].contains("is not running"), "{answers:?}");
    assert_eq!(answers[1], "");
}

#[test]
fn nothing_in_a_project_has_askfirst_log_in_to_another_server() {
    let (world, [port]) = (World::empty(), free_ports());
    ["psql", "pg_dump", "mysql", "mariadb"].iter().for_each(|name| world.program(name, "touch ~/called"));
    let _tunnel = start(&world, &format!("cp /usr/bin/python3 ~/ssh; exec ~/ssh -m http.server -b 127.0.0.1 {port}"));
    eventually("the tunnel listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
    for (url, cause) in [
        ("postgres://dev@db.example.invalid/shop".to_owned(), "not on this machine"),
        ("postgres://localhost/shop?hostaddr=192.0.2.1".into(), "not on this machine"),
        ("postgres://localhost/shop?service=prod".into(), "not on this machine"),
        ("postgres://localhost:1,db.example.invalid:5432/shop".into(), "not on this machine"),
        (format!("postgres://localhost:{port}/shop"), "ssh listens for it"),
        (format!("mysql://127.0.0.1:{port}/shop"), "ssh listens for it"),
    ] {
        world.write(".env", format!("DATABASE_URL={url}"));
        world.write(".askfirst.toml", format!("[[database]]\nurl = '{url}'"));
        assert_eq!(world.run("true").code(), 0);
        assert!(cause_in(&world, "doctor").contains(cause), "{url}");
        assert!(!world.has("../called"), "{url}");
    }
    assert_eq!(
        world.check(&format!("psql -h localhost -p {port} shop -c 'insert into a values (1)'"))["verdict"],
        "ask"
    );
}
