"""Generated logs of robots with momentum, lag, idle time, offsets and one or two arms."""

import attrs
import numpy as np

from wamprobe import ModelCapabilities, Prediction


@attrs.frozen
class Robot:
    """Each arm is a point in space. Times are in seconds."""

    drive: str = "target"
    """What a command sets: a "target", a "speed" or a "force"."""
    rate: int = 10
    momentum: float = 0.0
    """How long the speed takes to follow."""
    lag: float = 0.0
    """How long a command takes to arrive."""
    idle: float = 0.0
    """The share of each episode in which nothing is commanded."""
    offset: float = 0.0
    """The miscalibration of one column's commands."""
    arms: str = "one"
    """Also "two", or "parked" for two of which the first never moves."""
    shows_speed: bool = False
    smooth: bool = True
    noise: float = 2e-4
    episodes: int = 12
    seconds: int = 10
    seed: int = 0

    @property
    def width(self):
        return 3 if self.arms == "one" else 6

    @property
    def bias(self):
        return self.offset * np.eye(self.width)[-1]

    def step(self, place, speed, action):
        dt, command = 1 / self.rate, action - self.bias
        if self.drive == "force":
            speed = speed + dt * (command - speed / (1 + 10 * self.momentum))
        else:
            wanted = 3 * (command - place) if self.drive == "target" else command
            speed = speed + (wanted - speed) * dt / (dt + self.momentum)
        return place + dt * speed, speed

    def play(self, place, speed, sent, actions):
        """Places and speeds [T,2,W] after `actions[T,W]`, with `sent` still on their way."""
        path = []
        for action in np.vstack([sent, actions])[: len(actions)]:
            place, speed = self.step(place, speed, action)
            path.append((place, speed))
        return np.array(path)

    def commands(self, rng):
        rows = self.rate * self.seconds
        time = np.minimum(np.arange(rows), (1 - self.idle) * rows)[:, None] / self.rate
        speeds, phases = (rng.uniform(*ends, (3, 1, self.width)) for ends in ((0.5, 4), (0, 7)))
        commands = 0.05 * np.sin(speeds * time + phases).sum(axis=0)
        if not self.smooth:
            jerks = rng.normal(0, 0.04, (4 * self.seconds + 1, self.width))
            commands += jerks[(4 * time[:, 0]).astype(int)]
        if self.drive != "target":
            commands[round((1 - self.idle) * rows) :] = 0
        if self.arms == "parked":
            commands[:, :3] = commands[0, :3] * (self.drive == "target")
        return commands + self.bias

    def record(self, folder):
        """Write the episodes, and give all that is hidden behind each recorded state."""
        sides = [""] if self.arms == "one" else ["left_", "right_"]
        names = [f"{side}{axis}" for side in sides for axis in "xyz"]
        names += [f"{side}vel_{axis}" for side in sides for axis in "xyz"] * self.shows_speed
        rng, delay, hidden = np.random.default_rng(self.seed), round(self.lag * self.rate), {}
        for episode in range(self.episodes):
            actions = self.commands(rng)
            start = np.array([actions[0] - self.bias, np.zeros(self.width)])
            rest = actions[0] if self.drive == "target" else self.bias
            sent = np.vstack([np.tile(rest, (delay, 1)), actions])
            path = np.vstack([[start], self.play(*start, sent[:delay], actions)])[:-1]
            states = self.shown(path) + rng.normal(0, self.noise, (len(path), len(names)))
            for row, state in enumerate(states):
                hidden[state.tobytes()] = *path[row], sent[row : row + delay], actions[row:]
            arrays = {"state": states, "action": actions, "state_names": names, "fps": self.rate}
            np.savez(folder / f"{episode}.npz", **arrays)
        return hidden

    def shown(self, path):
        return path.reshape(len(path), -1)[:, : self.width * (1 + self.shows_speed)]

    def task(self, folder):
        return f"log,path={folder},actions={'absolute' if self.drive == 'target' else 'relative'}"


class Simulated:
    """The robot's own law, on `change(actions, logged, rest)` in place of the actions."""

    def __init__(self, robot, hidden, change=lambda actions, logged, rest: actions, name="model"):
        self.capabilities = ModelCapabilities(name, states=True)
        self.robot, self.hidden, self.change = robot, hidden, change

    def predict(self, batch):
        robot, paths = self.robot, []
        for state, actions in zip(batch.state, batch.actions, strict=True):
            place, speed, sent, logged = self.hidden[state.tobytes()]
            rest = robot.bias + place * (robot.drive == "target")
            given = self.change(actions, logged[: len(actions)], rest)
            paths.append(robot.shown(robot.play(place, speed, sent, given)))
        return Prediction(states=np.array(paths))
