//! Judges what removes or overwrites files on another host or in a container.
//!
//! There are no facts about such a place and no snapshot of it, so only a path that is scratch by its name may go.

use std::path::{Component, Path, PathBuf};

use super::finding::Finding;
use super::scene::Scene;
use crate::call::{Arg, Context};
use crate::failure::Result;
use crate::policy::builtin::Id;
use crate::policy::{by_name, names};
use crate::text::listed;
use crate::tools::rm::Removal;
use crate::tools::writers::copying::{Copying, Existing, path_on_host};
use crate::tools::writers::{Way, Write};

/// A copy under one of these names is a backup, which is made so that nothing is lost.
const BACKUP_NAMES: &str = "*.bak *.bak.* *.bak-* *.backup *.backup.* *.backup-* *.old *.orig *~";

/// Judges a call of rm that runs elsewhere.
pub fn judge_removal(scene: &mut Scene, removal: &Removal) -> Result<()> {
    let context = scene.context();
    let lost = removal.targets.iter().filter(|target| !target.is("") && !is_scratch(context, target));
    report(scene, Id::ShellElsewhere, lost.collect())
}

/// Judges a redirect or a program that writes elsewhere.
pub fn judge_write(scene: &mut Scene, write: &Write) -> Result<()> {
    let context = scene.context();
    let paths = write.paths.iter().filter(|path| !listed(names::HARMLESS_DEVICES, path.bytes()));
    let (devices, files): (Vec<&Arg>, Vec<&Arg>) = paths.partition(|path| listed(names::RAW_DEVICES, path.bytes()));
    report(scene, Id::ShellRawDevice, devices)?;
    match write.way {
        Way::Touch => Ok(()),
        Way::TouchTree => {
            // The home directory there is not known, and so is a hole.
            let is_whole = |path: &&Arg| listed("\0 \0/ /* /home/\0", path.bytes()) && is_home_or_system(path);
            report(scene, Id::ShellPermissions, files.into_iter().filter(is_whole).collect())
        }
        Way::Replace | Way::Edit | Way::Patch => report(
            scene,
            Id::ShellOverwriteElsewhere,
            files.into_iter().filter(|path| !is_scratch(context, path)).collect(),
        ),
    }
}

fn is_home_or_system(path: &Arg) -> bool {
    let path = PathBuf::from(path.text().trim_end_matches('*').replace('\0', "/home/user"));
    by_name::is_system_tree(&path)
        || path.parent().is_some_and(|dir| listed("/home /Users", dir.as_os_str().as_encoded_bytes()))
}

/// Judges a copy, a move or a link that is made elsewhere.
pub fn judge_copy(scene: &mut Scene, copying: &Copying) -> Result<()> {
    let destination = &copying.destination;
    let inside = Arg::new([destination.bytes(), b"/file"].concat());
    let is_harmless = copying.existing != Existing::Replaced
        || listed(BACKUP_NAMES, destination.basename())
        || is_scratch(scene.context(), destination)
        || is_scratch(scene.context(), &inside);
    if is_harmless {
        return Ok(());
    }
    judge_write(scene, &Write { paths: vec![destination.clone()], way: Way::Replace })
}

/// Judges a copy from here to `destination`, which has the form `host:path`.
pub fn judge_upload(scene: &mut Scene, destination: &Arg) -> Result<()> {
    if is_scratch_on_host(destination) { Ok(()) } else { report(scene, Id::ShellOverwriteElsewhere, vec![destination]) }
}

/// Whether `operand` has the form `host:path`, and all at and below that path is scratch.
pub fn is_scratch_on_host(operand: &Arg) -> bool {
    let Some(path) = path_on_host(operand) else { return false };
    let context = Context::default().elsewhere();
    [path.to_vec(), [path, b"/file"].concat()].into_iter().any(|path| is_scratch(&context, &Arg::new(path)))
}

fn report(scene: &mut Scene, rule: Id, paths: Vec<&Arg>) -> Result<()> {
    if paths.is_empty() {
        Ok(())
    } else {
        scene.report(Finding::from(rule).naming(paths.into_iter().map(Arg::display)))
    }
}

/// Whether `arg` names a temp file or a cache in `context`, which is on another machine.
pub fn is_scratch(context: &Context, arg: &Arg) -> bool {
    let path = context.path_there(arg).unwrap_or_else(|| arg.text().into_owned().into());
    // What comes before a hole says nothing about where the path leads.
    let text = path.to_string_lossy();
    let known = match text.rsplit_once('\0') {
        Some((_, rest)) => Path::new(rest.split_once('/').map_or("", |(_, names)| names)),
        None => &path,
    };
    if known.components().any(|part| part == Component::ParentDir) {
        return false;
    }
    if by_name::is_disposable_file(known) || known.iter().any(|name| by_name::is_disposable(Path::new(name))) {
        return true;
    }
    let mut roots = names::TEMP_ROOTS.split(' ').chain(names::SYSTEM_CACHES.split(' '));
    // A folder that is mounted there is somebody's, whatever it is called inside.
    let has_mount = |root: &str| context.remote_mounts.iter().any(|mount| mounts_into(mount, root));
    roots.any(|root| known.starts_with(root) && known != Path::new(root) && !has_mount(root))
}

/// Whether `mount`, the value of a container's option, may put something at or below `root`.
fn mounts_into(mount: &Arg, root: &str) -> bool {
    let text = mount.text();
    let after_source = text.split([':', '=', ',']).skip(1);
    after_source.map(Path::new).any(|target| target.starts_with(root) || target == Path::new("\0"))
}
