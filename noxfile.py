"""`python noxfile.py` lints and tests everything; `python noxfile.py -s demo` runs the demo.

Our distributions are only ever installed by path: their names are on no package index, and
`wamprobe` there is another project.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parent
NOX_RELEASE = (2026, 12)


def has_nox() -> bool:
    versions = (found.version.split(".")[:2] for found in metadata.distributions(name="nox"))
    return any(tuple(map(int, version)) >= NOX_RELEASE for version in versions)


if __name__ == "__main__" and not has_nox():
    private = ROOT / ".nox" / "bootstrap"
    python = private / ("Scripts" if os.name == "nt" else "bin") / "python"
    venv.create(private, with_pip=True)
    requirement = "nox>={}.{}".format(*NOX_RELEASE)
    subprocess.run([python, "-m", "pip", "install", "--quiet", requirement], check=True)
    sys.exit(subprocess.run([python, __file__, *sys.argv[1:]], check=False).returncode)

import nox  # noqa: E402

nox.options.default_venv_backend = "venv"  # Its pip honours the machine's settings for CPU builds.
nox.options.parallel = "auto"

MEMBERS = {
    path.parent.name: path.parent for path in sorted(ROOT.glob("*/wamprobe-*/pyproject.toml"))
}
SWM = ("wamprobe-adapter-swm", "wamprobe-tasks-swm")
"""These take 7 GB, and pins that the others' tests rule out, so only `swm` installs them."""
USUAL = [name for name in MEMBERS if name not in SWM]
IN_CI = os.environ.get("CI") == "true"
WHEELS = ROOT / ".nox" / "built"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # Sessions run side by side.


def pyproject(folder: Path) -> dict:
    return tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))


def wheels_for(name: str) -> set[Path]:
    """A member's wheel, and those of the members that it depends on."""
    needs = (
        re.match(r"[\w-]+", text)[0] for text in pyproject(MEMBERS[name])["project"]["dependencies"]
    )
    own = set(WHEELS.glob(f"{name.replace('-', '_')}-*.whl"))
    return own.union(*(wheels_for(need) for need in needs if need in MEMBERS))


def group(folder: Path, name: str = "test") -> list[str]:
    return pyproject(folder)["dependency-groups"][name]


def install(session: nox.Session, *what: object) -> None:
    session.install("--no-compile", *map(str, what))


@contextmanager
def installed(session: nox.Session, names: Sequence[str], *more: str) -> Iterator[None]:
    """Some members, the siblings that they depend on, and what their tests need.

    CI removes each environment after its tests, as together they take 25 GB.
    """
    needs = {*names, *more, *(need for name in names for need in group(MEMBERS[name]))}
    ours = {wheel for name in needs & MEMBERS.keys() for wheel in wheels_for(name)}
    try:
        install(session, *ours, *sorted(needs - MEMBERS.keys()))
        yield
    finally:
        if IN_CI:
            shutil.rmtree(session.virtualenv.location)


def build_members(session: nox.Session, folder: Path, *targets: str) -> None:
    install(session, "hatchling")
    shutil.rmtree(folder, ignore_errors=True)
    for member in MEMBERS.values():
        with session.chdir(member):
            session.run("hatchling", "build", "-d", str(folder), *targets, silent=True, log=False)


@nox.session(allow_parallel=True)
def lint(session: nox.Session) -> None:
    """Ruff on all code."""
    install(session, "ruff~=0.17.8")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(default=False, allow_parallel=True)
def wheels(session: nox.Session) -> None:
    """Build each member's wheel once, for the sessions that need them."""
    build_members(session, WHEELS, "-t", "wheel")


@nox.session(requires=["wheels"], allow_parallel=True)
def together(session: nox.Session) -> None:
    """With all but `SWM` installed: strict mypy, core's layers, and the tests that span members."""
    with installed(session, USUAL, *group(ROOT)):
        if not session.posargs:
            session.run("mypy", *(str(member / "src") for member in MEMBERS.values()))
            session.run("lint-imports", "--no-cache")
        session.run("pytest", *(session.posargs or ["tests"]), env=ONE_THREAD)


@nox.session(requires=["wheels"], default=IN_CI, allow_parallel=True)
def swm(session: nox.Session) -> None:
    """stable-worldmodel's models, tasks and example, against the real package. It takes 7 GB."""
    judges = ("wamprobe-adapter-baselines", "wamprobe-findings")
    tests = [*(MEMBERS[name] / "tests" for name in SWM), ROOT / "tests" / "test_small_lewm.py"]
    # Its imports take 15 s to compile, and the tests start further processes.
    compiling = {"PYTHONDONTWRITEBYTECODE": None}
    with installed(session, SWM, *judges):
        session.run("pytest", *map(str, tests), *session.posargs, env=ONE_THREAD | compiling)


@nox.session(requires=["wheels"], allow_parallel=True)
@nox.parametrize("name", [nox.param(name, id=name.removeprefix("wamprobe-")) for name in USUAL])
def member(session: nox.Session, name: str) -> None:
    """One distribution's tests, with only core and the siblings that it declares."""
    with installed(session, [name]):
        session.run("pytest", str(MEMBERS[name] / "tests"), *session.posargs, env=ONE_THREAD)


def python_310() -> str | None:
    """Python 3.10 on the PATH or in pyenv. A pyenv shim is on the PATH even where it cannot run."""
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    found = sorted(pyenv.glob("versions/3.10.*/bin/python"))
    return str(found[-1]) if found else shutil.which("python3.10")


def on_python_310(session: nox.Session, *names: str) -> None:
    if not python_310():
        session.skip("Python 3.10 is not installed")
    with installed(session, names):
        for name in names:
            session.run("pytest", str(MEMBERS[name] / "tests"), *session.posargs, env=ONE_THREAD)


@nox.session(python=python_310(), requires=["wheels"], allow_parallel=True)
def oldest(session: nox.Session) -> None:
    """What is installed beside a model, on Python 3.10."""
    on_python_310(session, "wamprobe-core", "wamprobe-engine", "wamprobe-adapter-remote")


@nox.session(python=python_310(), requires=["wheels"], default=False)
def oldest_torch(session: nox.Session) -> None:
    """The torch adapter on Python 3.10. It takes a second PyTorch, of several GB."""
    on_python_310(session, "wamprobe-adapter-torch")


@nox.session(default=False)
def demo(session: nox.Session) -> None:
    """Install the default plugins and probe the reference models."""
    install(session, ROOT)
    session.run("wamprobe", "demo", *session.posargs)


@nox.session(allow_parallel=True)
def manual(session: nox.Session) -> None:
    """Build the manual, strictly, into site/."""
    install(session, *group(ROOT, "docs"))
    session.run("mkdocs", "build", "--strict")


@nox.session(default=False)
def build(session: nox.Session) -> None:
    """A wheel and an sdist of each distribution, in dist/."""
    build_members(session, ROOT / "dist")


if __name__ == "__main__":
    nox.main()
