//! Reads the services of Compose files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::variables::{Variables, expand, read_variables};
use super::{Address, EngineKind};
use crate::failure::Result;
use crate::text::yaml;

/// One service, as all the Compose files of its folder have it together.
#[derive(Clone, Default)]
pub struct Service {
    pub name: String,
    /// The first file that has it.
    pub file: PathBuf,
    pub container_name: Option<String>,
    image: String,
    pub variables: Variables,
    /// For each port of the container that is published, the one on this machine.
    ports: BTreeMap<u16, u16>,
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Adds what `file` says to `services`. It has the content `text`, and may refer to `variables`.
pub fn read(file: &Path, text: &str, variables: &Variables, services: &mut Vec<Service>) -> Result<()> {
    let text_of = |value: &Value| {
        let written = value.as_str().map_or_else(|| value.to_string(), String::from);
        let pieces = written.split("$$").map(|piece| expand(piece, &mut |name| variables.get(name).cloned()));
        if value.is_null() { None } else { Some(Vec::from_iter(pieces).join("$")) }
    };
    let document: Value = yaml::parse(file, text.as_bytes())?;
    for (name, written) in document["services"].as_object().into_iter().flatten() {
        let place = services.iter().position(|service| service.name == *name).unwrap_or_else(|| {
            services.push(Service { name: name.clone(), file: file.into(), ..Service::default() });
            services.len() - 1
        });
        let service = &mut services[place];
        service.image = text_of(&written["image"]).unwrap_or(service.image.clone());
        service.container_name = text_of(&written["container_name"]).or(service.container_name.take());
        for path in list(&written["env_file"]).iter().filter_map(|entry| text_of(entry.get("path").unwrap_or(entry))) {
            let text = super::project::text_of_file(&file.with_file_name(path)).unwrap_or_default();
            service.variables.extend(read_variables(&text, variables, &Variables::new()));
        }
        let mut given = Vec::new();
        match &written["environment"] {
            Value::Object(map) => given.extend(map.iter().map(|(name, value)| (name.clone(), text_of(value)))),
            other => given.extend(list(other).iter().filter_map(text_of).map(|entry| match entry.split_once('=') {
                Some((name, value)) => (name.to_owned(), Some(value.to_owned())),
                None => (entry, None),
            })),
        }
        for (name, value) in given {
            service.variables.extend(value.or(variables.get(&name).cloned()).map(|value| (name, value)));
        }
        for port in list(&written["ports"]) {
            let pair = match (text_of(&port["published"]), text_of(&port["target"])) {
                (Some(outer), Some(inner)) => format!("{outer}:{inner}"),
                _ => text_of(port).unwrap_or_default(),
            };
            let mut numbers = pair.trim_end_matches("/tcp").rsplit(':').map_while(|number| number.parse::<u16>().ok());
            service.ports.extend(numbers.next().zip(numbers.next()));
        }
    }
    Ok(())
}

impl Service {
    fn variable(&self, names: &str) -> Option<String> {
        names.split(' ').filter_map(|name| self.variables.get(name)).find(|value| !value.is_empty()).cloned()
    }

    /// Returns where its server is for a program on this machine, if it is a database server.
    pub fn server(&self) -> Option<Address> {
        let image = self.image.rsplit('/').next().unwrap_or_default();
        let is_tool = ["admin", "exporter", "backup", "postgrest", "proxy"].iter().any(|word| image.contains(word));
        // One that is built shows what it is by its name, or by what it is given.
        let is_built = image.is_empty() && ["db", "database"].contains(&self.name.as_str());
        let word = match self.variables.keys().find(|name| EngineKind::named_by(name).is_some()) {
            Some(variable) if is_built => variable,
            _ if image.is_empty() => &self.name,
            _ => image,
        };
        let usual = Address::of_engine(word).filter(|usual| usual.kind != EngineKind::Other && !is_tool)?;
        let inner = self.variable("PGPORT MYSQL_TCP_PORT").and_then(|port| port.parse().ok()).unwrap_or(usual.port);
        Some(match self.ports.get(&inner).or(self.ports.values().next()) {
            Some(port) => Address { host: "localhost".into(), port: *port, ..usual },
            None => Address { host: self.name.clone(), port: inner, ..usual },
        })
    }

    /// Returns the logins that its image makes, the mightiest first.
    pub fn logins(&self) -> Vec<Address> {
        let Some(server) = self.server() else { return Vec::new() };
        let login = |user: Option<String>, password: &str, database: Option<String>| {
            let (password, database) = (self.variable(password).unwrap_or_default(), database.unwrap_or_default());
            Some(Address { user: user?, password, database, ..server.clone() })
        };
        if server.kind == EngineKind::Postgres {
            let user = self.variable("POSTGRES_USER POSTGRESQL_USERNAME").or(Some("postgres".into()));
            let database = self.variable("POSTGRES_DB POSTGRESQL_DATABASE").or(user.clone());
            return Vec::from_iter(login(user, "POSTGRES_PASSWORD POSTGRESQL_PASSWORD", database));
        }
        let database = self.variable("MYSQL_DATABASE MARIADB_DATABASE");
        let root = login(Some("root".into()), "MYSQL_ROOT_PASSWORD MARIADB_ROOT_PASSWORD", database.clone());
        let user = login(self.variable("MYSQL_USER MARIADB_USER"), "MYSQL_PASSWORD MARIADB_PASSWORD", database);
        root.into_iter().chain(user).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn logins_in(texts: &[&str]) -> Vec<String> {
        let (variables, mut services) = (Variables::from([("SECRET".into(), "pw".into())]), Vec::new());
        for text in texts {
            read(Path::new("/absent/compose.yaml"), text, &variables, &mut services).unwrap();
        }
        let logins = services.iter().flat_map(Service::logins);
        logins.map(|login| format!("{} {}", login.name(), login.password)).collect()
    }

    #[test]
    fn a_service_is_read_in_each_of_its_forms() {
        for text in [
            "services:\n db:\n  image: postgres:16\n  ports: ['5433:5432']\n  environment:\n   POSTGRES_DB: shop\n   POSTGRES_PASSWORD: ${SECRET}",
            "services:\n x:\n  image: docker.io/pgvector/pgvector:pg17\n  ports:\n  - 127.0.0.1:${PORT:-5433}:5432/tcp\n  environment: [POSTGRES_DB=shop, POSTGRES_PASSWORD=pw]",
            "x-env: &env {POSTGRES_DB: shop, POSTGRES_PASSWORD: pw}\nservices:\n web: {build: ., environment: *env}\n db:\n  build: db\n  ports: [{target: 5432, published: 5433}]\n  environment:\n   <<: *env",
        ] {
            assert_eq!(logins_in(&[text]), ["postgres://postgres@localhost:5433/shop pw"], "{text}");
        }
    }

    #[test]
    fn a_later_file_adds_to_an_earlier_one() {
        let base = "services: {db: {image: mariadb, environment: {MARIADB_ROOT_PASSWORD: a$$b, MARIADB_DATABASE: 7}}}";
        assert_eq!(logins_in(&[base]), ["mysql://root@db:3306/7 a$b"]);
        let more = "services:\n db:\n  ports: !override\n  - 3307:3306";
        assert_eq!(logins_in(&[base, more]), ["mysql://root@localhost:3307/7 a$b"]);
    }
}
