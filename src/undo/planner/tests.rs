//! The planner on a disk that is made up. A file's text is its whole content, and two texts merge letter by letter.

use super::*;
use crate::log::{Data, Identity, Why};

#[derive(Default)]
struct MadeUpDisk {
    paths: BTreeMap<PathBuf, Box<Version>>,
    open: Option<&'static str>,
}

fn file(text: &str) -> AtPath {
    Some(Version::only(Content::File { size: 512, data: Data::InGit(text.into()) }).into())
}

fn folder() -> AtPath {
    Some(Version::only(Content::Folder).into())
}

fn with_inode(inode: u64, at_path: AtPath) -> AtPath {
    at_path.map(|version| Version { identity: Identity { inode, ..Identity::default() }, ..*version }.into())
}

fn text(version: &Version) -> &str {
    if let Some(Data::InGit(text)) = version.data() { text } else { "folder" }
}

impl Disk for MadeUpDisk {
    fn at(&self, path: &Path) -> AtPath {
        if path == "/" { folder() } else { self.paths.get(path).cloned() }
    }

    fn names_in(&self, dir: &Path) -> Vec<OsString> {
        self.paths
            .keys()
            .filter(|path| path.parent() == Some(dir))
            .filter_map(|path| Some(path.file_name()?.into()))
            .collect()
    }

    fn are_same(&self, one: &Version, other: &Version) -> bool {
        one.content == other.content
    }

    fn is_intact(&self, version: &Version) -> bool {
        text(version) != "pruned"
    }

    fn merge(&self, base: &Version, ours: &Version, theirs: &Version) -> Option<Content> {
        let pick = |((base, ours), theirs)| if ours == base { Some(theirs) } else { (theirs == base).then_some(ours) };
        let merged: Option<String> =
            text(base).chars().zip(text(ours).chars()).zip(text(theirs).chars()).map(pick).collect();
        Some(file(&merged?)?.content)
    }

    fn is_disposable(&self, path: &Path, _: bool) -> bool {
        path.extension() == Some("pyc".as_ref())
    }

    fn has_changed_since(&self, _: &Path, _: Id) -> bool {
        false
    }

    fn has_changed_outside_steps(&self, path: &Path) -> bool {
        path.ends_with("mine")
    }

    fn is_database(&self, path: &Path) -> bool {
        path == "/db"
    }

    fn database(&self, name: &Path) -> Result<AtPath, Obstacle> {
        Ok(self.at(name))
    }

    fn writer_of(&self, path: &Path) -> Option<String> {
        self.open.filter(|open| Path::new(open).starts_with(path)).map(|_| "server".into())
    }
}

fn disk(paths: &[(&str, AtPath)]) -> MadeUpDisk {
    let paths = paths.iter().map(|(path, version)| (path.into(), version.clone().unwrap())).collect();
    MadeUpDisk { paths, ..MadeUpDisk::default() }
}

/// Plans to take back `changes`. Returns each action as `PATH=TEXT` or `-PATH`, and then each path that is left, with why.
fn planned(manner: Manner, changes: &[(&str, AtPath, AtPath)], disk: &MadeUpDisk) -> Vec<String> {
    let change = |(path, before, after): (&str, _, _)| Change {
        step: Id::next(),
        time: Id::next(),
        what: Changed::Path { path: Path::new(path).into(), before, after },
    };
    let plan = plan(changes.iter().cloned().map(change).collect(), manner, &Default::default(), disk);
    let actions = plan.actions.iter().map(|action| match action {
        Changed::Path { after: Some(after), .. } => format!("{}={}", action.path().display(), text(after)),
        _ => format!("-{}", action.path().display()),
    });
    actions.chain(plan.left.iter().map(|(path, left)| format!("{} {:?}", path.display(), left.obstacle))).collect()
}

fn sparing(changes: &[(&str, AtPath, AtPath)], disk: &MadeUpDisk) -> Vec<String> {
    planned(Manner::Sparing, changes, disk)
}

#[test]
fn a_path_goes_back_through_all_its_changes() {
    let changes = [("/a", file("1"), file("2")), ("/a", file("2"), file("3"))];
    assert_eq!(sparing(&changes, &disk(&[("/a", file("3"))])), ["/a=1"]);
}

#[test]
fn a_path_that_is_back_already_needs_nothing() {
    assert_eq!(sparing(&[("/a", file("1"), file("2"))], &disk(&[("/a", file("1"))])), [""; 0]);
}

