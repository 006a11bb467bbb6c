//! A server in a podman container, where this machine has no working psql or pg_dump.

use crate::database_server::{Kind, PASSWORD, Shop};
use crate::servers::programs;
use crate::stand_in::{Guarded, StandIn};
use crate::terminal::eventually;
use crate::world::{Said, World};

/// The server of a shop, as the service `db` of its project. It has this machine's programs in the place of an image.
struct Contained(Shop);

impl Contained {
    fn new() -> Self {
        let mut shop = Shop::new(Kind::Postgres);
        shop.stop();
        let (world, port, bin) = (&shop.world, shop.port, programs("POSTGRES_BIN"));
        let (root, bin) = (world.root.display(), bin.display());
        world.write("../containers.conf", "[containers]\ndefault_ulimits = []\n[engine]\nevents_logger = 'none'");
        let own = format!("--root {root}/images --runroot {root}/run --tmpdir {root}/podman --storage-driver vfs");
        let settings = format!("CONTAINERS_CONF={root}/home/containers.conf PATH=/usr/sbin:/usr/bin");
        world.program("podman", &format!("{settings} exec /usr/bin/podman {own} --cgroup-manager cgroupfs \"$@\""));
        ["docker", "psql", "pg_dump"].iter().for_each(|name| world.program(name, "exit 127"));
        world.prepare(&format!(
            "cd {root}; echo 'host all all all scram-sha-256' >>server/data/pg_hba.conf; mkdir -pm 755 image/etc image/usr
            mkdir -m 777 image/tmp; cp /etc/passwd image/etc; ln -s usr/bin usr/lib usr/lib64 image
            podman run -d --name project-db-1 --user nobody --network slirp4netns -p 127.0.0.1:{port}:5432 \
                -l com.docker.compose.service=db -l com.docker.compose.project.working_dir={root}/home/project \
                -v /usr:/usr:ro -v {root}/server/data:/data -e PATH={bin}:/usr/bin \
                --rootfs {root}/image postgres -D /data -h '*' -k /tmp -F"
        ));
        let contained = Self(shop);
        let shop = &contained.0;
        eventually("the server is ready", || shop.world.bare(&shop.line("select 1")).status.success());
        contained
    }
}

impl Drop for Contained {
    fn drop(&mut self) {
        self.0.world.bare("podman rm --force --time 0 project-db-1");
    }
}

#[test]
#[ignore = "needs root, podman, slirp4netns, and Debian's PostgreSQL in POSTGRES_BIN"]
fn it_is_kept_with_the_containers_own_programs_however_it_is_named() {
    let Contained(shop) = &Contained::new();
    let (world, before) = (&shop.world, shop.dump());
    let service = format!(
        "services:\n db:\n  image: postgres\n  environment: [POSTGRES_USER=dev, POSTGRES_DB=shop, POSTGRES_PASSWORD={PASSWORD}]\n"
    );
    let published = format!("{service}  ports: ['{}:5432']", shop.port);
    for (file, text) in [(".env", world.read(".env")), ("compose.yaml", published), ("compose.yaml", service)] {
        world.prepare("rm -f .env");
        world.write(file, &text);
        for way in Guarded::with_hook() {
            StandIn::start(world, way).turn("Run the tests", &[&shop.line("drop table orders")]);
            world.runs("askfirst undo --turn");
            assert_eq!(shop.dump(), before, "{way:?}: {text}");
        }
    }
}

#[test]
#[ignore = "needs root, podman, slirp4netns, and Debian's PostgreSQL in POSTGRES_BIN"]
fn a_client_in_the_container_is_judged_by_what_is_kept() {
    let Contained(shop) = &Contained::new();
    let (world, before) = (&shop.world, shop.dump());
    world.shim("podman");
    let line = |statement| format!("podman exec project-db-1 psql -q -h /tmp -U dev shop -c '{statement}'");
    let [narrow, wide] = ["delete from orders where id = 1", "delete from orders"].map(line);
    world.refuses(&wide);
    let narrow = narrow.replace("exec", &format!("exec -e PGPASSWORD={PASSWORD}"));
    for run in [World::run, World::sealed] {
        let output = run(world, &narrow);
        assert_eq!((output.code(), shop.sql("select count(*) from orders")), (0, "1".into()), "{}", output.err());
        world.runs("askfirst undo --run");
        assert_eq!(shop.dump(), before);
    }
}

#[test]
#[ignore = "needs root, podman, slirp4netns, and Debian's PostgreSQL in POSTGRES_BIN"]
fn a_container_that_a_sealed_run_has_started_serves_and_outlasts_an_undo() {
    let Contained(shop) = &Contained::new();
    let (world, before) = (&shop.world, shop.dump());
    world.prepare("podman stop project-db-1");
    let mut agent = StandIn::start(world, Guarded::SealAndHook);
    let until_ready = format!("for try in $(seq 100); do {} && break; sleep 0.1; done", shop.line("select 1"));
    agent.turn("Start it", &[&format!("touch new; podman start project-db-1 >/dev/null 2>&1; {until_ready}")]);
    agent.turn("Wipe it", &[&shop.line("drop table orders")]);
    world.runs("askfirst undo --turn");
    assert_eq!(shop.dump(), before);
    let said = world.shell("askfirst undo --turn").out();
    assert!(!world.has("new") && !said.contains("/run/") && !said.contains("/images/"), "{said}");
    world.prepare("podman exec project-db-1 true");
}
