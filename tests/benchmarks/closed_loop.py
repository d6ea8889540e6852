"""Closed loop and `judge-policies`, against the work that they cannot avoid, in CPU time.

python -m tests.benchmarks.closed_loop [curve] [libero] [judge] [--contexts N]
"""

import argparse
import os
import tempfile
import time
from contextlib import closing

import numpy as np

import wamprobe
from wamprobe import ModelCapabilities, Prediction
from wamprobe_closedloop import closed_loop, judge_policies


def seconds(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


class Timed:
    """Adds up the calls of some methods, and the time that is spent in them."""

    def __init__(self):
        self.seconds = self.calls = 0

    def watch(self, owner, name):
        method = getattr(owner, name)

        def timed(*arguments):
            spent, result = seconds(lambda: method(*arguments))
            self.seconds += spent
            self.calls += 1
            return result

        setattr(owner, name, timed)


class Drift:
    capabilities = ModelCapabilities("drift", states=True)

    def predict(self, batch):
        states = batch.state[:, None].repeat(batch.horizon, axis=1)
        states[..., :2] += 0.03 * batch.actions[..., :2].cumsum(axis=1)
        return Prediction(states=states)


def curve(contexts):
    """The default run on fetch-push over one with `--curve 0`, with an empty and a filled cache."""

    def run(cache, count, **options):
        os.environ["WAMPROBE_CACHE"] = cache
        with closing(wamprobe.load_task("fetch-push")) as task:
            steps = Timed()
            steps.watch(task, "step")
            spent, record = seconds(lambda: closed_loop(Drift(), task, count, **options))
        return spent, steps, record

    count = contexts or 10
    with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as full:
        run(short, 1, curve=0, steps=1)  # Imports are paid by neither side.
        first, again = [(run(short, count, curve=0), run(full, count)) for _ in range(2)]
    assert first[1][2].results == again[1][2].results
    for name, pair in {"first run": first, "later run": again}.items():
        (without, few, _), (default, many, _) = pair
        print(
            f"curve, {name}: {default:.1f} s over {without:.1f} s = {default / without:.2f}; "
            f"{many.calls:,} simulator steps ({many.seconds:.1f} s) over {few.calls:,} "
            f"({few.seconds:.1f} s)"
        )


class PickAndPlace:
    """Carries LIBERO-Object's object to its basket, five equal actions at a time."""

    capabilities = ModelCapabilities("script", actions=True, wants_state=True, replan_after=5)

    def predict(self, batch):
        rows = zip(batch.state, batch.goal, strict=True)
        actions = [self.act(state[:3], state[3:6], state[6], goal) for state, goal in rows]
        return Prediction(actions=np.repeat(np.array(actions)[:, None], 5, axis=1))

    def act(self, hand, thing, grasped, goal):
        way = (goal - thing if grasped else thing - hand) * (1, 1, 0)
        aside = np.linalg.norm(way)
        if grasped:
            way[2], grip = 0.3 - hand[2], 1 if aside > 0.02 else -1
            way[:2] *= hand[2] > 0.2
        elif np.linalg.norm((goal - thing)[:2]) < 0.06:
            way, grip = np.zeros(3), -1
        else:
            way[2] = thing[2] + 0.01 + 0.12 * (aside > 0.015) - hand[2]
            grip = 1 if aside < 0.02 and abs(way[2]) < 0.012 else -1
        return [*(way / 0.08).clip(-1, 1), 0, 0, 0, grip]


def libero(contexts):
    """The command with a scripted policy, over LIBERO's own loop with its environment's step()."""
    from wamprobe_tasks_libero._parts import Parts

    name, policy, count = "libero,suite=object,task=0", PickAndPlace(), contexts or 10

    def own_loop():
        with closing(wamprobe.load_task(name)) as task:
            env, parts, solved = task.env, Parts(task), []
            for state in task._problem.initial_states[:count]:
                env.reset()
                env.sim.set_state_from_flattened(state)
                env.sim.forward()
                for _ in range(10):
                    seen, _, done, _ = env.step(np.array([0.0] * 6 + [-1]))
                goal, steps = parts.destinations(), 0
                while steps < 280 and not done:
                    if steps % 5 == 0:
                        hand = seen["robot0_eef_pos"]
                        action = policy.act(hand, parts.positions(), parts.grasped(), goal)
                    seen, _, done, _ = env.step(np.array(action))
                    steps += 1
                solved.append((bool(done), steps))
        return solved

    wamprobe.load_task(name).close()
    bare, theirs = seconds(own_loop)
    whole, record = seconds(lambda: closed_loop(policy, name, count))
    table = record.tables["script"]
    steps = [len(episode["actions"]) for episode in table.details["closed_loop_return"]]
    ours = list(zip(table.values["task_success"].astype(bool).tolist(), steps, strict=True))
    print(f"libero, success and steps:\n  own loop {theirs}\n  command  {ours}")
    print(f"libero: {whole:.1f} s over {bare:.1f} s = {whole / bare:.2f}")


class Nudge:
    def __init__(self, speed):
        self.speed, self.capabilities = speed, ModelCapabilities(f"nudge-{speed}", actions=True)

    def predict(self, batch):
        way = (batch.goal - batch.observation[:, :3]) * (1, 1, 0)
        action = np.pad(self.speed * way, [(0, 0), (0, 1)])
        return Prediction(actions=action[:, None].repeat(3, axis=1))


def judge(contexts):
    """A whole run over the time inside its policies, its model and the simulator.

    The simulator's time is given twice: its steps alone, and with its other methods.
    """
    from examples.judge_policies.policies import POLICIES

    cases = {
        "fetch-push": ([Nudge(speed) for speed in range(1, 9)], contexts or 50),
        "blockpush": (POLICIES, 200),
    }
    judge_policies(Drift(), POLICIES, "blockpush", 4)  # Imports are paid by neither side.
    for name, (policies, count) in cases.items():
        with closing(wamprobe.load_task(name)) as task:
            model, inside, other = Drift(), Timed(), Timed()
            for user in (model, *policies):
                inside.watch(user, "predict")
            inside.watch(task, "step")
            if isinstance(task, wamprobe.SimulatorTask):
                inside.watch(task, "reset")
                for method in ("read", "save", "restore", "render"):
                    other.watch(task, method)
            whole, _ = seconds(lambda: judge_policies(model, policies, task, count))  # noqa: B023
        bare, full = inside.seconds, inside.seconds + other.seconds
        print(
            f"judge, {name}: {whole:.2f} s over {bare:.2f} s = {whole / bare:.2f}; "
            f"over {full:.2f} s with read, save, restore and render = {whole / full:.2f}"
        )


if __name__ == "__main__":
    benchmarks = {work.__name__: work for work in (curve, libero, judge)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="|".join(benchmarks))
    parser.add_argument("--contexts", type=int)
    arguments = parser.parse_args()
    for chosen in arguments.names or benchmarks:
        benchmarks[chosen](arguments.contexts)
