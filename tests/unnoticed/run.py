"""Runs other projects' test suites bare and under a seal, and lists the tests whose outcomes differ.

Usage: run.py ASKFIRST FOLDER [SUITE...]    The suites are cpython, coreutils, git and go.

Run it as an ordinary user on Debian, with a C compiler, zlib's headers, dpkg-source and micromamba. It downloads and
builds each suite in FOLDER, which must not be under temp, since a seal keeps nothing there. It exits with 1 if a test
differs that intended.txt does not list.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PYTHON_MODULES = "os posix shutil tempfile pathlib fileio io glob stat fcntl mmap subprocess popen pty wait4 fork1"
COREUTILS_FOLDERS = "rm,rmdir,mv,cp,ln,install,mkdir,touch,chmod,dd"
GIT_SCRIPTS = (
    "t{0001,0002,1300,1400,1410,2020,2021,2022,2070,2403,3200,3600,3903,5300,5304,6500,7001,7102,7104,7300}-*.sh"
)
PASSED = {"ok", "PASS"}

# apt gets lists of its own, so that it needs no root.
APT = """mkdir -p ../apt/lists/partial; . /etc/os-release
echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] http://deb.debian.org/debian $VERSION_CODENAME main" >../apt/sources.list
apt() { apt-get -qq -o Dir::State::Lists="$PWD/../apt/lists" -o Dir::Cache="$PWD/../apt" -o Dir::Etc::SourceList="$PWD/../apt/sources.list" "$@"; }
apt update
"""


@dataclass(frozen=True)
class Suite:
    """`prepare` and `command` are bash, and each match of `outcomes` in what `command` prints is one test."""

    prepare: str
    command: str
    outcomes: str


SUITES = {
    "cpython": Suite(
        prepare=APT
        + """name=$(basename "$(realpath /usr/bin/python3)"); apt download "lib$name-testsuite"; dpkg-deb -x ./*.deb package
        cp -rL "/usr/lib/$name/test" .; cp -r "package/usr/lib/$name/test" .; rm -r package ./*.deb""",
        command=f"/usr/bin/python3 -m test -v --tempdir work {' '.join('test_' + name for name in PYTHON_MODULES.split())}",
        outcomes=r"^\w+ \((?P<test>test\.[\w.]+)\)(?:\n.*?)?? \.\.\. (?P<outcome>ok|FAIL|ERROR|skipped|expected)",
    ),
    "coreutils": Suite(
        prepare=APT
        + """apt source --download-only coreutils; tar -xf coreutils_*.orig.tar.xz --strip-components 1
        ./configure -q CFLAGS=-O0; make -sj"$(nproc)"; make -s check TESTS=tests/rm/rm1.sh SUBDIRS=.""",
        command=f'make -sk -j2 check SUBDIRS=. TESTS="$(echo tests/{{{COREUTILS_FOLDERS}}}/*.sh)"',
        outcomes=r"^(?P<outcome>PASS|FAIL|SKIP|ERROR|XFAIL): (?P<test>\S+\.sh)$",
    ),
    "git": Suite(
        prepare=APT
        + """apt source --download-only git; tar -xf git_*.orig.tar.xz --strip-components 1
        make -sj"$(nproc)" CFLAGS=-O0 NO_CURL=1 NO_EXPAT=1 NO_GETTEXT=1 NO_OPENSSL=1 NO_TCLTK=1""",
        command=f"""cd t; echo {GIT_SCRIPTS} | xargs -n 1 -P 2 sh -c 'sh $0 2>&1 | sed "s/^/$0 /" >$0.out'; cat t*.out""",
        outcomes=r"^(?P<file>\S+) (?P<outcome>ok|not ok) (?P<test>\d+) ",
    ),
    "go": Suite(
        prepare="""micromamba create -yq -p ../goroot -c conda-forge go-nocgo; export GOROOT=$PWD/../goroot/go
        cp -r "$GOROOT/src/os/." .; (cd "$GOROOT/src/os"; ../../../bin/go test -c -o "$OLDPWD/os.test")""",
        command="mkdir -p work; GOROOT=$PWD/../goroot/go TMPDIR=$PWD/work ./os.test -test.v -test.short",
        outcomes=r"^--- (?P<outcome>PASS|FAIL|SKIP): (?P<test>\S+)",
    ),
}


def prepare(suite: Suite, folder: Path) -> None:
    done = folder / "prepared"
    if not done.exists():
        if folder.exists():
            sys.exit(f"{folder} is not ready for use. Remove it, and start again.")
        folder.mkdir(parents=True)
        with folder.with_name(f"{folder.name}-prepare.log").open("wb") as output:
            subprocess.run(["bash", "-ec", suite.prepare], cwd=folder, stdout=output, stderr=output, check=True)
        done.touch()


def outcomes(suite: Suite, folder: Path, guard: list[str], log: Path) -> dict[str, str]:
    """Runs `suite` in a fresh copy of `folder`, with a cleared environment and a throwaway home."""
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix="home-", ignore_cleanup_errors=True) as home:
        # The suites have been built for this path, so it is the copy that waits aside.
        subprocess.run(["cp", "-a", folder, Path(home, "clean")], check=True)
        # If this script is interrupted, the used folder must not pass for a clean one.
        (folder / "prepared").unlink()
        with log.open("wb") as output:
            subprocess.run(
                [*guard, "bash", "-c", suite.command],
                cwd=folder,
                env={"HOME": home, "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                check=False,
            )
        if guard:
            with log.with_suffix(".refused").open("wb") as output:
                journal = [guard[0], "journal", "--verdict", "refused"]
                subprocess.run(journal, env={"HOME": home}, stdout=output, check=True)
        subprocess.run(["chmod", "-Rf", "u+rwX", folder], check=False)
        folder.rename(Path(home, "used"))
        Path(home, "clean").rename(folder)
    found = {}
    for match in re.finditer(suite.outcomes, log.read_text(errors="replace"), re.MULTILINE):
        name = ":".join(filter(None, [match.groupdict().get("file"), match["test"]]))
        found[name] = match["outcome"]
    return found


def main(askfirst: Path, top: Path, names: list[str]) -> int:
    lines = Path(__file__).with_name("intended.txt").read_text().splitlines()
    intended = {word for line in lines if not line.startswith("#") for word in line.split()}
    unintended = 0
    for name in names:
        suite, folder = SUITES[name], top / name
        prepare(suite, folder)
        bare = outcomes(suite, folder, [], top / f"{name}-bare.log")
        sealed = outcomes(suite, folder, [str(askfirst), "run", "--seal", "--"], top / f"{name}-sealed.log")
        if not bare:
            sys.exit(f"{name} has run no test; see {top}/{name}-bare.log")
        differing = sorted(test for test in bare.keys() | sealed.keys() if bare.get(test) != sealed.get(test))
        passed = sum(outcome in PASSED for outcome in bare.values())
        print(f"{name}: {len(differing)} of {len(bare)} tests differ; {passed} pass bare", flush=True)
        for test in differing:
            mark = "intended" if test in intended else "NOT INTENDED"
            print(f"  {test}: {bare.get(test)} bare, {sealed.get(test)} sealed ({mark})", flush=True)
            unintended += test not in intended
    return 1 if unintended else 0


if __name__ == "__main__":
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= SUITES.keys() or os.geteuid() == 0:
        sys.exit(__doc__)
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]).resolve(), sys.argv[3:] or list(SUITES)))
