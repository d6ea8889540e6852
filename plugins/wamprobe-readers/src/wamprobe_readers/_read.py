"""The reader `read`: the task's own states, from a read-out that is fitted to true futures."""

import importlib.util
from collections.abc import Mapping

import numpy as np

from wamprobe_core import Array, Metric, MetricCard, Reader, Setup, Trial, Values
from wamprobe_core.plugin import MIN_SAMPLES, Outputs, Result, format_number
from wamprobe_metrics_causal.plugin import decoding

from ._fitting import distance, fitted, reads_latents
from ._motion import lacks_opencv
from ._ridge import flattened

HIGHEST_FLOOR = 0.25
"""A group whose floor is above this share of its separation is not read."""
_FIRST_STEP = 0.2
"""Some branch's first step must be read within this share of the separation, beyond the floor."""
_TOO_FEW = f"a read-out needs {MIN_SAMPLES} episodes to be fitted and checked"


class Read(Reader):
    """Reads a model's latents where it can, and else its frames."""

    name = "read"
    requires = ("frames_or_latents",)
    title = "the fitted read-out"
    family = "States read from latents or frames"
    method = (
        "Positions are the task's own, from a read-out of the latents or frames that was fitted "
        "to true futures of other contexts."
    )
    caveat = (
        "The read-out has an error of its own, which read_floor gives, and it is less sure of "
        "states that the true futures never reach."
    )

    def skip(self, setup: Setup) -> str | None:
        task = setup.task
        if reason := super().skip(setup):
            return reason
        if not task.position_groups:
            return "the truth holds no positions to fit a read-out to"
        if task.recorded and (task.context_count or 0) < MIN_SAMPLES:
            return f"a read-out needs {MIN_SAMPLES} recorded contexts to be fitted and checked"
        if reads_latents(setup):
            return None
        if not importlib.util.find_spec("torch"):
            return (
                "reading frames needs torch; in your clone of WAMProbe, run: pip install '.[torch]'"
            )
        return lacks_opencv()

    def on_request(self, setup: Setup) -> str | None:
        if reads_latents(setup):
            return None
        return "reading states from frames trains a network; ask for it with --metrics read"

    def read(self, trial: Trial, outputs: Outputs) -> Array:
        if reads_latents(trial.setup):
            assert outputs.latents is not None
            inputs = flattened(outputs.latents)
        else:
            from ._network import shrunk

            inputs = shrunk(outputs.frames[trial.setup.views[0].camera])
        return fitted(trial).read(trial.chunk, inputs)

    def read_truth(self, trial: Trial) -> Array:
        return trial.shared(_truth)

    def sees_start(self, setup: Setup) -> bool:
        return "initial_state" in setup.task.provides

    def read_start(self, trial: Trial) -> Array:
        # Use the true start plus the read-out's error on the first true step. That takes
        # neither a call to the model nor a stored latent of the start.
        errors = (self.read_truth(trial) - trial.true_states)[:, :, 0]
        noop = trial.chunk.candidates.noop
        error = errors.mean(axis=1) if noop is None else errors[np.arange(len(noop)), noop]
        return np.asarray(trial.chunk.contexts.state + error)

    def unreadable(self, trial: Trial) -> Mapping[str, str]:
        fit, groups = fitted(trial), trial.task.position_groups
        if not fit.floors:
            return {group.name: _TOO_FEW for group in groups}
        who = (
            "the model's encoder" if reads_latents(trial.setup) else "the network that reads frames"
        )
        return {
            group.name: f"{who} cannot see {group.name!r} well enough: read from true futures, it "
            f"is off by {format_number(fit.floors[group.name])} {group.unit}".rstrip()
            + f", where they end {format_number(fit.separations[group.name])} {group.unit}".rstrip()
            + " apart"
            for group in groups
            if fit.floors[group.name]
            > max(HIGHEST_FLOOR * fit.separations[group.name], group.resolution or 0)
        }

    def doubts(self, trial: Trial) -> Mapping[str, Array]:
        """Doubt a group whose first predicted step is read far from the truth in every branch.

        Even a faulty model starts near the truth, so the read-out has failed on its outputs.
        """
        fit, first = fitted(trial), self.read(trial, trial.predicted.first(1))
        # A model that is late or still stays near the start instead.
        places = [self.read_truth(trial)[:, :, :1]]
        if self.sees_start(trial.setup):
            places.append(self.read_start(trial)[:, None, None])
        doubts = {}
        for group in map(trial.task.group, fit.floors):
            miss = np.min([distance(first, place, group) for place in places], axis=(0, 2, 3))
            steps = trial.true_states.shape[2] if trial.chunk.candidates.noop is None else np.inf
            limit = fit.floors[group.name] + (_FIRST_STEP + 2 / steps) * fit.separations[group.name]
            reason = (
                f"the read-out does not find {group.name!r} in the model's first step, "
                "which is far from the true one"
            )
            doubts[group.name] = np.where(miss > max(limit, group.resolution or 0), reason, "")
        return doubts

    def resolutions(self, trial: Trial) -> Mapping[str, float]:
        floors = fitted(trial).floors
        return {name: max(floors[name], trial.task.group(name).resolution or 0) for name in floors}


READ = Read()


def _truth(trial: Trial) -> Array:
    if reads_latents(trial.setup):
        return READ.read(trial, Outputs(latents=trial.true_latents))
    return READ.read(trial, Outputs(frames=trial.true_frames))


def _floor(trial: Trial) -> Result:
    read, true = READ.read_truth(trial)[:, :, -1], trial.true_states[:, :, -1]
    errors = {group.name: distance(read, true, group) for group in trial.task.position_groups}
    whole = {"": np.linalg.norm(list(errors.values()), axis=0)}
    parts = whole | errors if len(errors) > 1 else whole
    if not fitted(trial).floors:
        return dict.fromkeys(parts, Values(np.full(len(read), np.nan), _TOO_FEW))
    return {suffix: Values(error.mean(axis=1)) for suffix, error in parts.items()}


FLOOR = Metric(
    MetricCard(
        name="read_floor",
        family=READ.family,
        version=READ.version,
        definition="The read-out's own error. It is the distance between the positions that are "
        "read from the true future and the true ones at the last step, averaged over branches. "
        f"A group is not read if its floor is over {HIGHEST_FLOOR:.0%} of the separation between "
        "branches, on the contexts that check the read-out.",
        requires=READ.requires,
        unit="position",
        range=(0, None),
        direction="none",
        misleads="It describes the encoder or the frames, and says nothing of the predictions.",
        reference_order=(),
        interval="unbounded",
    ),
    _floor,
    READ.skip,
    (decoding(READ),),
    on_request=READ.on_request,
)
