//! Judges the first connection of a sealed run to a database or a mail server that is not local.

use serde::{Deserialize, Serialize};

use super::finding::Finding;
use super::scene::Scene;
use crate::call::Call;
use crate::failure::Result;
use crate::policy::builtin::Id;
use crate::policy::names;
use crate::text::{listed, matches};
use crate::tools::sql::Server;
use crate::tools::{self, Effect, ToolWorld};

/// A connection that a process is about to make.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Connection {
    /// The server's name, if one is known, and else its address.
    pub host: String,
    pub address: String,
    pub port: u16,
    /// Where the program has that from, such as `DATABASE_URL in .env`.
    pub source: Option<String>,
    /// The program on this machine that passes it on.
    pub tunnel: Option<String>,
}

impl Connection {
    /// Names the server, which is what a yes is for.
    pub fn server(&self) -> String {
        with_port(&self.host, self.port)
    }
}

fn with_port(host: &str, port: u16) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

/// Whether all that `call` sends was judged when it started.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only a seal asks"))]
pub fn has_been_judged(world: &dyn ToolWorld, call: &Call, connection: &Connection) -> Result<bool> {
    if listed(names::DATABASE_READERS, call.program()) {
        return Ok(true);
    }
    if !listed(names::DATABASE_CLIENTS, call.program()) {
        return Ok(false);
    }
    // Its own settings may have led a client elsewhere, whose writes were taken for local ones.
    let is_unjudged = |effect: &Effect| match effect {
        Effect::Sql(_, Server::At(_)) => connection.tunnel.is_none(),
        Effect::Sql(_, Server::Local) | Effect::Change | Effect::Unknown(_) => true,
        _ => false,
    };
    Ok(!tools::read(call, None, world)?.effects.iter().any(is_unjudged))
}

/// Reports the rule for `connection`, which the process of `call` makes, unless the policy has the server among ours.
pub fn judge(scene: &mut Scene, call: &Call, connection: &Connection) -> Result<()> {
    let Connection { host, address, port, source, tunnel } = connection;
    let is_listed = |entry: &String| {
        let entry =
            entry.split_once("://").map_or(entry.as_str(), |(_, rest)| rest).trim_end_matches('/').to_lowercase();
        [host, address].iter().any(|name| matches(&entry, name) || matches(&entry, with_port(name, *port)))
    };
    if scene.policy()?.our_hosts.iter().any(is_listed) {
        return Ok(());
    }
    let mut finding = Finding::from(Id::SealConnection);
    finding.destination = format!("at {}", connection.server());
    let mut details = Vec::from_iter((host != address).then(|| format!("that is {address}")));
    details.extend(tunnel.iter().map(|program| format!("{program} passes it on")));
    details.push(
        source.as_ref().map_or("its address is in no variable or .env file".into(), |source| {
            format!("its address is from {source}")
        }),
    );
    // A yes is for the server, whichever program comes next.
    finding.first_of_many = Some(format!("{} connects: {}", call.program(), details.join("; ")));
    scene.report(finding)
}
