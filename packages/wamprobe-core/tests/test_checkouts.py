"""Two folders with a module of the same name never silently share it."""

import sys

import pytest

from wamprobe_core import UsageError
from wamprobe_core._plugins.loading import load_attribute

EAGER = "import {0}\ndef gain(): return {0}.GAIN"
LAZY = "def gain():\n    import {0}\n    return {0}.GAIN"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    def make(folder, module, gain, model=EAGER):
        file = (tmp_path / folder).joinpath(*module.split(".")).with_suffix(".py")
        file.parent.mkdir(parents=True)
        file.write_text(f"GAIN = {gain}")
        (tmp_path / folder / "model.py").write_text(model.format(module))
        return f"{tmp_path / folder}/model.py:gain"

    monkeypatch.setattr(sys, "path", list(sys.path))
    yield make
    for name in ("net", "nets", "nets.unet", "other_net"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("model", [EAGER, LAZY])
@pytest.mark.parametrize("module", ["net", "nets.unet"])
def test_a_shared_name_is_refused(checkout, module, model):
    old = load_attribute(checkout("old", module, 1, model))
    with pytest.raises(UsageError, match=f"old.*new.*both the module '{module}'"):
        load_attribute(checkout("new", module, -1, model))
        old()


def test_a_module_that_neither_imports_is_no_clash(checkout, tmp_path):
    names = [checkout("old", "net", 1), checkout("new", "other_net", -1)]
    for folder in ("old", "new"):
        (tmp_path / folder / "train.py").touch()
    assert [load_attribute(name)() for name in names] == [1, -1]