#[test]
fn a_later_edit_elsewhere_in_the_file_stays() {
    assert_eq!(sparing(&[("/a", file("ab"), file("Ab"))], &disk(&[("/a", file("AB"))])), ["/a=aB"]);
}

#[test]
fn an_edit_between_two_steps_stays() {
    let changes = [("/a", file("abc"), file("Abc")), ("/a", file("ABc"), file("ABC"))];
    assert_eq!(sparing(&changes, &disk(&[("/a", file("ABC"))])), ["/a=aBc"]);
}

#[test]
fn an_overlapping_edit_is_left_unless_it_is_forced() {
    let (changes, disk) = ([("/a", file("1"), file("2"))], disk(&[("/a", file("3"))]));
    assert_eq!(planned(Manner::Forced, &changes, &disk), ["/a=1"]);
    assert_eq!(sparing(&changes, &disk), ["/a ChangedSince"]);
}

#[test]
fn no_later_version_stands_in_for_one_that_is_gone() {
    let not_kept = Some(Version::only(Content::File { size: 1, data: Data::NotKept(Why::TooLarge) }).into());
    for (first, expected) in [(file("pruned"), "/a CopyGone"), (not_kept, "/a NotKept")] {
        let changes = [("/a", first, file("2")), ("/a", file("2"), file("3"))];
        assert_eq!(sparing(&changes, &disk(&[("/a", file("3"))])), [expected]);
    }
}

#[test]
fn an_added_folder_goes_with_its_litter_but_not_with_a_persons_file() {
    let changes = [("/d", None, folder()), ("/d/a", None, file("1"))];
    let with = |name| disk(&[("/d", folder()), ("/d/a", file("1")), (name, file("2"))]);
    assert_eq!(sparing(&changes, &with("/d/a.pyc")), ["-/d/a.pyc", "-/d/a", "-/d"]);
    assert_eq!(sparing(&changes, &with("/d/mine")), ["-/d/a"]);
}

#[test]
fn a_file_gets_the_folders_that_it_lacks() {
    assert_eq!(sparing(&[("/d/e/a", file("1"), None)], &disk(&[])), ["/d=folder", "/d/e=folder", "/d/e/a=1"]);
}

#[test]
fn a_renamed_file_with_a_persons_edit_stays_if_its_old_name_only_looks_taken_back() {
    let moved = with_inode(7, file("mine"));
    let changes = [("/old", file("1"), file("2")), ("/old", moved.clone(), None), ("/new", None, moved.clone())];
    assert_eq!(sparing(&changes, &disk(&[("/new", moved), ("/old", file("1"))])), ["/new BelongsWith(\"/old\")"]);
}

#[test]
fn a_renamed_file_stays_if_its_old_name_is_taken() {
    let moved = with_inode(7, file("1"));
    let changes = [("/old", moved.clone(), None), ("/new", None, moved.clone())];
    assert_eq!(sparing(&changes, &disk(&[("/new", moved.clone())])), ["-/new", "/old=1"]);
    let taken = disk(&[("/new", moved), ("/old", file("2"))]);
    assert_eq!(sparing(&changes, &taken), ["/new BelongsWith(\"/old\")", "/old ChangedSince"]);
}

#[test]
fn a_database_goes_back_with_its_log_or_not_at_all() {
    let changes = [("/db", file("1"), file("2")), ("/db-wal", file("1"), file("2"))];
    let with_log = |text| disk(&[("/db", file("2")), ("/db-wal", file(text))]);
    assert_eq!(sparing(&changes, &with_log("2")), ["/db=1", "/db-wal=1"]);
    assert_eq!(sparing(&changes, &with_log("3")), ["/db BelongsWith(\"/db-wal\")", "/db-wal ChangedSince"]);
    let in_use = MadeUpDisk { open: Some("/db-wal"), ..with_log("2") };
    assert_eq!(sparing(&changes, &in_use), ["/db Open(\"server\")", "/db-wal Open(\"server\")"]);
}

#[test]
fn a_repository_in_an_added_folder_goes_only_if_nobody_else_has_worked_in_it() {
    let with = |name| disk(&[("/d", folder()), ("/d/.git", folder()), (name, file("1"))]);
    assert_eq!(sparing(&[("/d", None, folder())], &with("/d/.git/HEAD")), ["-/d/.git/HEAD", "-/d/.git", "-/d"]);
    assert_eq!(sparing(&[("/d", None, folder())], &with("/d/.git/mine")), ["/d/.git ChangedSince"]);
}
