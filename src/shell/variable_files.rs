//! Follows a line that loads variables from a file or a program, as far as that decides which database its commands reach.

use super::LineStep;
use super::state;
use super::walk::Walker;
use crate::call::Arg;
use crate::database;
use crate::policy::names;
use crate::text::listed;

fn is_variable_file(path: &Arg) -> bool {
    listed(".env* */.env* *.env", path.bytes())
}

impl Walker<'_> {
    /// Sets those variables in the file at `path` that choose a database. A script may set them on some condition, so
    /// only in a `.env` file are their values known.
    pub fn load_variables(&mut self, path: &Arg) {
        let file = self.context(self.state.dir()).path(path);
        let Some(variables) = file.and_then(|file| self.world.variables_in(&file)) else {
            return self.doubt_settings();
        };
        for (name, value) in &variables {
            if database::is_about_database(name, value) || listed(names::ENVIRONMENT_VARIABLES, name) {
                let is_known = is_variable_file(path);
                self.state.set(name, if is_known { [value.as_str().into()].into() } else { state::unknown() });
                self.state.export_current(name);
            }
        }
    }

    /// Notes that text which we cannot read may have chosen other settings for a framework.
    pub fn doubt_settings(&mut self) {
        self.state.export("APP_ENV", Some(Arg::unknown()));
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
            self.state.export("DATABASE_URL", Some(Arg::unknown()));
        }
        files.iter().for_each(|file| self.load_variables(file));
    }
}
