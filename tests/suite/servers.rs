//! Real kubectl, psql, redis-cli and sqlite3, with servers on loopback. .ci/run installs them and runs these.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::{Child, Stdio};

use fastrand::Rng;

use crate::terminal::eventually;
use crate::world::{Said, World, cases};

pub struct Daemon(Child);

impl Daemon {
    /// Has it shut down in order.
    pub fn stop(mut self) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.0.id() as i32), nix::sys::signal::SIGTERM).unwrap();
        self.0.wait().unwrap();
    }

    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::killpg(nix::unistd::Pid::from_raw(self.0.id() as i32), signal).unwrap();
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = nix::sys::signal::killpg(nix::unistd::Pid::from_raw(self.0.id() as i32), nix::sys::signal::SIGKILL);
        let _ = self.0.wait();
    }
}

pub fn start(world: &World, line: &str) -> Daemon {
    Daemon(world.command("bash", false).args(["-c", line]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

pub fn programs(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("set {variable} to the directory with the server's programs"))
        .into()
}

pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|listener| listener.local_addr().unwrap().port())
}

const OBJECTS: &str = "for name in a b c; do printf -- '---\\napiVersion: v1\\nkind: ConfigMap\\nmetadata: {name: %s, labels: {app: %s}}\\n' $name ${name/b/a}; done";

