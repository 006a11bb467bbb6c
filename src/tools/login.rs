//! Finds the server and the database that a program of PostgreSQL or MySQL logs in to.

use super::curl::address::is_loopback;
use crate::call::flags::Args;
use crate::call::{Call, InContainer};
use crate::database::{Address, EngineKind};
use crate::text::listed;

/// With one of these options the words do not say where a call goes.
const UNCLEAR: &str =
    "--service --maintenance-db --create --defaults-file --defaults-extra-file --defaults-group-suffix";

/// Where a client logs in. It has neither user nor password.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Login {
    pub address: Address,
    /// The client runs in this container.
    pub container: Option<InContainer>,
    /// The client's own settings file may name another server.
    pub may_be_redirected: bool,
}

impl Login {
    /// Makes the login of a program on this machine to `address`.
    pub fn to(address: Address) -> Self {
        let address = Address { user: String::new(), password: String::new(), ..address };
        Self { address, container: None, may_be_redirected: false }
    }

    /// Returns where `call`, which has `args`, logs in, if that is sure to be an address of its own machine.
    pub fn of(call: &Call, args: &Args) -> Option<Self> {
        let context = &call.context;
        if !args.doubtful.is_empty() || args.has_any(UNCLEAR) || (context.remote && context.container.is_none()) {
            return None;
        }
        let address = match call.program() {
            "psql" | "dropdb" | "pg_restore" => of_postgres(call, args)?,
            "mysql" | "mariadb" | "mysqladmin" | "mariadb-admin" => of_mysql(call, args)?,
            _ => return None,
        };
        let has_hole = address.host.contains('\0') || address.database.contains('\0');
        if has_hole || !(address.is_socket() || is_loopback(&address.host)) {
            return None;
        }
        let says_it_all = args.has("--no-defaults") || (args.has("--host") && args.has_any("--port --socket"));
        let may_be_redirected = address.kind == EngineKind::Mysql && !context.remote && !says_it_all;
        Some(Self { container: context.container.clone(), may_be_redirected, ..Self::to(address) })
    }
}

/// Returns the value of `option`, or else of `variable`.
fn setting(call: &Call, args: &Args, option: &str, variable: &str) -> Option<String> {
    Some(args.value(option).cloned().or(call.context.env.non_empty(variable))?.text().into())
}

fn of_postgres(call: &Call, args: &Args) -> Option<Address> {
    let operand = |place: usize| args.operands.get(place).map(|word| word.text().into_owned());
    // Either wins over the host that the words give.
    if ["PGSERVICE", "PGHOSTADDR"].iter().any(|name| call.context.env.non_empty(name).is_some()) {
        return None;
    }
    let address = Address {
        host: setting(call, args, "--host", "PGHOST").unwrap_or_default(),
        port: setting(call, args, "--port", "PGPORT").map_or(Some(5432), |port| port.parse().ok())?,
        user: operand(1)
            .or(setting(call, args, "--username", "PGUSER"))
            .or(setting(call, args, "", "USER"))
            .unwrap_or_default(),
        database: setting(call, args, "", "PGDATABASE").unwrap_or_default(),
        ..Address::of_engine("postgres")?
    };
    let named = args.value("--dbname").map(|name| name.text().into_owned());
    let mut address = match if call.program() == "pg_restore" { Some(named?) } else { named.or(operand(0)) } {
        Some(text) if listed("postgres://* postgresql://*", &text) => address.with_url(text.split_once("://")?.1)?,
        Some(text) if text.contains('=') => address.with_settings_in(&text)?,
        Some(database) => Address { database, ..address },
        None => address,
    };
    if address.database.is_empty() {
        address.database = address.user.clone();
    }
    Some(address)
}

fn of_mysql(call: &Call, args: &Args) -> Option<Address> {
    // With this the client goes on after a USE that has failed, in the database before.
    if args.has("--force") && !call.program().ends_with("admin") {
        return None;
    }
    let is_tcp = args.value("--protocol").is_some_and(|protocol| protocol.text().eq_ignore_ascii_case("tcp"));
    let host = match setting(call, args, "--host", "MYSQL_HOST") {
        Some(host) if host != "localhost" => host,
        _ if is_tcp => "localhost".into(),
        _ => setting(call, args, "--socket", "MYSQL_UNIX_PORT").unwrap_or_default(),
    };
    let database = match (call.program().ends_with("admin"), &args.operands[..]) {
        (true, [_, name]) | (false, [name]) => Some(name),
        (false, []) => args.value("--database"),
        _ => return None,
    };
    Some(Address {
        host,
        port: setting(call, args, "--port", "MYSQL_TCP_PORT").map_or(Some(3306), |port| port.parse().ok())?,
        database: database.map(|name| name.text().into_owned()).unwrap_or_default(),
        ..Address::of_engine("mysql")?
    })
}
