//! Asks Docker and podman about the containers on this machine.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::compose::Service;
use crate::sys::environment::Environment;
use crate::sys::probe::Probe;
use crate::sys::prober::Prober;

/// It only ends a wait for a daemon that hangs.
const DEADLINE: Duration = Duration::from_secs(5);

/// The program that runs a container.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Runtime {
    Docker,
    Podman,
}

/// One running container.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Container {
    pub runtime: Runtime,
    pub id: String,
    pub name: String,
    /// Its service, and the folder of its Compose file.
    pub service: Option<(String, String)>,
    /// Each port of this machine that leads to it, with the port inside.
    pub ports: Vec<(u16, u16)>,
    /// Its first process. That is one of ours only where no virtual machine is between.
    pub process: u32,
}

impl Runtime {
    /// Prepares a call of its program.
    pub fn probe(self, env: &Environment) -> Option<Probe> {
        Some(Prober::new(env).tool(if self == Self::Docker { "docker" } else { "podman" }).ok()?.deadline(DEADLINE))
    }

    fn ask(self, env: &Environment, args: &[&str]) -> Option<String> {
        String::from_utf8(self.probe(env)?.args(args).stdout().ok()?).ok()
    }

    /// Whether its program talks to another machine.
    fn is_elsewhere(self, env: &Environment) -> bool {
        let endpoint = match self {
            Self::Docker => self.ask(env, &["context", "inspect", "--format", "{{.Endpoints.docker.Host}}"]),
            Self::Podman if env.non_empty("CONTAINER_CONNECTION").is_some() => return true,
            Self::Podman => env.text("CONTAINER_HOST").map(String::from),
        };
        endpoint.is_some_and(|url| url.starts_with("ssh:") || url.starts_with("tcp:"))
    }

    fn containers(self, env: &Environment) -> Option<Vec<Container>> {
        if self.is_elsewhere(env) {
            return None;
        }
        let ids = self.ask(env, &["ps", "--quiet"]).filter(|ids| !ids.trim().is_empty())?;
        let args = Vec::from_iter(["container", "inspect"].into_iter().chain(ids.split_whitespace()));
        let described: Vec<Value> = serde_json::from_str(&self.ask(env, &args)?).ok()?;
        Some(described.iter().filter_map(|described| Container::read(self, described)).collect())
    }
}

/// Finds the first running container that `is_it` accepts.
pub fn find(env: &Environment, is_it: impl Fn(&Container) -> bool) -> Option<Container> {
    [Runtime::Docker, Runtime::Podman].into_iter().filter_map(|runtime| runtime.containers(env)).flatten().find(is_it)
}

impl Container {
    fn read(runtime: Runtime, described: &Value) -> Option<Self> {
        let label =
            |name: &str| Some(described["Config"]["Labels"][format!("com.docker.compose.{name}")].as_str()?.to_owned());
        let mut ports = Vec::new();
        for (inner, bindings) in described["NetworkSettings"]["Ports"].as_object().into_iter().flatten() {
            let inner = inner.strip_suffix("/tcp").and_then(|port| port.parse::<u16>().ok());
            for binding in bindings.as_array().into_iter().flatten() {
                ports.extend(binding["HostPort"].as_str().and_then(|port| port.parse::<u16>().ok()).zip(inner));
            }
        }
        Some(Self {
            runtime,
            id: described["Id"].as_str()?.into(),
            name: described["Name"].as_str()?.trim_start_matches('/').into(),
            service: label("service").zip(label("project.working_dir")),
            ports,
            process: described["State"]["Pid"].as_u64()?.try_into().ok()?,
        })
    }

    /// Returns the port inside that `port` of this machine leads to.
    pub fn inner_port(&self, port: u16) -> Option<u16> {
        self.ports.iter().find(|(outer, _)| *outer == port).map(|(_, inner)| *inner)
    }

    pub fn is_of(&self, service: &Service) -> bool {
        let is_same =
            |(name, dir): &(String, String)| *name == service.name && service.file.parent() == Some(Path::new(dir));
        self.service.as_ref().is_some_and(is_same) || service.container_name.as_ref() == Some(&self.name)
    }

    /// Lists the words of its process table, without the folders of any path.
    pub fn programs(&self, env: &Environment) -> Vec<String> {
        let table = self.runtime.ask(env, &["top", &self.id]).unwrap_or_default();
        // The first column has the user, who may be called as a server is.
        let words = table.lines().flat_map(|line| line.split_whitespace().skip(1));
        words.filter_map(|word| word.rsplit('/').next()).map(String::from).collect()
    }
}
