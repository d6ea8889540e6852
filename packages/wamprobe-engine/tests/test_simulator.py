"""`SimulatorTask` and its truth cache, on a cart whose motion can be worked out on paper."""

import attrs
import numpy as np
import pytest

from wamprobe import (
    Candidates,
    Chunk,
    Control,
    Reading,
    Registry,
    SimulatorTask,
    StateGroup,
    TaskSpec,
    UsageError,
    View,
    WAMProbeError,
    uniform,
)
from wamprobe.plugin import DiskCache
from wamprobe.testing import task_checks

VIEW = View("side", (2, 3))


class Cart(SimulatorTask):
    """Each action adds to the speed, and the speed to the position."""

    def __init__(self, cache_frames=False):
        self.cache_frames = cache_frames
        self.renders = 0
        self.spec = TaskSpec(
            name="cart",
            horizon=4,
            branches=3,
            action_low=(-1,),
            action_high=(1,),
            state_groups=(StateGroup("cart", (0,), "m"), StateGroup("speed", (1,), kind="other")),
            cameras={"side": VIEW.size},
            provides=("simulator", "initial_state", "returns", "noop"),
            control=Control(8, 2, 0.1),
        )

    def begin(self, index, rng):
        self.x, self.speed = float(rng.integers(50)), 0.0
        yield from np.array([[1.0], [0.0], [-1.0], [1.0]])

    def step(self, action):
        self.speed += action[0]
        self.x += self.speed

    def read(self):
        state = np.array([self.x, self.speed])
        return Reading(state=state, observation=state, reward=self.speed)

    def save(self):
        return self.x, self.speed

    def restore(self, saved):
        self.x, self.speed = saved

    def render(self, camera, size):
        self.renders += 1
        return np.full((*size, 3), round(self.x) + 20, np.uint8)

    def propose(self, contexts, seeds, count):
        pushes = np.round(2 * uniform(seeds, "pushes", (count, 4, 1)) - 1)
        pushes[:, 0] = 0
        return Candidates(pushes, np.arange(count).astype(str), np.zeros(len(seeds), int))


def test_every_branch_starts_from_the_saved_state():
    chunk = Chunk.make(Cart(), 0, range(5), [VIEW])
    speeds = 1 + chunk.candidates.actions[..., 0].cumsum(axis=2)
    positions = chunk.contexts.state[:, :1, None] + speeds.cumsum(axis=2)
    assert np.array_equal(chunk.truth.states, np.stack([positions, speeds], axis=-1))
    assert np.array_equal(chunk.truth.returns, speeds.sum(axis=2))
    assert np.array_equal(chunk.truth.frames[VIEW][..., 0, 0, 0], positions + 20)


def test_history_holds_the_steps_that_led_to_the_context():
    chunk = Chunk.make(Cart(), 0, range(1))
    now = chunk.contexts.state[0, 0]
    observations, actions = chunk.past(2)
    assert (observations[0, :, 0] - now).tolist() == [-1, -1]
    assert actions[0, :, 0].tolist() == [-1, 1]
    assert (chunk.history_frames(VIEW, 4)[0, :, 0, 0, 0] - now - 20).tolist() == [-2, -1, -1, 0]


def test_a_stride_renders_only_the_frames_that_it_keeps():
    cart, strided = Cart(), attrs.evolve(VIEW, stride=2)
    frames = Chunk.make(cart, 0, range(1), [strided]).truth.frames[strided]
    assert cart.renders == 3 * 2
    every = Chunk.make(Cart(), 0, range(1), [VIEW], DiskCache()).truth.frames[VIEW]
    assert np.array_equal(frames, every[:, :, 1::2])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAMPROBE_CACHE", str(tmp_path))
    monkeypatch.delenv("WAMPROBE_CACHE_GB", raising=False)
    return tmp_path / "truth"


def rendered(contexts=4):
    cart = Cart(cache_frames=True)
    return Chunk.make(cart, 0, range(contexts), [VIEW], DiskCache()).truth.frames[
        VIEW
    ], cart.renders


