//! Follows a line that loads a `.env` file, as far as that decides which database its commands reach.

use super::LineStep;
use super::state;
use super::walk::Walker;
use crate::call::Arg;
use crate::policy::names;
use crate::text::listed;

/// Where one of these is unknown, so is the database that a command goes to.
const SERVER_VARIABLES: [&str; 3] = ["DATABASE_URL", "PGHOST", "MYSQL_HOST"];

pub fn is_variable_file(path: &Arg) -> bool {
    listed(".env* */.env* *.env", path.bytes())
}

impl Walker<'_> {
    /// Sets the variables about databases that the file at `path` has. With no `path`, they may have been set to anything.
    pub fn load_variables(&mut self, path: Option<&Arg>, exports: bool) {
        let path = path.and_then(|path| self.context(self.state.dir()).path(path));
        let Some(variables) = path.and_then(|path| self.world.variables_in(&path)) else {
            for name in SERVER_VARIABLES {
                self.state.set(name, state::unknown());
                self.state.export_current(name);
            }
            return;
        };
        for (name, value) in variables.iter().filter(|(name, _)| listed(names::VARIABLES_ABOUT_DATABASES, name)) {
            self.state.set(name, [value.as_str().into()].into());
            if exports {
                self.state.export_current(name);
            }
        }
    }

    /// Follows `export $(grep -v '^#' .env | xargs)` and the like. Its substitution has made the steps from `first` on.
    pub fn export_printed_variables(&mut self, first: usize) {
        let mut files = Vec::new();
        for step in &self.steps[first..] {
            if let LineStep::Call(call) = step {
                files.extend(call.args().iter().filter(|arg| is_variable_file(arg)).cloned());
            }
        }
        if files.is_empty() {
            self.load_variables(None, true);
        }
        files.iter().for_each(|file| self.load_variables(Some(file), true));
    }
}
