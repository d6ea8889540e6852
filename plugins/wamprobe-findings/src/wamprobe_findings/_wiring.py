"""The search for a cause in a model's states, or in the positions that a reader finds."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Reader, Trial
from wamprobe_core.plugin import MIN_SAMPLES
from wamprobe_metrics_causal.plugin import decode, decoded_setup
from wamprobe_metrics_pixel import moving_errors

from . import _asking, _effects, _paths, _positions, _proposals, _soundness
from . import _cards as cards
from ._evidence import GOOD, NEGLIGIBLE, REMOVED, Cause, exceeds, listed, ratios, shown
from ._paths import ComparedPaths

_TOLERATED = 0.2
"""The verdict's limits on a gain: how far it may be from 1 for a yes, and from 0 for a no."""
_ASTRAY = 0.2
"""The squared error, as a share of the baseline's, from which a model is asked again."""


@attrs.frozen(eq=False, slots=False)
class _Search:
    """Each check gives a finding or None."""

    case: Case
    subjects: Sequence[ComparedPaths]
    reader: Reader | None = None
    may_ask: bool = True

    @property
    def positions(self) -> Sequence[ComparedPaths]:
        """The subjects that are positions, or all of them if none is."""
        return [s for s in self.subjects if s.groups[0].kind == "position"] or self.subjects

    def findings(self) -> list[Finding]:
        """The checks go from the most to the least sweeping, and a cause ends the search."""
        checks = [self.misplaced, self.miswired, self.asked]
        if not self.subjects[0].has_branches:
            checks.reverse()  # With one future, a fault in the actions can pass for the others.
        elif self.case.setup.task.discrete_actions:
            checks[1:] = self.asked, self.miswired  # A numbering says more than a flipped axis.
        checks = [self.copied, *checks, self.teacher_forced, self.reordered]
        if cause := next(filter(None, (check() for check in checks)), None):
            return [cause]
        return list(filter(None, (self.frozen(), self.resized(), self.drifting())))

    def copied(self) -> Finding | None:
        groups = [paths for paths in self.positions if paths.name]
        return None if self.reader else _soundness.copied(self.case, groups)

    def teacher_forced(self) -> Finding | None:
        """Only errors of positions must add up. Those of a damped velocity need not."""
        whole = self.subjects[0]
        is_judged = whole.groups[0].kind == "position" and not self.reader
        return _soundness.teacher_forced(self.case, whole) if is_judged else None

    def misplaced(self) -> Finding | None:
        if self.reader:
            return None
        whole, checks = self.subjects[0], [_positions.unanchored]
        still = np.nansum(whole.inner(whole.true - whole.start[:, None, None]))
        # A decoder's slight bias is no fault of wiring, if the effects are right.
        if not whole.has_branches or np.nansum(whole.inner(whole.predicted - whole.true)) > still:
            checks += [_positions.other_contexts, _positions.rescaled]
        return next(filter(None, (check(self.case, whole) for check in checks)), None)

    @functools.cached_property
    def corrections(self) -> list[tuple[ComparedPaths, _effects.Tried, str]]:
        """The corrections of effects that work, each with the steps that it was judged on."""
        windows = {"": _effects.of_whole_path, " of the first steps": _effects.of_first_steps}
        return [
            (paths, tried, steps)
            for steps, search in windows.items()
            for paths in self.positions
            if paths.share(paths.error) > NEGLIGIBLE and (tried := search(self.case, paths))
        ]

    @functools.cached_property
    def rewiring(self) -> tuple[ComparedPaths, _effects.Tried, str] | None:
        named = (c for c in self.corrections if c[1].choice not in (None, _effects.RESIZED))
        return next(filter(self._is_plausible, named), None)

    def _is_plausible(self, found: tuple[ComparedPaths, _effects.Tried, str]) -> bool:
        """Where each column is searched alone, a shift in time must fit half of those that err."""
        cause = found[1].choice
        if self.case.setup.task.position_groups or not cause or cause.card is not cards.TIME_OFFSET:
            return True
        erring = {p.name for p in self.positions if p.share(p.error) > NEGLIGIBLE}
        choices = ((paths.name, tried.choice) for paths, tried, _ in self.corrections)
        fitting = {name for name, other in choices if other and other.card is cause.card}
        return len(fitting) >= len(erring) / 2

    def miswired(self) -> Finding | None:
        if not self.rewiring or not (cause := self.rewiring[1].choice):
            return None
        paths, tried, steps = self.rewiring
        is_named = paths.name in cause.fault or len(self.positions) == 1
        return tried.finding(cause, of=steps + ("" if is_named else _effects.named(paths, "of")))

    def reordered(self) -> Finding | None:
        whole = self.subjects[0]
        tried = whole.share(whole.error) > _ASTRAY and _effects.of_branch_order(self.case, whole)
        return tried.finding(tried.choice) if tried else None

    def drifting(self) -> Finding | None:
        if self.case.setup.samples > 1:  # One sample's drift may be the model's spread.
            return None
        return next(filter(None, (_positions.drifting(self.case, p) for p in self.positions)), None)

    def gain(self, paths: ComparedPaths) -> float:
        """The verdict's own number, if the run has it."""
        prefix = f"{self.reader.name}_" if self.reader else ""
        name = f"{prefix}{'' if paths.has_branches else 'borrowed_'}effect_gain"
        is_part = paths.name and [p.name for p in self.positions] != [paths.name]
        found = self.case.metrics.get(f"{name}/{paths.name}" if is_part else name)
        return paths.gain if found is None or found.value is None else found.value

    @functools.cached_property
    def resizing(self) -> tuple[ComparedPaths, _effects.Tried, str] | None:
        for paths, tried, steps in self.corrections:
            gains = np.array([self.gain(paths), paths.gain, paths.first_steps.gain])
            is_off = gains.min() > 1 + _TOLERATED or 0 < gains.min() <= gains.max() < 1 - _TOLERATED
            if tried.choice is _effects.RESIZED and is_off:
                return paths, tried, steps
        return None

    def resized(self) -> Finding | None:
        if not self.resizing:
            return None
        paths, tried, steps = self.resizing
        gain = self.gain(paths)
        card, how = (cards.WEAK_EFFECT, "little") if gain < 1 else (cards.STRONG_EFFECT, "much")
        on = _effects.named(paths, "on") * (len(self.positions) > 1)
        fault = (
            f"It responds too {how}: actions have {round(gain, 2):.0%} of their true effect{on}."
        )
        return tried.finding(Cause(card, fault, _effects.RESIZED.remedy), of=steps)

    def frozen(self) -> Finding | None:
        """A group stays put while another follows the action."""
        following, still, evidence = [], [], {}
        for paths in (paths for paths in self.positions if paths.name):
            along = paths.inner(paths.predicted_effects, paths.true_effects)
            gains, weights = ratios(along, paths.baseline)
            is_still = paths.share(paths.inner(paths.predicted_effects)) < _TOLERATED**2
            if is_still and exceeds(self.case, 1 - _TOLERATED, 1 - gains, weights):
                still.append(repr(paths.name))
                evidence[f"gain on {paths.name!r}"] = shown(self.case, gains, weights)
            elif exceeds(self.case, 1 / 2, gains, weights):
                following.append(repr(paths.name))
        if not (following and still):
            return None
        text = f"It moves {listed(following)}, but hardly moves {listed(still)}."
        return Finding(cards.FROZEN_GROUP, text, evidence)

    def asked(self) -> Finding | None:
        case, task, whole = self.case, self.case.setup.task, self.subjects[0]
        if not self.may_ask:
            return None
        errors: _asking.Errors = _asking.PathErrors(self.subjects, self.reader)
        if "moving error" in case.measured:
            errors = _asking.FrameErrors(case.measured["moving error"])
            is_astray = _frames_are_astray(case)
        else:
            direct = self.subjects[:2] if not task.discrete_actions else self.subjects
            # On a log, momentum can make most of each move, and then any error looks small.
            least = NEGLIGIBLE if _falls_short(case) and not whole.has_branches else _ASTRAY
            is_astray = any(paths.share(paths.error) > least for paths in direct)
        if not is_astray:
            return None
        rows = _asking.proposing(case, len(whole.start))
        groups = [paths.only(rows) for paths in self.subjects if paths.name] or [whole]
        proposals = list(_proposals.fitted(task, groups, case.measured["actions"]))
        proposals += _proposals.conventions(task, self.gain(groups[0]) if errors.squared else None)
        proposals += _proposals.rates(task, whole) if errors.squared else []
        if not (rival := self.rival()):
            return _asking.confirmed(case, errors, proposals)
        if isinstance(errors, _asking.PathErrors):
            errors = attrs.evolve(errors, subjects=rival[:1])
        most = rival[1].left * REMOVED
        return _asking.confirmed(case, errors, proposals, most) if most > NEGLIGIBLE else None

    def rival(self) -> tuple[ComparedPaths, _effects.Tried, str] | None:
        """The correction of the outputs that one of the actions must beat, to say more."""
        if self.rewiring and (cause := self.rewiring[1].choice):
            is_flip = self.case.setup.task.discrete_actions and cause.card is cards.MIXED_AXES
            return None if is_flip else self.rewiring
        is_near = self.resizing and 1 / _proposals.FAR < self.resizing[0].gain < _proposals.FAR
        return self.resizing if is_near else None