def test_cached_truth_is_the_same_truth_with_less_rendering(cache):
    (first, cold), (second, warm) = rendered(), rendered()
    assert np.array_equal(first, second)
    assert warm < cold / 2


def slipping(self, action):
    """The same until the speed passes 1, which the lead-in does not."""
    self.speed += action[0]
    self.x += min(self.speed, 1.0)


def blushing(self, camera, size, render=Cart.render):
    """The same at the speed that the lead-in ends with."""
    return render(self, camera, size) // (1 if self.speed == 1 else 2)


@pytest.mark.parametrize(("method", "edited"), [("step", slipping), ("render", blushing)])
def test_an_edited_simulator_is_not_served_from_the_cache(cache, monkeypatch, method, edited):
    before, _ = rendered()
    monkeypatch.setattr(Cart, method, edited)
    cached, fresh = (
        Chunk.make(Cart(on), 0, range(4), [VIEW], DiskCache()).truth for on in (True, False)
    )
    assert not np.array_equal(fresh.frames[VIEW], before)
    assert np.array_equal(cached.frames[VIEW], fresh.frames[VIEW])
    assert np.array_equal(cached.states, fresh.states)


def test_an_edit_to_a_file_that_an_option_names_empties_the_cache(cache):
    folder = cache.parent
    renders = []
    for colour in ("red", "red", "green"):
        (folder / "rig.py").write_text(f"def make(): return {colour!r}\n")
        cart = Cart(cache_frames=True)
        cart.spec = attrs.evolve(cart.spec, options={"make": f"{folder}/rig.py:make"})
        Chunk.make(cart, 0, range(2), [VIEW], DiskCache()).truth  # noqa: B018
        renders.append(cart.renders)
    assert renders[0] == renders[2] > renders[1]


def test_a_task_that_starts_solved_is_bad_input(monkeypatch):
    read = Cart.read
    monkeypatch.setattr(Cart, "read", lambda self: attrs.evolve(read(self), success=True))
    with pytest.raises(UsageError, match="'cart' cannot make a context"):
        Chunk.make(Cart(), 0, range(1))


def test_a_damaged_entry_is_rendered_again(cache):
    first, _ = rendered()
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:50])
    assert np.array_equal(rendered()[0], first)


def test_the_cache_keeps_within_its_limit(cache, monkeypatch):
    monkeypatch.setenv("WAMPROBE_CACHE_GB", "0.000003")
    rendered(12)
    assert 0 < sum(entry.stat().st_size for entry in cache.iterdir()) <= 3000
    monkeypatch.setenv("WAMPROBE_CACHE_GB", "lots")
    with pytest.raises(UsageError, match="must be a number"):
        rendered()


class Forgetful(Cart):
    def restore(self, saved):
        self.x, self.speed = saved[0], 0.0


class Reckless(Cart):
    def propose(self, contexts, seeds, count):
        proposed = super().propose(contexts, seeds, count)
        return attrs.evolve(proposed, actions=5 * proposed.actions)


class Nudged(Cart):
    def render(self, camera, size):
        self.x += 1
        return super().render(camera, size)


class Stumbling(Cart):
    def advance(self, contexts, actions):
        return super().advance(contexts, actions + 0.5)


def outcome(task, name):
    (check,) = (check for check in task_checks(task, registry=Registry([])) if check.name == name)
    try:
        return check()
    except WAMProbeError as error:
        return str(error)


@pytest.mark.parametrize(
    ("faulty", "check", "cause"),
    [
        (Forgetful, "restore-matches-uninterrupted-run", "does not restore exactly"),
        (Reckless, "candidates-are-legal", "leaves the action range"),
        (Nudged, "frames-fit-and-change-nothing", "the same run with rendering"),
        (Stumbling, "advance-matches-rollout", "a stop half-way"),
    ],
)
def test_each_task_check_passes_a_sound_task_and_names_its_fault(faulty, check, cause):
    assert outcome(Cart(), check) is None
    assert cause in outcome(faulty(), check)
