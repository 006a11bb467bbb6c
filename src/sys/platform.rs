//! The ways in which macOS differs from Linux for a verdict. They are values, so that either system can test both.

use std::path::{Path, PathBuf};

/// macOS keeps all that can change on this volume, and shows the same folders from the root too.
const DATA_VOLUME: &str = "/System/Volumes/Data";

/// The system that a command runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Platform {
    Linux,
    MacOs,
}

impl Default for Platform {
    fn default() -> Self {
        Self::CURRENT
    }
}

impl Platform {
    pub const CURRENT: Self = if cfg!(target_os = "macos") { Self::MacOs } else { Self::Linux };

    /// Whether the system's own tools are BSD's, whose options end at the first operand. GNU's may be on PATH too.
    pub fn has_bsd_tools(self) -> bool {
        self == Self::MacOs
    }

    /// Whether a name finds its file in any case, so that `RM` starts rm and `.GIT` is `.git`.
    pub fn ignores_case(self) -> bool {
        self == Self::MacOs
    }

    /// Returns the usual one of the paths that lead to the same place as `physical`, which has no link in it.
    pub fn usual_path(self, physical: PathBuf) -> PathBuf {
        if self == Self::MacOs
            && let Ok(inside) = physical.strip_prefix(DATA_VOLUME)
        {
            return Path::new("/").join(inside).components().collect();
        }
        physical
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_through_the_data_volume_is_known_by_its_usual_name() {
        let usual = |platform: Platform, path: &str| platform.usual_path(path.into()).into_os_string();
        assert_eq!(usual(Platform::MacOs, "/System/Volumes/Data/Users/dev"), "/Users/dev");
        assert_eq!(usual(Platform::MacOs, "/System/Volumes/Data"), "/");
        assert_eq!(usual(Platform::MacOs, "/System/Volumes/Database"), "/System/Volumes/Database");
        assert_eq!(usual(Platform::Linux, "/System/Volumes/Data/Users"), "/System/Volumes/Data/Users");
    }
}
