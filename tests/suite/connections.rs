//! Under a seal, the first connection to a database or a mail server that is not local asks.

use crate::world::{Said, World, lacks_seal};

/// Makes a second network, in which `db.example.invalid` has these two addresses and listens on some ports.
const NETWORK: &str = r#"set -e; ip link set lo up
printf '127.0.0.1 localhost\n192.0.2.2 db.example.invalid\n2001:db8::2 db.example.invalid\n' >~/hosts; mount --bind ~/hosts /etc/hosts
unshare --net python3 -c 'import socket, time
held = [socket.create_server(("", port), family=socket.AF_INET6, dualstack_ipv6=True) for port in (5432, 587, 8080, 7000)]
print(flush=True); time.sleep(100)' >~/ready 2>&1 & far=$!; trap 'kill $(jobs -p)' EXIT
until [ -s ~/ready ]; do sleep 0.05; done; ip link add near type veth peer name far netns $far
give() { $3 ip address add 192.0.2.$2/24 dev $1; $3 ip address add 2001:db8::$2/64 dev $1 nodad; $3 ip link set $1 up; }
give near 1; give far 2 "nsenter -t $far -n"; set +e
sealed() { askfirst run --seal -- "$@" </dev/null; echo "= $?"; }
approve() { { until grep -qs y/N ~/shown; do sleep 0.05; done; echo y; } |
    script -qfec "askfirst approve $(askfirst pending --json | jq -r .id)" ~/shown >/dev/null; }
"#;
/// Connects in each of the ways that it is given, as `HOW,HOST,PORT`.
const CONNECT: &str = r#"#!/usr/bin/python3
import asyncio, socket, sys
for how, host, port in (word.split(",") for word in sys.argv[1:]):
    if how == "plain": socket.create_connection((host, int(port)))
    if how == "async": asyncio.run(asyncio.open_connection(host, int(port)))
    if how == "mapped": socket.socket(socket.AF_INET6).connect(("::ffff:" + host, int(port)))
    if how == "fast": socket.socket().sendto(b"x", socket.MSG_FASTOPEN, (host, int(port)))
    if how == "message": socket.socket().sendmsg([b"x"], [], socket.MSG_FASTOPEN, (host, int(port)))
    if how == "udp": socket.socket(type=socket.SOCK_DGRAM).connect((host, int(port)))
"#;

/// Runs `script` in that network. Returns the statuses of its sealed runs, and all that it has printed.
fn in_network(world: &World, script: &str) -> Option<(Vec<String>, String)> {
    if lacks_seal() || !world.bare("unshare -rn ip link add near type veth peer name far").status.success() {
        assert!(std::env::var_os("REQUIRE_SEAL").is_none(), "this machine can make no network");
        return None;
    }
    world.write("../script", [NETWORK, script].concat());
    world.write("../connect", CONNECT);
    let output = world.shell("chmod +x ~/connect; timeout 60 unshare -rnm bash ~/script 2>&1");
    let statuses = output.out().lines().filter_map(|line| line.strip_prefix("= ").map(String::from)).collect();
    Some((statuses, output.out()))
}

#[test]
fn every_way_to_connect_asks_and_other_connections_do_not() {
    let asked = "plain,192.0.2.2,5432 async,192.0.2.2,5432 async,2001:db8::2,5432 mapped,192.0.2.2,5432 \
        fast,192.0.2.2,5432 message,192.0.2.2,5432 plain,192.0.2.2,587";
    let passed = "plain,192.0.2.2,8080 async,2001:db8::2,8080 plain,192.0.2.2,7000 udp,192.0.2.2,5432";
    let script = format!("sealed ~/connect {passed}; for way in {asked}; do sealed ~/connect $way; done");
    let Some((statuses, said)) = in_network(&World::empty(), &script) else { return };
    assert_eq!(statuses, ["0", "1", "1", "1", "1", "1", "1", "1"], "{said}");
    assert_eq!(said.matches("askfirst: refused").count(), 7, "{said}");
}

#[test]
fn the_question_names_the_server_and_one_yes_covers_it_for_the_run() {
    let world = World::empty();
    world.write(".env.production", "DATABASE_URL=postgres://app:hunter2secret@db.example.invalid:7000/shop");
    let script = "sealed ~/connect plain,192.0.2.2,7000; approve
        sealed sh -c '~/connect async,2001:db8::2,7000 && ~/connect plain,192.0.2.2,7000'
        sealed ~/connect plain,192.0.2.2,7000";
    let Some((statuses, said)) = in_network(&world, script) else { return };
    assert_eq!(statuses, ["1", "0", "1"], "{said}");
    let said = Vec::from_iter(said.split_whitespace()).join(" ");
    for words in ["python3 connects", "at db.example.invalid:7000", "DATABASE_URL in .env.production"] {
        assert!(said.contains(words), "{said}");
    }
    assert!(!said.contains("hunter2secret"));
}

#[test]
fn a_program_that_tries_again_and_again_is_refused_once() {
    let script = "sealed bash -c 'for try in $(seq 40); do : </dev/tcp/192.0.2.2/5432; done'; askfirst status";
    let Some((_, said)) = in_network(&World::empty(), script) else { return };
    assert_eq!((said.matches("askfirst: refused").count(), said.contains("hold      none")), (1, true), "{said}");
}

#[test]
fn a_shared_database_can_be_declared() {
    let world = World::empty();
    world.policy("facts.our_hosts = ['db.example.invalid:5432']");
    let script = "sealed ~/connect plain,192.0.2.2,5432 plain,2001:db8::2,5432; sealed ~/connect plain,192.0.2.2,587";
    let Some((statuses, said)) = in_network(&world, script) else { return };
    assert_eq!(statuses, ["0", "1"], "{said}");
}

#[test]
fn a_tunnel_asks_and_a_tests_own_server_does_not() {
    let script = "cp /usr/bin/python3 ~/ssh; ~/ssh -m http.server 5433 >/dev/null 2>&1 &
        until ~/connect plain,localhost,5433 2>/dev/null; do sleep 0.05; done; sealed ~/connect plain,127.0.0.1,5433
        sealed python3 -c 'import socket; s = socket.create_server((\"\", 5432)); socket.create_connection((\"127.0.0.1\", 5432))'";
    let Some((statuses, said)) = in_network(&World::empty(), script) else { return };
    assert_eq!((statuses, said.contains("ssh passes it on")), (vec!["1".into(), "0".into()], true), "{said}");
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn a_client_whose_statements_have_been_judged_is_not_asked_again() {
    let world = World::empty();
    let psql = crate::servers::programs("POSTGRES_BIN").join("psql");
    world.use_real("psql", &psql);
    let script = format!(
        "export PGCONNECT_TIMEOUT=1 PGHOST=192.0.2.2; sealed psql -c 'select 1'; sealed sh -c 'echo select 1 | psql'
        echo MIDDLE; sealed script -qec '{}' /dev/null",
        psql.display()
    );
    let Some((_, said)) = in_network(&world, &script) else { return };
    let (judged, unseen) = said.split_once("MIDDLE").unwrap();
    assert_eq!((judged.matches("timeout expired").count(), unseen.contains("seal.connection")), (2, true), "{said}");
}
