//! The manual is true: its transcripts run as shown, its policies load, and its links lead somewhere.

use crate::database_server::{Kind, Shop};
use crate::stand_in::{Guarded, StandIn};
use crate::transcript::{Page, in_repository};
use crate::world::{BINARY, World, lacks_seal};

const CART: &str = "def total(items):\n    return sum(items)\n\n\ndef count(items):\n    return len(items)\n";
const ROUND: &str = "sed -i 's/sum(items)/round(sum(items), 2)/' src/cart.py";
const TIDY: [&str; 2] = ["sed -i '/^def count/,$d' src/cart.py", "python3 scripts/tidy.py"];

/// The project that every page is about. Its orders are in no commit.
fn shop() -> World {
    let world = World::empty();
    world.use_real("askfirst", BINARY.as_ref());
    world.write("src/cart.py", format!("import math\n\n\n{CART}"));
    world.write("scripts/tidy.py", "import shutil\nshutil.rmtree('data')\n");
    world.prepare(
        "git init -qb main; echo '# Shop' >README.md; git add .; git -c user.name=Dev -c user.email=dev@example.com commit -qm Start
        mkdir data ~/Documents; seq 120 >data/orders.csv; echo essay >~/Documents/essay.txt",
    );
    world
}

/// Two prompts, and then an edit of the person's.
fn afternoon(world: &World, agent: &mut StandIn) {
    agent.turn("Round the total to cents", &[ROUND]);
    agent.turn("Tidy up the project", &TIDY);
    world.prepare("sed -i '1s/math/decimal/' src/cart.py");
}

/// Runs the one transcript of the page `name` in the shop, after `before`.
fn one_transcript(name: &str, before: impl FnOnce(&World)) {
    let world = shop();
    before(&world);
    let mut page = Page::open(&world, name);
    page.runs();
    page.finish();
}

#[test]
fn the_readme() {
    if !lacks_seal() {
        one_transcript("README.md", |world| afternoon(world, &mut StandIn::start(world, Guarded::SealAndHook)));
    }
}

#[test]
fn the_guide() {
    if lacks_seal() {
        return;
    }
    let world = shop();
    let mut page = Page::open(&world, "docs/guide.md");
    let mut agent = StandIn::start(&world, Guarded::SealAndHook);
    agent.prompt("Clean up");
    page.quotes(&agent.refusal("rm -rf data"));
    page.runs();
    assert!(agent.tries("rm -rf data"));
    drop(agent);
    page.runs();
    assert!(world.has("data/orders.csv"));

    afternoon(&world, &mut StandIn::start(&world, Guarded::SealAndHook));
    page.runs();
    assert_eq!(
        world.read("src/cart.py"),
        format!("import decimal\n\n\n{}", CART.replace("sum(items)", "round(sum(items), 2)"))
    );

    let mut agent = StandIn::start(&world, Guarded::SealAndHook);
    agent.turn("Add discounts", &["echo 'RATE = 0.1' >src/discount.py", "echo 'With discounts.' >>README.md"]);
    agent.refusal("git clean -fd data");
    drop(agent);
    page.runs();
    page.runs();
    page.finish();
    assert!(!world.has("src/discount.py"));
}

#[test]
fn going_back() {
    one_transcript("docs/undo.md", |world| {
        StandIn::start(world, Guarded::Hook).turn("Round the total to cents", &[ROUND]);
    });
}

#[test]
fn answering() {
    one_transcript("docs/approvals.md", |world| drop(world.refuses("rm -rf data")));
}

#[test]
fn what_asks() {
    one_transcript("docs/gated.md", |_| {});
}

#[test]
fn sealing() {
    if !lacks_seal() {
        one_transcript("docs/seal.md", |_| {});
    }
}

#[test]
fn mcp_tools() {
    one_transcript("docs/mcp.md", |_| {});
}

#[test]
fn changing_the_rules() {
    one_transcript("docs/policy.md", |_| {});
}

#[test]
fn setting_up_agents() {
    one_transcript("docs/agents.md", |world| world.program("claude", ""));
}

#[test]
fn teams() {
    one_transcript("docs/teams.md", |_| {});
}

#[test]
#[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
fn databases() {
    let shop = Shop::new(Kind::Postgres);
    shop.world.use_real("askfirst", BINARY.as_ref());
    shop.world.program("pytest", &shop.line("delete from orders"));
    StandIn::start(&shop.world, Guarded::Hook).turn("Fix the failing test", &["pytest"]);
    let mut page = Page::open(&shop.world, "docs/databases.md");
    page.shows_as(&format!(":{}/", shop.port), ":5432/");
    page.runs();
    page.finish();
}

fn pages() -> Vec<(std::path::PathBuf, String)> {
    let docs = std::fs::read_dir(in_repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let all = docs.chain(["README.md", "CHANGELOG.md"].map(in_repository));
    let pages = all.filter(|path| path.extension() == Some("md".as_ref()));
    pages.map(|path| (path.clone(), std::fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_policy_on_a_page_loads_and_its_examples_hold() {
    let world = shop();
    world.write("../team/askfirst.toml", "");
    for (path, text) in pages() {
        for block in text.split("```toml\n").skip(1) {
            world.policy(block.split("```").next().unwrap());
            let output = world.askfirst(&["rules", "test"], "");
            assert!(output.status.success(), "{}: {output:?}", path.display());
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    for (path, text) in pages() {
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            if link.starts_with("https://") {
                continue;
            }
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists(), "{}: {link}", path.display());
            let is_it = |line: &str| {
                let words = line.trim_start_matches("## ").to_lowercase().replace(' ', "-");
                line.starts_with("## ") && words.replace([',', '\'', '.'], "") == heading
            };
            let has_heading = heading.is_empty() || std::fs::read_to_string(target).unwrap().lines().any(is_it);
            assert!(has_heading, "{}: {link}", path.display());
        }
    }
}