def _falls_short(case: Case) -> bool:
    return case.verdict["follows_action"].answer in ("no", "partly", "unsure")


def _frames_are_astray(case: Case) -> bool:
    error = case.measured["moving error"].sum() / (case.measured["frozen error"].sum() or np.inf)
    return bool(error > (_ASTRAY if _falls_short(case) else GOOD))


def _can_ask(case: Case) -> bool:
    return not (case.setup.sees_truth or case.setup.lacks(["action_conditioned", "callable"]))


def _is_enough(paths: ComparedPaths) -> bool:
    return bool(np.nansum(paths.counted) >= MIN_SAMPLES)


def _measure_states(trial: Trial) -> dict[str, Array]:
    return _paths.measure(trial) if _paths.path_groups(trial.setup) else {}


def _judge_states(case: Case) -> list[Finding]:
    if not case.measured:
        return []
    subjects = _paths.subjects(case.setup, case.measured)
    found: list[Finding] = []
    for check in _soundness.broken_truth, _soundness.diverging:
        marked, findings = check(case, subjects[0])
        subjects, found = [paths.only(~marked) for paths in subjects], found + findings
    subjects = list(filter(_is_enough, subjects))
    if case.setup.samples > 1 and case.verdict["accurate"].answer == "yes":
        return found  # The search sees only the first sample.
    causes = _Search(case, subjects, may_ask=_can_ask(case)).findings() if subjects else []
    return found + [attrs.evolve(cause, output="states") for cause in causes]


