//! Real curl against a recording server on loopback, which stands in for every host as its proxy.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use crate::world::{Said, World, cases, real};

/// `METHOD TARGET`, and the body.
type Request = (String, Vec<u8>);

struct Server {
    port: u16,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    fn start(world: &World) -> Self {
        world.use_real("curl", &real("curl"));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().map(Result::unwrap) {
                let mut reader = BufReader::new(&stream);
                let head: Vec<String> =
                    reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length =
                    head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok()).unwrap_or(0);
                let mut body = vec![0; length];
                let _ = (&stream).write_all(if head.iter().any(|line| line.starts_with("Expect")) {
                    b"HTTP/1.1 100 Go\r\n\r\n"
                } else {
                    b""
                });
                let _ = reader.read_exact(&mut body);
                requests
                    .lock()
                    .unwrap()
                    .extend(head.first().map(|line| (line.trim_end_matches(" HTTP/1.1").to_owned(), body)));
                let _ = (&stream)
                    .write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\nConnection: close\r\n\r\ntouch ran\n");
            }
        });
        server
    }

    fn proxied(&self, line: &str) -> String {
        format!("export http_proxy=127.0.0.1:{}; {line}", self.port)
    }

    fn take(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

#[test]
fn a_refused_request_is_never_sent_and_an_approved_one_arrives_whole() {
    let world = World::new("");
    let server = Server::start(&world);
    world.runs(&format!("curl -s -X DELETE 127.0.0.1:{}/local", server.port));
    let line = server.proxied("printf 'a\\0b' | curl -s --data-binary @- http://api.example.invalid/far");
    world.approves(&line);
    assert_eq!(server.take(), [("DELETE /local".into(), vec![])]);
    world.runs(&line);
    assert_eq!(server.take(), [("POST http://api.example.invalid/far".into(), b"a\0b".into())]);
}

#[test]
fn a_download_does_not_reach_a_shell() {
    let world = World::new("");
    let server = Server::start(&world);
    assert!(
        world.shell(&server.proxied("curl -s example.invalid/i.sh | sh")).err().contains("shell.download")
            && !world.has("ran")
    );
}

#[test]
fn a_download_over_a_file_is_undone() {
    let world = World::new("");
    let server = Server::start(&world);
    world.runs(&server.proxied("curl -so notes.txt example.invalid/a && grep -q touch notes.txt && askfirst undo"));
    assert_eq!(world.read("notes.txt"), "idea\n");
}

#[test]
fn every_request_that_writes_was_predicted_with_its_method_and_url() {
    let world = World::new(
        "printf 'request = \"PATCH\"\\n' >patch.cfg; printf -- '-d a=1\\nurl: http://c.invalid/cfg\\n' >post.cfg",
    );
    let server = Server::start(&world);
    let options = [
        "-X DELETE",
        "-XPUT",
        "-sSX POST",
        "--request GET",
        "--REQUEST PATCH",
        "-d a=1",
        "--data-bin @notes.txt",
        "--json {}",
        "--js {}",
        "--data-urlencode a=b",
        "-F a=b",
        "--form-string a=b",
        "-T notes.txt",
        "--up notes.txt",
        "-G",
        "--get",
        "--no-get",
        "-I",
        "-K patch.cfg",
        "-K post.cfg",
        "--next",
        "-:",
        "-g",
        "-H 'A: -d'",
        "-A -XDELETE",
        "-o /dev/null",
        "-e -d",
        "-s",
        "-L",
        "--url http://b.invalid/u",
        "--request-target /t",
        "http://b.invalid/dir/",
        "'a.invalid/[1-2]'",
        "'http://{a,b}.invalid/s'",
    ];
    let (mut writes, mut reads) = (0, 0);
    for seed in 0..cases(150) {
        let random = &mut Rng::with_seed(seed);
        let mut words: Vec<&str> =
            (0..random.usize(1..5)).map(|_| random.choice(options).unwrap()).chain(["http://a.invalid/x"]).collect();
        random.shuffle(&mut words);
        let line = server.proxied(&format!("curl {}", words.join(" ")));
        let report = world.check(&line);
        let findings = report["parts"].as_array().unwrap().iter().flat_map(|part| part["findings"].as_array().unwrap());
        let predicted: Vec<String> =
            findings.map(|finding| finding["names"][0].as_str().unwrap().replace("http://", "")).collect();
        let is_accepted = world.bare(&line).status.success();
        let sent: Vec<String> = server
            .take()
            .into_iter()
            .map(|request| request.0.replace("http://", ""))
            .filter(|request| !request.starts_with("GET") && !request.starts_with("HEAD"))
            .collect();
        for request in &sent {
            let (method, target) = request.split('?').next().unwrap().split_once(' ').unwrap();
            let fits = |named: &String| named.starts_with(method) && named.split('?').next().unwrap().ends_with(target);
            assert!(predicted.iter().any(fits), "seed {seed}: {line} sent {request}, and {predicted:?} was predicted");
        }
        writes += sent.len();
        if is_accepted && sent.is_empty() {
            assert!(predicted.is_empty(), "seed {seed}: {line} only read, and {predicted:?} was predicted");
            reads += 1;
        }
    }
    println!("{writes} writes, all predicted; {reads} commands only read, and none was stopped");
    assert!(writes > 0 && reads > 0);
}
