//! git's options, from `git SUBCOMMAND -h`. A table lists the options that matter, all that take a value, and those
//! that an abbreviation could be confused with. Most tables are named after their subcommand.

/// These are git's own options, which stand before the subcommand.
pub const GLOBAL: &str = "-C= -c= --git-dir= --work-tree= --namespace= --config-env= --attr-source= --super-prefix= \
    --shallow-file= --exec-path=? --list-cmds=? -h|--help -v|--version --html-path --man-path --info-path \
    -p|--paginate -P|--no-pager --no-replace-objects --no-lazy-fetch --no-optional-locks --no-advice --bare \
    --literal-pathspecs --no-literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs";

/// These subcommands only read, whatever their arguments.
pub const READS: &str = "rev-parse status diff log show ls-files cat-file rev-list for-each-ref describe grep blame \
    annotate check-attr check-ignore check-mailmap check-ref-format cherry count-objects diff-files diff-index \
    diff-tree fsck help ls-remote ls-tree merge-base name-rev range-diff shortlog show-branch show-index show-ref var \
    verify-commit verify-pack verify-tag version whatchanged last-modified diff-pairs repo";

/// An alias can have one of these names, in a git that is older than the subcommand or that has deprecated it.
pub const MAY_BE_ALIASES: &str = "refs last-modified diff-pairs repo whatchanged";

/// These are git's subcommands that have no reader. An alias cannot take their names.
pub const OTHERS: &str = "archive bugreport bundle clone column commit-graph commit-tree credential diagnose \
    difftool fast-export fast-import fetch-pack fmt-merge-msg format-patch hash-object hook index-pack init init-db \
    interpret-trailers mailinfo mailsplit maintenance merge-file merge-tree mergetool mktag mktree multi-pack-index \
    notes pack-objects pack-refs patch-id prune-packed receive-pack replace rerere stripspace symbolic-ref \
    unpack-file unpack-objects update-index update-server-info upload-archive upload-pack write-tree";

/// Each row has subcommands that can write their result to a file, and the option that names it.
pub const OUTPUTS: &[(&str, &str)] = &[
    ("diff log show whatchanged diff-files diff-index diff-tree range-diff shortlog format-patch", "--output="),
    ("archive", "-o|--output= --format= --prefix= --add-file= --remote= --exec="),
];

/// Every subcommand is read with these options too.
pub const COMMON: &str = "-h -q|--quiet";
/// These options take a subcommand's paths from a file.
pub const PATHS: &str = "--pathspec-from-file= --pathspec-file-nul";

/// These options of `git reset` exclude each other, and the last one counts.
pub const RESET_MODES: &str = "--hard --soft --mixed --merge --keep";

pub const RESET: &str =
    "--refresh --mixed --soft --hard --merge --keep --recurse-submodules=? -p|--patch -N|--intent-to-add";
pub const CHECKOUT: &str = "-b= -B= -l --guess --overlay --recurse-submodules=? --progress -m|--merge --conflict= \
    -d|--detach -t|--track=? -f|--force --orphan= --overwrite-ignore --ignore-other-worktrees -2|--ours -3|--theirs \
    -p|--patch --ignore-skip-worktree-bits";
pub const SWITCH: &str = "--create|-c|-b= --force-create|-C|-B= --guess --discard-changes --recurse-submodules=? \
    --progress -m|--merge --conflict= -d|--detach -t|--track=? -f|--force --orphan= --overwrite-ignore \
    --ignore-other-worktrees";
pub const RESTORE: &str = "-s|--source= -S|--staged -W|--worktree --ignore-unmerged --overlay --recurse-submodules=? \
    --progress -m|--merge --conflict= -2|--ours -3|--theirs -p|--patch --ignore-skip-worktree-bits";
pub const CLEAN: &str = "-n|--dry-run -f|--force -i|--interactive -d -e|--exclude= -x -X";
pub const RM: &str = "-n|--dry-run --cached -f|--force -r --ignore-unmatch --sparse";
pub const MV: &str = "-v|--verbose -n|--dry-run -f|--force -k --sparse";
pub const ADD: &str = "-n|--dry-run -v|--verbose -i|--interactive -p|--patch -e|--edit -f|--force -u|--update \
    -N|--intent-to-add -A|--all --refresh --chmod=";
pub const READ_TREE: &str = "--index-output= --empty -m --trivial --aggressive --reset --prefix= -u \
    --exclude-per-directory= -i -n|--dry-run --recurse-submodules=?";