/// The context is not called like a local one, so its server counts as far away.
fn cluster() -> (World, [Daemon; 2]) {
    let (world, bin, [client, peer, api]) = (World::empty(), programs("KUBE_BIN"), free_ports());
    ["kubectl", "etcd", "kube-apiserver"].iter().for_each(|name| world.use_real(name, &bin.join(name)));
    world.prepare(&format!("cd ~; openssl genrsa -out account.key 2048; echo secret,admin,1,system:masters >tokens; {OBJECTS} >project/all.yaml"));
    let config = format!(
        "current-context: staging\ncontexts: [{{name: staging, context: {{cluster: c, user: u}}}}]\nusers: [{{name: u, user: {{token: secret}}}}]\nclusters: [{{name: c, cluster: {{server: 'https://127.0.0.1:{api}', insecure-skip-tls-verify: true}}}}]"
    );
    world.write("../.kube/config", config);
    let etcd = format!(
        "cd ~; etcd --unsafe-no-fsync --listen-client-urls http://127.0.0.1:{client} --advertise-client-urls http://127.0.0.1:{client} --listen-peer-urls http://127.0.0.1:{peer}"
    );
    let server = format!(
        "cd ~; kube-apiserver --etcd-servers http://127.0.0.1:{client} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {api} --cert-dir certs \
         --endpoint-reconciler-type none --token-auth-file tokens --service-account-issuer https://test.invalid --service-account-key-file account.key --service-account-signing-key-file account.key"
    );
    let daemons = [start(&world, &etcd), start(&world, &server)];
    eventually("the API server is ready", || world.bare("sleep 0.3; kubectl apply -f all.yaml").status.success());
    (world, daemons)
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl in KUBE_BIN"]
fn a_refused_delete_leaves_the_object_and_a_selector_names_its_objects() {
    let (world, _daemons) = cluster();
    let left = || world.runs("kubectl get configmaps -o name").replace("configmap/", "");
    let message = world.refuses("kubectl delete cm -l app=a");
    assert!(
        message.contains("delete configmap a\n")
            && message.contains("delete configmap b\n")
            && !message.contains("configmap c"),
        "{message}"
    );
    world.refuses("kubectl delete --raw /api/v1/namespaces/default/configmaps/c --dry-run=server");
    assert_eq!(left(), "a\nb\nc\n");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl in KUBE_BIN"]
fn a_yes_covers_the_objects_that_were_shown_and_the_manifest_on_stdin() {
    let (world, _daemons) = cluster();
    let left = || world.runs("kubectl get configmaps -o name").replace("configmap/", "");
    world.approves("kubectl delete cm -l app=a");
    world.prepare("kubectl label --overwrite cm c app=a");
    world.refuses("kubectl delete cm -l app=a");
    world.agrees("kubectl delete cm a");
    assert_eq!(left(), "b\nc\n");
    world.approves("cat all.yaml | kubectl apply -f -");
    world.runs("cat all.yaml | kubectl apply -f -");
    assert_eq!(left(), "a\nb\nc\n");
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl in KUBE_BIN"]
fn whatever_changes_an_object_is_stopped() {
    let (world, _daemons) = cluster();
    let verbs = [
        "delete cm a",
        "delete cm --all",
        "delete cm -l app=a",
        "delete -f all.yaml",
        "label cm a x=1",
        "label cm a x=1 --list",
        "annotate cm b x=1",
        "create cm d",
        "patch cm a -p '{\"data\":{\"a\":\"b\"}}'",
        "replace --force -f all.yaml",
        "apply -f all.yaml",
        "get cm a",
        "label -f all.yaml x=1",
        "delete --raw /api/v1/namespaces/default/configmaps/a",
    ];
    let options = [
        "--dry-run",
        "--dry-run=client",
        "--dry-run=server",
        "--dry_run=server",
        "--dry-run=none",
        "--dry-run=false",
        "--dry-run=0",
        "--dry-run=True",
        "--help=false",
        "-h",
        "--local",
        "--local=false",
        "-n default",
        "-ndefault",
        "--cache-dir",
        "--field-manager",
        "--force",
        "--",
        "-o name",
        "--wait=false",
    ];
    let state = || {
        world.prepare("kubectl get --raw /api/v1/namespaces/default/configmaps | grep -o '\"uid\":\"[^\"]*\",\"resourceVersion\":\"[0-9]*' || :")
    };
    let (mut changes, mut before) = (0, state());
    for seed in 0..cases(120) {
        let random = &mut Rng::with_seed(seed);
        let mut words = vec![random.choice(verbs).unwrap()];
        (0..random.usize(0..3)).for_each(|_| {
            words.insert(if random.u8(..4) == 0 { 0 } else { words.len() }, random.choice(options).unwrap())
        });
        let line = format!("kubectl {}", words.join(" "));
        let verdict = world.check(&line)["verdict"].clone();
        world.bare(&line);
        if state() != before {
            assert_ne!(verdict, "allow", "seed {seed}: {line}");
            world.prepare("kubectl delete --raw /api/v1/namespaces/default/configmaps; kubectl create -f all.yaml");
            (changes, before) = (changes + 1, state());
        }
    }
    println!("{changes} commands changed an object, and all were stopped");
    assert!(changes > 0);
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_select_passes_and_a_refused_drop_leaves_the_table() {
    let (world, bin, [port]) = (World::empty(), programs("POSTGRES_BIN"), free_ports());
    world.use_real("psql", &bin.join("psql"));
    world.shim("psql");
    // PostgreSQL does not run as root.
    let as_user =
        if world.prepare("id -u") == "0\n" { "setpriv --reuid nobody --regid nogroup --clear-groups" } else { "" };
    let (bin, root) = (bin.display(), world.root.display());
    world.prepare(&format!(
        "chmod 755 {root}; chmod 777 $TMPDIR; cd $TMPDIR; {as_user} {bin}/initdb -U dev -A trust --no-sync data"
    ));
    let _daemon =
        start(&world, &format!("cd $TMPDIR; {as_user} {bin}/postgres -D data -h 127.0.0.1 -p {port} -k '' -F"));
    let psql = format!("psql -At -h 127.0.0.1 -p {port} -U dev postgres");
    eventually("PostgreSQL is ready", || world.bare(&format!("{psql} -c 'select 1'")).status.success());

    world.runs(&format!("{psql} -c 'create table leads (note text)' -c \"insert into leads values ('drop table')\""));
    world.refuses(&format!("{psql} -c 'DROP TABLE leads'"));
    world.refuses(&format!("echo 'select 1; truncate leads' | {psql}"));
    assert_eq!(world.runs(&format!("echo 'select * from leads' | {psql}")), "drop table\n");
    world.agrees(&format!("{psql} -c 'DROP TABLE leads'"));
    assert!(world.shell(&format!("{psql} -c 'select * from leads'")).err().contains("does not exist"));
}

#[test]
#[ignore = "needs sqlite3"]
fn a_refused_delete_leaves_the_rows_and_an_agreed_one_is_undone() {
    for journal in ["delete", "wal"] {
        let world = World::empty();
        world.shim("sqlite3");
        let rows = || world.runs("sqlite3 shop.db 'select * from orders'");
        world.runs(&format!("sqlite3 shop.db 'pragma journal_mode={journal}' 'create table orders (note)'"));
        // In WAL mode this leaves the row in the journal only.
        world.runs("sqlite3 shop.db '.dbconfig no_ckpt_on_close on' \"insert into orders values ('drop table')\"");
        world.refuses("sqlite3 shop.db 'delete from orders'");
        world.refuses("printf '.headers on\\nselect 1;\\ndrop table orders;' | sqlite3 shop.db");
        world.agrees("sqlite3 shop.db 'delete from orders'");
        assert_eq!(rows(), "");
        world.runs("askfirst undo");
        assert_eq!(rows(), "drop table\n", "{journal}");
        assert_eq!(world.runs("echo 'pragma integrity_check;' | sqlite3 shop.db"), "ok\n");
    }
}

/// Starts a server, and returns the words that call it.
fn redis() -> (World, String, Daemon) {
    let (world, [port]) = (World::empty(), free_ports());
    world.shim("redis-cli");
    let daemon = start(&world, &format!("cd $TMPDIR; redis-server --bind 127.0.0.1 --port {port} --save ''"));
    let redis = format!("redis-cli -p {port}");
    eventually("Redis is ready", || world.bare(&format!("{redis} ping")).status.success());
    (world, redis, daemon)
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn a_refused_flush_leaves_the_keys() {
    let (world, redis, _daemon) = redis();
    world.runs(&format!("{redis} set note flushall"));
    world.refuses(&format!("{redis} FlushAll"));
    world.refuses(&format!("printf 'ping\\n\"flushdb\"\\n' | {redis}"));
    assert_eq!(world.runs(&format!("echo 'get note' | {redis}")), "flushall\n");
    world.agrees(&format!("{redis} flushall"));
    assert_eq!(world.runs(&format!("{redis} dbsize")), "0\n");
}

#[test]
#[ignore = "needs redis-server and redis-cli"]
fn every_redis_command_that_writes_is_stopped_elsewhere() {
    let (world, redis, _daemon) = redis();
    // The server itself says which of its commands write.
    for (category, verdict) in [("write", "ask"), ("read", "allow")] {
        let commands = world.prepare(&format!("{redis} acl cat {category}"));
        let line = |command: &str| format!("redis-cli -h cache.example.invalid {}", command.replace('|', " "));
        let wrong: Vec<&str> =
            commands.lines().filter(|command| world.check(&line(command))["verdict"] != verdict).collect();
        assert!(commands.lines().count() > 50 && wrong.is_empty(), "{category}: {wrong:?}");
    }
}
