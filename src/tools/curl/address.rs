//! A URL as curl reads it, and the peer that a request to it really reaches.

use url::Host;

use crate::call::Env;
use crate::call::flags::Args;

/// More requests than this are shown as their pattern.
const MOST_EXPANSIONS: usize = 100;

/// A browser's parser would end the host at a backslash. curl does not, so this splits by hand.
#[derive(Debug, Clone)]
pub struct Address {
    pub scheme: String,
    pub host: String,
    pub port: String,
    /// With the query.
    pub path: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Peer {
    Loopback,
    /// The host that the URL names.
    Named,
    /// A proxy, which passes it on to the host that the URL names.
    Proxy(String),
    /// Some other host, or a socket.
    Redirected(String),
}

impl Address {
    pub fn parse(url: &str, default_scheme: Option<&str>) -> Self {
        let is_scheme =
            |scheme: &str| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte));
        let (scheme, rest) = url.split_once(":/").filter(|parts| is_scheme(parts.0)).unwrap_or(("", url));
        let rest = if scheme.eq_ignore_ascii_case("file") {
            rest.strip_prefix('/')
                .filter(|_| rest.starts_with("//") || rest.starts_with("/localhost/"))
                .map_or(format!("/{rest}"), String::from)
        } else {
            rest.trim_start_matches('/').into()
        };
        let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (host, port) = split_port(authority.rsplit('@').next().unwrap_or_default());
        let guessed = ["ftp", "dict", "ldap", "imap", "smtp", "pop3"]
            .into_iter()
            .find(|name| host.starts_with(&format!("{name}.")));
        let scheme =
            if scheme.is_empty() { default_scheme.or(guessed).unwrap_or("http") } else { scheme }.to_lowercase();
        let usual = if scheme == "https" { "443" } else { "80" };
        Self {
            host: host.to_lowercase(),
            port: if port.is_empty() { usual } else { port }.into(),
            scheme,
            path: path.into(),
        }
    }

    pub fn peer(&self, args: &Args, env: &Env) -> Peer {
        if let Some(socket) = args.value("--unix-socket").or(args.value("--abstract-unix-socket")) {
            return Peer::Redirected(socket.display());
        }
        let (mut host, mut port) = (self.host.clone(), self.port.clone());
        let fits = |given: &str, actual: &str| given.is_empty() || given == "*" || given.eq_ignore_ascii_case(actual);
        let routes =
            |name| args.values(name).map(|route| route.text().trim_start_matches('+').to_owned()).collect::<Vec<_>>();
        let route = |route: &str, host: &str, port: &str| {
            let (from_host, rest) = split_port(route);
            let (from_port, to) = rest.split_once(':')?;
            (route.contains('\0') || (fits(from_host, host) && fits(from_port, port))).then(|| to.to_owned())
        };
        if let Some(to) = routes("--connect-to").iter().find_map(|entry| route(entry, &host, &port)) {
            let (to_host, to_port) = split_port(&to);
            for (field, value) in
                [(&mut host, to_host), (&mut port, to_port)].into_iter().filter(|pair| !pair.1.is_empty())
            {
                *field = value.into();
            }
        }
        let reached = routes("--resolve").iter().rev().find_map(|entry| route(entry, &host, &port)).unwrap_or(host);
        match self.proxy(args, env) {
            // A proxy passes the request on, so a local one makes nothing local.
            Some(proxy) if !is_loopback(&proxy) || !is_loopback(&self.host) => Peer::Proxy(proxy),
            _ if reached.split(',').all(is_loopback) => Peer::Loopback,
            _ if reached == self.host => Peer::Named,
            _ => Peer::Redirected(reached),
        }
    }

    fn proxy(&self, args: &Args, env: &Env) -> Option<String> {
        let exempt = args
            .value("--noproxy")
            .cloned()
            .or_else(|| env.filled("no_proxy"))
            .or_else(|| env.filled("NO_PROXY"))
            .unwrap_or_default();
        let host = self.host.trim_matches(['[', ']']);
        let covers = |entry: &str| {
            entry == "*"
                || entry == host
                || host.ends_with(&format!(".{entry}"))
                || (entry.starts_with("127.0.0.0/") && is_loopback(host))
        };
        if exempt.text().to_lowercase().split([',', ' ']).map(|entry| entry.trim_start_matches('.')).any(covers) {
            return None;
        }
        let given = args
            .last_of("--proxy --proxy1.0 --socks4 --socks4a --socks5 --socks5-hostname")
            .or(args.last_of("--preproxy"));
        // curl ignores HTTP_PROXY, which a CGI client could set.
        let upper = (self.scheme != "http").then(|| format!("{}_PROXY", self.scheme.to_uppercase()));
        let mut names =
            [format!("{}_proxy", self.scheme)].into_iter().chain(upper).chain(["all_proxy".into(), "ALL_PROXY".into()]);
        let proxy =
            given.and_then(|name| args.value(name)).cloned().or_else(|| names.find_map(|name| env.filled(&name)))?;
        (!proxy.bytes().is_empty()).then(|| Self::parse(&proxy.text(), None).host)
    }
}

fn split_port(text: &str) -> (&str, &str) {
    let start = if text.starts_with('[') { text.find(']').unwrap_or(0) } else { 0 };
    text[start..].find(':').map_or((text, ""), |colon| (&text[..start + colon], &text[start + colon + 1..]))
}

/// Whether `host` is this machine, in any spelling of the address.
pub fn is_loopback(host: &str) -> bool {
    let bracketed = if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host.into() };
    match Host::parse(&bracketed) {
        Ok(Host::Domain(name)) => crate::text::listed("localhost localhost. *.localhost", name),
        Ok(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
        Ok(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => false,
    }
}

/// The URLs that `{a,b}` and `[1-3]` stand for. `None` where they are too many.
pub fn expand(pattern: &str) -> Option<Vec<String>> {
    let (mut urls, mut rest) = (vec![String::new()], pattern);
    while let Some(open) = rest.find(['{', '[']) {
        let is_set = rest[open..].starts_with('{');
        let Some(close) = rest[open..].find(if is_set { '}' } else { ']' }).map(|length| open + length) else { break };
        let inside = &rest[open + 1..close];
        let choices = if is_set { Some(inside.split(',').map(String::from).collect()) } else { range(inside) };
        let choices: Vec<String> = choices.unwrap_or_else(|| vec![rest[open..=close].into()]);
        if urls.len() * choices.len() > MOST_EXPANSIONS {
            return None;
        }
        urls = urls
            .iter()
            .flat_map(|url| choices.iter().map(move |choice| format!("{url}{}{choice}", &rest[..open])))
            .collect();
        rest = &rest[close + 1..];
    }
    Some(urls.into_iter().map(|url| url + rest).collect())
}

fn range(text: &str) -> Option<Vec<String>> {
    let (ends, step) = text.split_once(':').unwrap_or((text, "1"));
    let ((from, to), step) = (ends.split_once('-')?, step.parse::<usize>().ok()?.max(1));
    Some(match (from.parse::<u64>(), to.parse::<u64>(), from.parse::<char>(), to.parse::<char>()) {
        (Ok(first), Ok(last), ..) => (first..=last)
            .step_by(step)
            .take(MOST_EXPANSIONS + 1)
            .map(|number| format!("{number:0width$}", width = from.len()))
            .collect(),
        (.., Ok(first), Ok(last)) => (first..=last).step_by(step).take(MOST_EXPANSIONS + 1).map(String::from).collect(),
        _ => return None,
    })
}
