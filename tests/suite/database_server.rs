//! A real PostgreSQL, MariaDB or MySQL on loopback, with a database `shop` that the project's `.env` names.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use crate::servers::{Daemon, free_ports, programs, start};
use crate::terminal::eventually;
use crate::world::{Said, World};

pub const PASSWORD: &str = "hunter2secret";
const SHOP: &str = "create table customers (id serial primary key, name varchar(20) check (name not in ('a', 'b')));
    create table orders (id serial primary key, note text); insert into customers (name) values ('c1'), ('c2'), ('c3');
    insert into orders (note) values ('x),(y'), ('COMMIT;')";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Postgres,
    Mariadb,
    Mysql,
}

pub struct Shop {
    // It has to end before its files go.
    pub daemon: Option<Daemon>,
    pub world: World,
    pub kind: Kind,
    pub port: u16,
    /// A client that askfirst does not know, as a program's own would be. It takes statements and a database.
    pub program: String,
}

/// A connection that stays open.
pub struct Connection(Child);

impl Shop {
    /// The server runs as another user where it can, and `dev` owns the database and may make others.
    pub fn new(kind: Kind) -> Self {
        let (world, [port]) = (World::empty(), free_ports());
        let (bin, tools) = match kind {
            Kind::Postgres => (programs("POSTGRES_BIN"), "psql pg_dump createdb dropdb initdb postgres"),
            Kind::Mariadb => (programs("MARIADB_BIN"), "mariadb mariadb-dump mariadb-install-db ../sbin/mariadbd"),
            Kind::Mysql => (programs("MYSQL_BIN"), "mysql mysqldump mysqld"),
        };
        tools.split(' ').for_each(|tool| world.use_real(tool.rsplit('/').next().unwrap(), &bin.join(tool)));
        let client = tools.split(' ').next().unwrap();
        // A copy is what no rule and no seal knows.
        let program = world.root.join("bin/app").display().to_string();
        world.prepare(&format!("cp {} {program}-client", bin.join(client).display()));
        let libraries = format!("LD_LIBRARY_PATH={}/../lib", bin.display());
        world.program("app", &match kind {
            Kind::Postgres => format!(
                "PGPASSWORD=${{PASS:-{PASSWORD}}} {libraries} exec $0-client -qAt -v ON_ERROR_STOP=1 -h 127.0.0.1 -p {port} -U ${{AS:-dev}} ${{1:+-c \"$1\"}} ${{2:-shop}}"
            ),
            _ => format!(
                "MYSQL_PWD=${{PASS-{PASSWORD}}} {libraries} exec $0-client --no-defaults -nNB -h 127.0.0.1 -P {port} -u ${{AS:-dev}} ${{1:+-e \"$1\"}} ${{2-shop}}"
            ),
        });
        let mut shop = Self { daemon: None, world, kind, port, program };
        shop.as_server(match kind {
            Kind::Postgres => "echo secret >word; AS initdb -N -U boss --pwfile word -A scram-sha-256 -E UTF8 data",
            Kind::Mariadb => "AS /usr/bin/mariadb-install-db --no-defaults --datadir=$PWD/data --auth-root-authentication-method=normal",
            Kind::Mysql => "mysqld --no-defaults --initialize-insecure --datadir=$PWD/data",
        });
        shop.start();
        match kind {
            Kind::Postgres => {
                [&format!("create role dev login createdb password '{PASSWORD}'"), "create database shop owner dev"]
                    .iter()
                    .for_each(|statement| drop(shop.as_boss(statement, "postgres")))
            }
            _ => drop(shop.as_boss(
                &format!(
                    "delete from mysql.user where user = ''; flush privileges; create database shop;
                    create user dev identified by '{PASSWORD}'; grant all on shop.* to dev; grant all on trial.* to dev"
                ),
                "",
            )),
        }
        shop.sql(SHOP);
        shop.world.write(".env", format!("DATABASE_URL={}\n", shop.url()));
        shop
    }

    fn in_folder_of_server(&self, line: &str) -> String {
        let user =
            if nix::unistd::geteuid().is_root() { "setpriv --reuid nobody --regid nogroup --clear-groups" } else { "" };
        format!(
            "chmod 755 $HOME/..; mkdir -pm 777 ~/../server; cd ~/../server; export TMPDIR=$PWD; {}",
            line.replace("AS ", &format!("{user} "))
        )
    }

    fn as_server(&self, line: &str) {
        self.world.prepare(&self.in_folder_of_server(line));
    }

    pub fn start(&mut self) {
        self.daemon = Some(self.serve());
    }

    pub fn serve(&self) -> Daemon {
        let port = self.port;
        let options =
            format!("--no-defaults --datadir=$PWD/data --socket=$PWD/socket --bind-address=127.0.0.1 --port={port}");
        let line = match self.kind {
            Kind::Postgres => format!("exec AS postgres -D data -h 127.0.0.1 -p {port} -k $PWD -F"),
            Kind::Mariadb => format!("exec AS mariadbd {options}"),
            // Its programs may lie in a folder that another user cannot enter.
            Kind::Mysql => format!("exec mysqld {options} --user=root --mysqlx=0 --log-bin-trust-function-creators"),
        };
        let daemon = start(&self.world, &self.in_folder_of_server(&line));
        eventually("the server is ready", || self.world.bare(&self.line_of_boss("select 1", "")).status.success());
        daemon
    }

