//! What keeping a database costs. The servers are those of the tests, so POSTGRES_BIN and MARIADB_BIN must be set.

use std::time::Instant;

use crate::database_server::{Kind, Shop};
use crate::stand_in::{Guarded, StandIn};
use crate::world::World;
use crate::{Bench, median, seconds};

const ROUNDS: usize = 41;
const VERSIONS: usize = 20;

/// The seconds that the two hooks of one step take. Its command is `line`, whose own time is left out.
fn step(agent: &mut StandIn, line: &str) -> f64 {
    let start = Instant::now();
    let call = agent.begin(line).unwrap();
    let before = start.elapsed();
    agent.shell(line);
    let start = Instant::now();
    agent.hook("PostToolUse", call);
    (before + start.elapsed()).as_secs_f64()
}

/// The median time of a step in `world`, and that of one in a copy where no database is looked for. They take turns,
/// each with its own of `lines`.
fn against_switched_off(world: &World, lines: [&str; 2]) -> [f64; 2] {
    let off = World::empty();
    off.prepare(&format!("cp -a {}/. .", world.project.display()));
    world.policy("run.keep_databases = true");
    off.policy("run.keep_databases = false");
    let mut agents = [world, &off].map(|world| StandIn::start(world, Guarded::Hook));
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for ((agent, times), line) in agents.iter_mut().zip(&mut times).zip(lines) {
            times.push(step(agent, line));
        }
    }
    times.map(median)
}

impl Bench {
    pub fn databases(&self) {
        self.row("database: none, a step / with keeping switched off", 1.05, || {
            against_switched_off(&World::new(""), ["touch new"; 2])
        });
        for kind in [Kind::Postgres, Kind::Mariadb] {
            for (name, readers) in [("idle", 0), ("read by the step", 1), ("read all the time", 2)] {
                self.row(&format!("database: {kind:?}, {name}: extra / 50 ms"), 1.0, || {
                    let shop = Shop::new(kind);
                    let (read, mut lines) = (shop.line("select * from orders"), ["touch new"; 2]);
                    lines[..readers].fill(&read);
                    let [kept, off] = against_switched_off(&shop.world, lines);
                    [kept - off, 0.05]
                });
            }
            self.row(&format!("database: {kind:?}, the floor of two logins / 50 ms"), 1.0, || {
                let shop = Shop::new(kind);
                let logins = format!("{0}; {0}", shop.judged("select 1", "shop"));
                let time = |line: &str| seconds(|| shop.world.prepare(line));
                [median((0..ROUNDS).map(|_| time(&logins) - time(":")).collect()), 0.05]
            });
        }
        if self.wants("database: versions of 100 MB") {
            versions_of_a_large_database();
        }
    }
}

/// Each step changes 100 rows that lie together, and adds as many.
fn versions_of_a_large_database() {
    let shop = Shop::new(Kind::Postgres);
    let rows = |count: usize| {
        format!(
            "insert into orders (note) select md5(random()::text) || repeat(' and more', 10) from generate_series(1, {count})"
        )
    };
    shop.sql(&rows(800_000));
    let mut agent = StandIn::start(&shop.world, Guarded::Hook);
    let (mut ours, mut bare) = (Vec::new(), Vec::new());
    for version in 0..VERSIONS {
        let change = format!("update orders set note = 'new' where id / 100 = {}; {}", version * 397, rows(100));
        ours.push(step(&mut agent, &shop.line(&change)));
        bare.push(seconds(|| shop.world.prepare(&format!("pg_dump {} >~/dump", shop.url()))));
    }
    let sizes = shop.world.runs("askfirst snapshot prune >/dev/null; du -sm ~/dump $XDG_STATE_HOME | cut -f1 | xargs");
    let (dump, store) = sizes.trim().split_once(' ').unwrap();
    let (ours, bare) = (median(ours), median(bare));
    println!(
        "database: {VERSIONS} versions of {dump} MiB take {store} MiB, and {ours:.2} s each; pg_dump takes {bare:.2} s"
    );
}
