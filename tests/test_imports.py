"""Imports run one way, and nothing heavy is imported before it is used."""

import ast
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import wamprobe
import wamprobe.cli
import wamprobe.plugin
import wamprobe.testing
import wamprobe_core.plugin

ROOT = Path(__file__).parents[1]
MEMBERS = sorted(path.parent for path in ROOT.glob("*/wamprobe-*/pyproject.toml"))


def exported(*modules):
    return {m.__name__: [name for name in vars(m) if not name.startswith("_")] for m in modules}


CORE = {"wamprobe_core": wamprobe_core.__all__} | exported(wamprobe_core.plugin)
ENGINE = {"wamprobe": wamprobe.__all__} | exported(wamprobe.plugin, wamprobe.cli, wamprobe.testing)
PUBLIC = CORE | ENGINE


def project(member):
    return tomllib.loads((member / "pyproject.toml").read_text("utf-8"))["project"]


def absolute_imports(folder):
    for path in folder.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name, None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from ((path, node.module, alias.name) for alias in node.names)


@pytest.mark.parametrize("member", MEMBERS, ids=lambda member: member.name)
def test_a_member_imports_only_core_and_declared_siblings(member):
    declared = {
        re.match(r"[\w-]+", need)[0].replace("-", "_") for need in project(member)["dependencies"]
    }
    own = member.name.replace("-", "_")
    for path, module, name in absolute_imports(member / "src"):
        package = module.partition(".")[0]
        if module in ENGINE and own != "wamprobe_engine":
            assert "wamprobe_engine" in declared, path
        if package == "wamprobe" or (package == "wamprobe_core" and own != "wamprobe_engine"):
            assert module in PUBLIC, path
            assert name in (None, *PUBLIC[module]), path
        elif package.startswith("wamprobe_") and package != own:
            assert package in declared, path


def test_examples_import_only_what_core_exports():
    for path, module, _ in absolute_imports(ROOT / "examples"):
        assert not module.startswith("wamprobe.") or module in PUBLIC, path


@pytest.mark.parametrize("member", MEMBERS, ids=lambda member: member.name)
def test_a_member_has_a_readme_and_a_bounded_need_of_core(member):
    assert (member / project(member)["readme"]).read_text("utf-8").startswith(f"# {member.name}")
    if member.parent.name != "packages":
        assert "wamprobe-core>=0.1.2,<0.2" in project(member)["dependencies"]


@pytest.mark.parametrize("argument", ["--help", "list-plugins"])
def test_starting_imports_nothing_heavy(argument):
    command = [sys.executable, "-X", "importtime", "-m", "wamprobe", argument]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"torch", "numba", "mujoco", "scipy", "matplotlib", "av", "ray"}
    assert "broken" not in done.stdout


def test_core_needs_three_libraries_and_imports_no_other():
    core = ROOT / "packages" / "wamprobe-core"
    needs = {re.match(r"[\w-]+", need)[0] for need in project(core)["dependencies"]}
    imported = {module.partition(".")[0] for _, module, _ in absolute_imports(core / "src")}
    assert imported - sys.stdlib_module_names == needs == {"attrs", "numpy", "pluggy"}


def test_all_of_cores_names_can_be_imported_from_wamprobe():
    assert set(wamprobe_core.__all__) <= set(wamprobe.__all__)


def test_core_names_no_plugin_metric_or_finding():
    registry = wamprobe.Registry()
    names = {*registry.names("metrics"), *registry.references()}
    names |= {member.name for member in MEMBERS} | {m.name.replace("-", "_") for m in MEMBERS}
    findings = (ROOT / "docs" / "findings.md").read_text("utf-8")
    names |= set(re.findall(r"^\| `([a-z]+-[a-z-]+)`", findings, re.MULTILINE))
    names -= {"wamprobe-core", "wamprobe_core", "wamprobe-engine"}
    names -= {"wamprobe_readers", "wamprobe_findings"}  # These are hooks too.
    names -= {"noisy", "coverage"}  # These are plain words too.
    for path in ROOT.glob("packages/*/src/**/*.py"):
        words = set(re.findall(r"[\w-]+", path.read_text("utf-8")))
        assert "testing" in path.parts or not words & names, (path, words & names)