    pub fn stop(&mut self) {
        let server = self.daemon.take().unwrap();
        server.stop();
    }

    pub fn url(&self) -> String {
        self.name().replacen('@', &format!(":{PASSWORD}@"), 1)
    }

    /// Returns its name in the history.
    pub fn name(&self) -> String {
        let scheme = if self.kind == Kind::Postgres { "postgres" } else { "mysql" };
        format!("{scheme}://dev@localhost:{}/shop", self.port)
    }

    /// Returns the line with which a program sends `statements` to `shop`.
    pub fn line(&self, statements: &str) -> String {
        format!("{} {}", self.program, shell_words::quote(statements))
    }

    /// The same for the server as a whole.
    pub fn line_for_server(&self, statements: &str) -> String {
        format!("{} {}", self.line(statements), if self.kind == Kind::Postgres { "postgres" } else { "''" })
    }

    /// The same with the engine's own client, which askfirst judges.
    pub fn judged(&self, statements: &str, database: &str) -> String {
        let (port, statements) = (self.port, shell_words::quote(statements));
        match self.kind {
            Kind::Postgres => {
                format!("PGPASSWORD={PASSWORD} psql -q -h localhost -p {port} -U dev {database} -c {statements}")
            }
            Kind::Mariadb => format!("mariadb -h 127.0.0.1 -P {port} -udev -p{PASSWORD} {database} -e {statements}"),
            Kind::Mysql => format!("mysql -h 127.0.0.1 -P {port} -udev -p{PASSWORD} {database} -e {statements}"),
        }
    }

    fn line_of_boss(&self, statements: &str, database: &str) -> String {
        match self.kind {
            Kind::Postgres => format!(
                "AS=boss PASS=secret {} {}",
                self.line(statements),
                if database.is_empty() { "postgres" } else { database }
            ),
            _ => format!("AS=root PASS= {} '{database}'", self.line(statements)),
        }
    }

    pub fn as_boss(&self, statements: &str, database: &str) -> String {
        self.world.prepare(&self.line_of_boss(statements, database))
    }

    /// Runs `statements` as a person would, and returns what they print.
    pub fn sql(&self, statements: &str) -> String {
        self.world.prepare(&self.line(statements)).trim().into()
    }

    pub fn has_database(&self, name: &str) -> bool {
        let list = if self.kind == Kind::Postgres { "select datname from pg_database" } else { "show databases" };
        self.as_boss(list, "").lines().any(|line| line == name)
    }

    /// Returns a dump that askfirst has had no part in. A server words some definitions anew when it reads them again.
    pub fn dump(&self) -> String {
        let options =
            format!("--no-defaults -h 127.0.0.1 -P {} -uroot --skip-comments --routines --events shop", self.port);
        self.world.prepare(&match self.kind {
            Kind::Postgres => format!(
                "PGPASSWORD=secret {}/pg_dump -C -h 127.0.0.1 -p {} -U boss shop | grep -v '^.u*n*restrict' | sed 's/CHECK .*/CHECK/'",
                programs("POSTGRES_BIN").display(),
                self.port
            ),
            Kind::Mariadb => format!("mariadb-dump {options}"),
            Kind::Mysql => format!("mysqldump {options} --set-gtid-purged=OFF | sed 's/CHARACTER SET utf8mb4 COLL/COLL/'"),
        })
    }

    pub fn connect(&self) -> Connection {
        let mut command = self.world.command(&self.program, false);
        let mut connection = Connection(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        connection.ask("select 1");
        connection
    }

    /// Runs `statements` by a program, as the whole of one run.
    #[track_caller]
    pub fn run(&self, statements: &str) {
        let output = self.world.run(&self.line(statements));
        assert_eq!((output.code(), output.err()), (0, String::new()));
    }
}

impl Connection {
    /// Returns the one line that `statements` print.
    pub fn ask(&mut self, statements: &str) -> String {
        writeln!(self.0.stdin.as_mut().unwrap(), "{statements};").unwrap();
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        line.trim().into()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        self.0.wait().unwrap();
    }
}

/// Makes a test of each of these functions for each engine.
macro_rules! for_each_engine {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            use crate::database_server::{Kind, Shop};

            #[test]
            #[ignore = "needs PostgreSQL's programs in POSTGRES_BIN"]
            fn postgres() {
                super::$test(Shop::new(Kind::Postgres));
            }

            #[test]
            #[ignore = "needs MariaDB's programs in MARIADB_BIN"]
            fn mariadb() {
                super::$test(Shop::new(Kind::Mariadb));
            }

            #[test]
            #[ignore = "needs MySQL's programs in MYSQL_BIN"]
            fn mysql() {
                super::$test(Shop::new(Kind::Mysql));
            }
        }
    )*};
}
pub(crate) use for_each_engine;
