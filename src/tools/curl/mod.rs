//! curl: each request that it would send, and each file that it would overwrite.

pub mod address;
mod config;
mod options;

use super::{Effect, Reading, World, graphql, input};
use crate::call::flags::Args;
use crate::call::{Arg, Call, Context, Input};
use crate::failure::Result;
use crate::text::listed;
use address::{Address, Peer};

const DATA: &str = "--data --data-* --json";
const FOR_ONE_URL: &str = "--url --upload-file --output --remote-name";
const FORMS: &str = "--form --form-string";
const OUTPUT_FILES: &str = "--dump-header --cookie-jar --trace --trace-ascii --stderr --etag-save --libcurl";
const SAFE_METHODS: &str = "GET HEAD OPTIONS TRACE PROPFIND REPORT SEARCH QUERY";
/// Commands of FTP, SFTP and the mail protocols that only read.
const SAFE_COMMANDS: &str = "LIST NLST MLSD MLST PWD CWD SYST STAT FEAT SIZE MDTM NOOP HELP OPTS TYPE STATVFS VRFY EXPN \
    CAPA CAPABILITY UIDL TOP RETR EXAMINE SEARCH STATUS LSUB FETCH";

/// A request that writes.
#[derive(Debug)]
pub struct Request {
    pub method: String,
    pub url: String,
    pub address: Address,
    pub peer: Peer,
    pub body: Vec<Input>,
}

pub fn read(call: &Call, world: &dyn World) -> Result<Reading> {
    let options = config::Options::of(call, world);
    let mut groups = vec![Args::default()];
    let mut has_url = false;
    for flag in options.flags {
        match groups.last_mut() {
            Some(group) if flag.name != "--next" || !has_url => {
                has_url |= flag.name == "--url";
                group.flags.push(flag);
            }
            _ => {
                has_url = false;
                groups.push(Args::default());
            }
        }
    }
    if groups.iter().any(|group| group.has_any("--help --version --manual")) {
        return Ok(Reading::default());
    }
    let mut effects: Vec<Effect> = options.unread.iter().map(|(file, cause)| super::unread(file, *cause)).collect();
    for group in &mut groups {
        group.operands = group.values("--url").cloned().collect();
        effects.extend(transfers(group, &call.context, world));
    }
    Ok(Reading { effects, commands: groups })
}

fn transfers(group: &Args, context: &Context, world: &dyn World) -> Vec<Effect> {
    let mut effects = Vec::new();
    let overwrite = |path: Arg| (!path.is("-")).then_some(Effect::Write { path, truncates: true });
    let mut uploads = group.values("--upload-file");
    let mut outputs = group.flags.iter().filter(|flag| listed("--output --remote-name", &*flag.name));
    // Each URL looks through the options, so those that come once for each URL are left out of them.
    let shared = group.flags.iter().filter(|flag| !listed(FOR_ONE_URL, &*flag.name));
    let args = &Args { flags: shared.cloned().collect(), ..Args::default() };
    for pattern in &group.operands {
        let (upload, output) = (uploads.next().filter(|file| !file.bytes().is_empty()), outputs.next());
        let urls = if args.has("--globoff") { None } else { address::expand(&pattern.text()) };
        for url in urls.unwrap_or_else(|| vec![pattern.text().into()]) {
            let address = Address::parse(&url, args.value("--proto-default").map(Arg::text).as_deref());
            let path = address.path.split(['?', '#']).next().unwrap_or_default();
            let remote_name =
                output.map_or(args.has("--remote-name-all"), |flag| flag.on) && !args.has("--remote-header-name");
            let name = output
                .and_then(|flag| flag.value.clone())
                .or(remote_name.then(|| Arg::new(Arg::from(path).basename())));
            let name = name.filter(|_| !args.has_any("--no-clobber --skip-existing --continue-at"));
            let dir = args.value("--output-dir").map(|dir| [dir.bytes(), b"/"].concat()).unwrap_or_default();
            effects.extend(name.and_then(|name| overwrite(Arg::new([&dir, name.bytes()].concat()))));
            if address.scheme == "file" {
                let appended = upload.filter(|_| path.ends_with('/')).map_or(&[][..], Arg::basename);
                effects.extend(upload.and_then(|_| overwrite(Arg::new([path.as_bytes(), appended].concat()))));
            } else {
                effects.extend(request(args, url, address, upload, context, world).map(Effect::Request));
            }
        }
    }
    let others = OUTPUT_FILES.split(' ').filter_map(|name| args.value(name).cloned());
    effects.extend(others.filter_map(overwrite));
    effects
}