STATES = Diagnosis(_judge_states, _measure_states, requires=("states",), contexts=256)


def _measure_frames(trial: Trial) -> dict[str, Array]:
    if trial.setup.lacks(["frames", "callable"]) or not trial.setup.lacks(["states"]):
        return {}
    errors = (side[:, : _paths.BRANCHES] for side in moving_errors(trial, trial.predicted))
    return dict(zip(("moving error", "frozen error"), errors, strict=True))


def _first_reader(readers: Sequence[Reader], case: Case) -> Reader | None:
    ran = (r for r in readers if any(key.startswith(f"{r.name}_") for key in case.metrics))
    return next(ran, None)


def _judge_frames(readers: Sequence[Reader], case: Case) -> list[Finding]:
    """Without positions no map can be fitted, but the conventions can still be tried."""
    if _first_reader(readers, case):
        return []
    return _by_conventions(case)


def _by_conventions(case: Case) -> list[Finding]:
    if not ("moving error" in case.measured and _can_ask(case) and _frames_are_astray(case)):
        return []
    errors = _asking.FrameErrors(case.measured["moving error"])
    found = _asking.confirmed(case, errors, list(_proposals.conventions(case.setup.task, None)))
    return [found] if found else []


def of_frames(readers: Sequence[Reader]) -> Diagnosis:
    judge = functools.partial(_judge_frames, readers)
    return Diagnosis(judge, _measure_frames, requires=("frames",), contexts=STATES.contexts)


def _measure_read(reader: Reader, trial: Trial) -> dict[str, Array]:
    return _paths.measure(decode(reader, trial)) | _measure_frames(trial)


def _judge_read(reader: Reader, readers: Sequence[Reader], case: Case) -> list[Finding]:
    """A model is asked again only once: about its states, or else about the first reader's."""
    is_first = reader == _first_reader(readers, case) and bool(case.setup.lacks(["states"]))
    setup = decoded_setup(reader, case.setup)
    if not (subjects := list(filter(_is_enough, _paths.subjects(setup, case.measured)))):
        return _by_conventions(case) if is_first else []
    search = _Search(case, subjects, reader, is_first and _can_ask(case))
    output = "frames" if "frames" in reader.requires or case.setup.lacks(["latents"]) else "latents"
    shows = f", as {reader.title or reader.name} shows."
    return [
        # One that has its output already was confirmed without the reader.
        found if found.output else attrs.evolve(found, text=found.text[:-1] + shows, output=output)
        for found in search.findings()
    ]


def of_reader(reader: Reader, readers: Sequence[Reader]) -> Diagnosis:
    judge, measure = (
        functools.partial(_judge_read, reader, readers),
        functools.partial(_measure_read, reader),
    )
    return Diagnosis(judge, measure, reader.requires, contexts=STATES.contexts)
