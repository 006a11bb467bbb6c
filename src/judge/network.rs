//! Requests and SQL statements that write.

use super::Scene;
use super::finding::Finding;
use crate::call::Input;
use crate::facts::input;
use crate::failure::Result;
use crate::policy::builtin::Id;
use crate::policy::names;
use crate::text::mask::mask;
use crate::text::{matches, shorten};
use crate::tools::curl::Request;
use crate::tools::curl::address::Peer;
use crate::tools::sql::{Kind, Statement};

impl Scene<'_> {
    pub(super) fn request(&mut self, request: &Request) -> Result<()> {
        let (policy, address) = (self.policy()?, &request.address);
        let host = if matches!(request.peer, Peer::Redirected(_)) { "" } else { address.host.as_str() };
        let is_listed = |pattern: &String, is_whole_host: bool| {
            let pattern = pattern.split_once("://").map_or(pattern.as_str(), |parts| parts.1);
            let (hosts, paths) = pattern.split_at(pattern.find('/').unwrap_or(pattern.len()));
            let (hosts, paths) = (&hosts.to_lowercase(), if paths == "/" && is_whole_host { "" } else { paths });
            let path = crate::gate::normalise(address.path.split(['?', '#']).next().unwrap_or_default());
            (matches(hosts, host) || matches(hosts, format!("{host}:{}", address.port)))
                && (paths.is_empty() || matches(paths, path))
        };
        let is_known = !host.is_empty() && !host.contains('\0');
        if is_known && request.method == "POST" && policy.read_only_posts.iter().any(|entry| is_listed(entry, false)) {
            return Ok(());
        }
        let is_ours = (request.peer == Peer::Loopback && !self.context.remote)
            || (is_known && policy.our_hosts.iter().any(|entry| is_listed(entry, true)));
        let mut finding = Finding::from(if is_ours { Id::CurlLocalWrite } else { Id::CurlWrite }).about(&request.url);
        finding.names.push(format!("{} {}", request.method, request.url));
        finding.target = match &request.peer {
            Peer::Proxy(peer) | Peer::Redirected(peer) => format!("for {}, by way of {peer}", address.host),
            _ => format!("on {}", address.host),
        }
        .replace('\0', "…");
        finding.standing = finding.names.concat();
        // Stdin is read only when somebody has to look at it.
        let asks = crate::judge::class::of_rule(policy, &finding.rule, finding.layer, self.call.program()).0
            > crate::policy::rule::Class::Auto;
        for part in request.body.iter().filter(|_| asks) {
            let from = if let Input::File(path) = part { format!(" from {}", path.display()) } else { String::new() };
            let (head, digest) = input::sample(self.caller, part, self.context)
                .unwrap_or_else(|| ("(not known yet)".into(), String::new()));
            let is_secret =
                matches!(part, Input::File(path) if crate::facts::disposable::is_secret(path.display().as_ref()));
            let text = String::from_utf8_lossy(&head).replace('\0', "…");
            let text = if is_secret || text.contains(['\u{fffd}']) || text.contains("PRIVATE KEY") {
                "(not shown)".into()
            } else {
                mask(text.trim_end())
            };
            finding.names.push(format!("body{from}: {}", shorten(&text, 300)));
            finding.inputs.push(digest);
        }
        self.report(finding)
    }

    pub(super) fn sql(&mut self, statement: &Statement, is_local: bool) -> Result<()> {
        let id = match statement.kind {
            Kind::Destroy => Id::SqlDestroy,
            _ if is_local => Id::SqlLocalWrite,
            _ => Id::SqlWrite,
        };
        let earlier = self.findings.iter_mut().find(|finding| finding.rule.id == id.rule().id);
        if let Some(finding) = earlier {
            finding.names.push(statement.text.clone());
            finding.inputs.push(statement.digest.clone());
            return Ok(());
        }
        let settings = names::DATABASE_VARIABLES
            .split(' ')
            .filter_map(|name| Some(format!("{name}={}", self.context.env.filled(name)?.display())));
        let target = settings.collect::<Vec<_>>().join(" ");
        let target = if target.is_empty() { target } else { format!("with {target}") };
        self.report(
            Finding { target, inputs: vec![statement.digest.clone()], ..id.into() }.naming([statement.text.clone()]),
        )
    }
}