/// The parts of the body, each as text or as the file that it is read from.
fn body(args: &Args, upload: Option<&Arg>, context: &Context) -> Vec<Input> {
    let file = |name: &[u8]| input(&Arg::new(name), context);
    let mut parts = Vec::from_iter(upload.map(|name| file(if name.is(".") { b"-" } else { name.bytes() })));
    for flag in args.flags.iter().filter(|flag| listed(DATA, &*flag.name) || listed(FORMS, &*flag.name)) {
        let value = flag.value.clone().unwrap_or_default();
        let (name, content) =
            value.bytes().split_at(value.bytes().iter().position(|byte| b"=@".contains(byte)).unwrap_or(0));
        match (&*flag.name, name, content) {
            ("--form", _, [b'=', b'@' | b'<', path @ ..]) => {
                parts.extend([
                    Input::Text(value.clone()),
                    file(path.split(|&byte| byte == b';').next().unwrap_or_default()),
                ]);
            }
            ("--data-urlencode", [_, ..], [b'@', path @ ..]) => parts.extend([Input::Text(value.clone()), file(path)]),
            (flag, [], [b'@', path @ ..]) if flag != "--data-raw" => parts.push(file(path)),
            _ => parts.push(Input::Text(value)),
        }
    }
    parts
}

/// The request, unless it only reads.
fn request(
    args: &Args,
    mut url: String,
    address: Address,
    upload: Option<&Arg>,
    context: &Context,
    world: &dyn World,
) -> Option<Request> {
    let given = |names: &str| args.flags.iter().any(|flag| listed(names, &*flag.name));
    let custom = args.value("--request").map(Arg::display);
    let (peer, body) = (address.peer(args, &context.env), body(args, upload, context));
    if let Some(name) = upload.filter(|name| {
        !name.is("-") && !name.is(".") && !url.contains('?') && (address.path.is_empty() || url.ends_with('/'))
    }) {
        url = format!("{}/{}", url.trim_end_matches('/'), String::from_utf8_lossy(name.basename()));
    }
    let method = if listed("http https ws wss", &address.scheme) {
        let posts = given(FORMS) || (given(DATA) && !args.has("--get"));
        let implied = if upload.is_some() {
            "PUT"
        } else if posts {
            "POST"
        } else {
            "GET"
        };
        let method = overridden(args, &address, context, world).or(custom).unwrap_or(implied.into());
        let is_query = || {
            method == "POST"
                && peer != Peer::Loopback
                && upload.is_none()
                && is_graphql_query(args, &body, context, world)
        };
        (!listed(SAFE_METHODS, method.to_uppercase()) && !is_query()).then_some(method)?
    } else {
        let sends = upload.is_some() || given(FORMS) || given(DATA) || listed("telnet gopher*", &address.scheme);
        let commands = args.values("--quote").map(Arg::display).chain(custom);
        let verb = |command: &str| {
            command.trim_start_matches(['-', '+', '*']).split(' ').next().unwrap_or_default().to_uppercase()
        };
        let sent = sends.then(|| if address.scheme.starts_with("smtp") { mail(args) } else { "UPLOAD".into() });
        let acts: Vec<String> = commands.filter(|command| !listed(SAFE_COMMANDS, verb(command))).chain(sent).collect();
        (!acts.is_empty()).then(|| acts.join(", "))?
    };
    if let Some(target) = args.value("--request-target") {
        url = format!("{}{}", url.strip_suffix(&address.path).unwrap_or(&url), target.text());
    }
    Some(Request { method, url: url.replace('\0', "…"), address, peer, body })
}

fn mail(args: &Args) -> String {
    format!("MAIL to {}", args.values("--mail-rcpt").map(Arg::display).collect::<Vec<_>>().join(", "))
}

fn headers(args: &Args, context: &Context, world: &dyn World) -> String {
    let text = |header: &Arg| match header.bytes() {
        [b'@', path @ ..] => {
            String::from_utf8_lossy(&world.read(&input(&Arg::new(path), context), context).unwrap_or_default()).into()
        }
        _ => header.display(),
    };
    args.values("--header").map(text).collect::<Vec<_>>().join("\n").to_lowercase()
}

/// A method that the server is told to use in place of the one on the wire.
fn overridden(args: &Args, address: &Address, context: &Context, world: &dyn World) -> Option<String> {
    let headers = headers(args, context, world);
    let by_header = headers
        .lines()
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| listed("x-http-method* x-method-override", name.trim()));
    let fields = args
        .flags
        .iter()
        .filter(|flag| listed(DATA, &*flag.name) || flag.name == "--url-query")
        .filter_map(|flag| flag.value.as_ref());
    let queries: Vec<String> = fields.map(Arg::display).chain([address.path.clone()]).collect();
    let by_field =
        queries.iter().flat_map(|query| query.split(['?', '&'])).filter_map(|field| field.strip_prefix("_method="));
    by_header
        .map(|(_, method)| method)
        .chain(by_field)
        .map(|method| method.trim().to_uppercase())
        .find(|method| !method.is_empty() && !listed(SAFE_METHODS, method))
}

fn is_graphql_query(args: &Args, body: &[Input], context: &Context, world: &dyn World) -> bool {
    let Some(parts) = body.iter().map(|part| world.read(part, context).ok()).collect::<Option<Vec<_>>>() else {
        return false;
    };
    let text = parts.join(if args.has("--json") { &b""[..] } else { b"&" });
    // Values put into the variables by the shell do not change what the query is.
    let text = String::from_utf8_lossy(&text).replace('\0', "0");
    !args.has("--form")
        && graphql::body_is_query(text.as_bytes(), headers(args, context, world).contains("application/graphql"))
}