pub const CHECKOUT_INDEX: &str = "-a|--all -f|--force -n|--no-create -u|--index -z --stdin --temp --prefix= --stage= \
    --ignore-skip-worktree-bits";
pub const STASH: &str = "-k|--keep-index -S|--staged -p|--patch -u|--include-untracked -a|--all -m|--message= --index";
pub const BRANCH: &str = "-v|--verbose -t|--track=? -u|--set-upstream-to= --unset-upstream --color=? -r|--remotes \
    --contains= --no-contains= --abbrev=? -a|--all -d|--delete -D -m|--move -M -c|--copy -C -l|--list --show-current \
    --create-reflog --edit-description -f|--force --merged= --no-merged= --column=? --sort= --points-at= --format=";
pub const TAG: &str = "-l|--list -n=? -d|--delete -v|--verify -a|--annotate -m|--message= -F|--file= --trailer= \
    --cleanup= -u|--local-user= -f|--force --contains= --no-contains= --merged= --no-merged= --sort= --points-at= --format=";
pub const UPDATE_REF: &str = "-m= -d --no-deref -z --stdin --create-reflog";
pub const REFS: &str = "--message= --no-deref --create-reflog --ref-format= --reflog --dry-run";
pub const SPARSE_CHECKOUT: &str = "--cone --sparse-index --skip-checks --stdin -n|--dry-run -f|--force -v|--verbose";
pub const REFLOG: &str =
    "--expire= --expire-unreachable= --all -n|--dry-run --rewrite --updateref --stale-fix --verbose";
pub const GC: &str = "--prune=? --cruft --max-cruft-size= --aggressive --auto --force";
pub const PRUNE: &str = "-n|--dry-run -v|--verbose --progress --expire= --exclude-promisor-objects";
pub const REPACK: &str = "-a -A --cruft -d -k|--keep-unreachable -g|--geometric= --window= --depth=";
pub const WORKTREE: &str = "-f|--force -b= -B= --reason= --expire=";
pub const SUBMODULE: &str =
    "-f|--force --all --recursive -b|--branch= --reference= --depth= -j|--jobs= --name= --filter=";
pub const PUSH: &str = "-v|--verbose --repo= --branches|--all --mirror -d|--delete --tags -n|--dry-run --porcelain \
    -f|--force --force-with-lease=? --force-if-includes --recurse-submodules= --thin --receive-pack= --exec= \
    -u|--set-upstream --progress --prune --verify --follow-tags --signed=? --atomic -o|--push-option=";
pub const FETCH: &str = "--upload-pack= -j|--jobs= --depth= --deepen= --shallow-since= --shallow-exclude= --refmap= \
    -o|--server-option= --filter= -f|--force --dry-run";
pub const COMMIT: &str = "-F|--file= --author= --date= -m|--message= -c|--reedit-message= -C|--reuse-message= --fixup= \
    --squash= --trailer= -t|--template= --cleanup= -S|--gpg-sign=? -a|--all -i|--include --interactive -p|--patch \
    -o|--only --dry-run --short --porcelain --long --amend --allow-empty -u|--untracked-files=?";
/// merge, pull, rebase, cherry-pick, revert and am share these options.
pub const MERGING: &str = "--abort --skip --quit --continue -s|--strategy= -X|--strategy-option= -S|--gpg-sign=? \
    --cleanup= --autostash --squash --overwrite-ignore --show-current-patch=? --allow-unrelated-histories";
pub const MERGE: &str = "-m|--message= -F|--file= --into-name=";
pub const PULL: &str = "-r|--rebase=? --depth= --upload-pack= -o|--server-option= --dry-run";
pub const REBASE: &str = "--onto= -x|--exec= -C= --whitespace= --empty= -r|--rebase-merges=? --edit-todo";
pub const APPLY: &str = "--check --stat --numstat --summary --apply --cached -p= -C= --exclude= --include= \
    --directory= --whitespace= --build-fake-ancestor=";
pub const BISECT: &str = "--term-new= --term-bad= --term-old= --term-good= --no-checkout --first-parent";
/// cherry-pick and revert share these options.
pub const PICK: &str = "-m|--mainline= -s|--signoff --empty=";
pub const SUBTREE: &str = "-P|--prefix= -m|--message= -b|--branch=";
pub const FOR_EACH_REPO: &str = "--config=";
pub const CONFIG: &str = "-f|--file= --type= --default= -l|--list";
