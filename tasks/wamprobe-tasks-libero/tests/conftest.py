import functools
import importlib.util
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from wamprobe_tasks_libero._task import Libero


@pytest.fixture(scope="session", autouse=True)
def assets(tmp_path_factory):
    """The assets of the test dependencies, and a cache of the tests' own."""
    package = importlib.util.find_spec("libero_pro_benchmark_assets")
    assert package, "install this distribution's dependency group 'test'"
    folder = Path(package.submodule_search_locations[0]) / "assets"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAMPROBE_LIBERO_ASSETS", str(folder))
        patch.setenv("WAMPROBE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture(scope="session")
def libero(assets):
    """`Libero`, but each task is built once, as that takes seconds."""
    with ExitStack() as cleanup:
        yield functools.cache(
            lambda *args, **kw: cleanup.enter_context(closing(Libero(*args, **kw)))
        )
