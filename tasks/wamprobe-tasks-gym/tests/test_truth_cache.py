import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from wamprobe import Chunk, UsageError, View, load_task
from wamprobe.plugin import DiskCache

VIEW = View("top", (24, 24))
FRAMES = 4
CHECKED = 1 + 2  # A hit is checked against the start and each branch's last frame.


def render(name="pusht", seed=0, context=0, tint=0):
    """The frames of one context, and how many had to be drawn."""
    task = load_task(f"{name},horizon=2,branches=2")
    drawn = []

    def draw(camera, size):
        drawn.append(camera)
        return np.resize(task.read().state.view(np.uint8), (*size, 3)) ^ np.uint8(tint)

    task.render = draw
    return Chunk.make(task, seed, range(context, context + 1), [VIEW], DiskCache()).truth, len(
        drawn
    )


def same(a, b):
    return np.array_equal(a.frames[VIEW], b.frames[VIEW]) and np.array_equal(a.states, b.states)


def test_a_second_run_draws_only_what_checks_the_cache():
    (first, missed), (again, hit) = render(), render()
    assert (missed, hit) == (FRAMES + 1, CHECKED)
    assert same(first, again)


@pytest.mark.parametrize(
    "change", [{"seed": 1}, {"context": 1}, {"name": "pusht,size=32"}, {"tint": 1}], ids=str
)
def test_another_suite_or_renderer_misses(change):
    render()
    assert render(**change)[1] == FRAMES + 1


def test_another_simulator_version_misses(monkeypatch):
    render()
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    assert render()[1] == FRAMES + 1


@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:70] + b"x" + b[71:]])
def test_a_damaged_entry_is_replaced(cache, damage):
    first, _ = render()
    (entry,) = cache.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert same(render()[0], first)
    assert render()[1] == CHECKED


def test_the_limit_drops_what_was_used_longest_ago_and_nothing_foreign(cache, monkeypatch):
    render(context=2)
    (third,) = cache.iterdir()
    render(context=0)
    render(context=1)
    size = sum(entry.stat().st_size for entry in cache.iterdir())
    third.unlink()
    notes, abandoned = cache / "notes.npz", cache / f".{'0' * 32}.partial"
    for path in (notes, abandoned):
        path.write_bytes(bytes(3 * size))
    for path in cache.iterdir():
        os.utime(path, (0, 0))
    monkeypatch.setenv("WAMPROBE_CACHE_GB", str((size - 10) / 1e9))
    render(context=0)
    render(context=2)
    assert notes.exists() and not abandoned.exists()
    drawn = [render(context=context)[1] for context in (0, 2, 1)]
    assert drawn == [CHECKED, CHECKED, FRAMES + 1]


def test_writers_that_evict_each_other_get_the_right_frames(monkeypatch):
    expected = [render(context=context)[0] for context in range(3)]
    monkeypatch.setenv("WAMPROBE_CACHE_GB", "2e-6")
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda number: render(context=number % 3)[0], range(36)))
    assert all(same(result, expected[number % 3]) for number, result in enumerate(results))


def test_zero_turns_it_off(cache, monkeypatch):
    monkeypatch.setenv("WAMPROBE_CACHE_GB", "0")
    assert render()[1] == FRAMES
    assert not cache.exists()


def test_an_unusable_folder_costs_only_time(cache):
    cache.parent.write_text("a file")
    assert same(render()[0], render()[0])


@pytest.mark.parametrize("limit", ["5GB", "-1", "nan"])
def test_a_bad_limit_is_refused(monkeypatch, limit):
    monkeypatch.setenv("WAMPROBE_CACHE_GB", limit)
    with pytest.raises(UsageError, match="WAMPROBE_CACHE_GB"):
        render()
