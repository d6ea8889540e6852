"""The search for a cause in a model's states, or in the positions that a reader finds."""

from collections.abc import Sequence
from functools import cached_property, partial

import attrs
import numpy as np

from wamprobe_core import Array, Case, Diagnosis, Finding, Reader, Trial
from wamprobe_core.plugin import MIN_SAMPLES, listed
from wamprobe_metrics_causal.plugin import decode, decoded_setup
from wamprobe_metrics_pixel import moving_errors

from . import _asking, _effects, _paths, _positions, _proposals, _soundness
from . import _cards as cards
from ._effects import RESIZED, Fix
from ._evidence import GOOD, NEGLIGIBLE, REMOVED, Cause, exceeds, shown
from ._paths import ComparedPaths

_TOLERATED = 0.2
"""The verdict's limits on a gain: how far it may be from 1 for a yes, and from 0 for a no."""
_ASTRAY = 0.2
"""The squared error, as a share of the baseline's, from which a model is asked again."""
_SEARCHED = 12
"""The most groups on which corrections are tried."""
_CONTEXTS = 256


@attrs.frozen(eq=False, slots=False)
class _Search:
    """`subjects` are as `_paths.subjects` gives them. They are states, unless there is a reader."""

    case: Case
    subjects: Sequence[ComparedPaths]
    reader: Reader | None
    may_ask: bool

    def findings(self) -> list[Finding]:
        """Causes that explain more of the error are tried first, and one ends the search."""
        case, whole = self.case, self.subjects[0]
        checks = [self.misplaced, self.miswired, self.asked]
        if not whole.has_branches:
            checks.reverse()  # With one future, a fault in the actions can pass for the others.
        elif case.setup.task.discrete_actions:
            checks[1:] = self.asked, self.miswired  # A numbering says more than a flipped axis.
        if not self.reader:
            checks.insert(0, partial(_soundness.copied, case, self.positions))
            checks.append(partial(_soundness.teacher_forced, case, whole))
        if whole.share(whole.error) > _ASTRAY:
            checks.append(partial(_effects.branch_order, case, whole))
        cause = next(filter(None, (check() for check in checks)), None)
        return cause or self.frozen() + self.resized() + self.drifting()

    @cached_property
    def positions(self) -> Sequence[ComparedPaths]:
        """The subjects that are positions, or all of them if none is."""
        return [s for s in self.subjects if s.groups[0].kind == "position"] or self.subjects

    @cached_property
    def erring(self) -> Sequence[ComparedPaths]:
        return _few([paths for paths in self.positions if paths.share(paths.error) > NEGLIGIBLE])

    @cached_property
    def fixes(self) -> list[Fix]:
        """The corrections of effects that work, with those of whole paths first."""
        found = (fix for paths in self.erring for fix in _effects.fixes(self.case, paths))
        return sorted(found, key=lambda fix: bool(fix.steps))

    @cached_property
    def rewirings(self) -> list[tuple[Fix, Cause]]:
        """Those that name a fault other than a size."""
        found = [(fix, c) for fix in self.fixes if (c := fix.tried.choice) and c is not RESIZED]
        shifted = {fix.paths for fix, cause in found if cause.card is cards.TIME_OFFSET}
        # Where each column is searched alone, a shift in time must fit half of those that err.
        if self.case.setup.task.position_groups or len(shifted) >= len(self.erring) / 2:
            return found
        return [(fix, cause) for fix, cause in found if cause.card is not cards.TIME_OFFSET]

    @cached_property
    def resizing(self) -> Fix | None:
        """The first change of size on which the verdict's gain and the paths' own gains agree."""
        for fix in (fix for fix in self.fixes if fix.tried.choice is RESIZED):
            gains = np.array([self.gain(fix.paths), fix.paths.gain, fix.paths.first_steps.gain])
            if gains.min() > 1 + _TOLERATED or 0 < gains.min() <= gains.max() < 1 - _TOLERATED:
                return fix
        return None

    def gain(self, paths: ComparedPaths) -> float:
        """The verdict's own number, if the run has it."""
        prefix = f"{self.reader.name}_" if self.reader else ""
        name = f"{prefix}{'' if paths.has_branches else 'borrowed_'}effect_gain"
        is_part = paths.name and [p.name for p in self.positions] != [paths.name]
        found = self.case.metrics.get(f"{name}/{paths.name}" if is_part else name)
        return paths.gain if found is None or found.value is None else found.value

    def misplaced(self) -> list[Finding]:
        return [] if self.reader else _positions.misplaced(self.case, self.subjects[0])

    def miswired(self) -> list[Finding]:
        if not self.rewirings:
            return []
        fix, cause = self.rewirings[0]
        is_named = fix.paths.name in cause.fault or len(self.positions) == 1
        group = "" if is_named else fix.paths.named("of")
        return [fix.tried.finding(cause, of=fix.steps + group)]

    def resized(self) -> list[Finding]:
        if not (fix := self.resizing):
            return []
        gain, on = self.gain(fix.paths), fix.paths.named("on") if self.positions[1:] else ""
        card, how = (cards.WEAK_EFFECT, "little") if gain < 1 else (cards.STRONG_EFFECT, "much")
        size = f"actions have {round(gain, 2):.0%} of their true effect{on}"
        cause = Cause(card, f"It responds too {how}: {size}.", RESIZED.remedy)
        return [fix.tried.finding(cause, of=fix.steps)]

    def drifting(self) -> list[Finding]:
        # One sample's drift may be the model's spread.
        if self.case.setup.samples > 1 or not self.subjects[0].has_branches:
            return []
        off = [p for p in self.positions if p.share(p.inner(p.predicted - p.true)) > NEGLIGIBLE**2]
        found = [(p.name, f) for p in _few(off) for f in _positions.drifting(self.case, p)]
        if len(found) < 2 or not found[0][0]:  # A drift of all positions together says it all.
            return [finding for _, finding in found[:1]]
        first, others = found[0][1], listed([repr(name) for name, _ in found[1:]])
        return [attrs.evolve(first, text=f"{first.text} It drifts in {others} too.")]

    def frozen(self) -> list[Finding]:
        """A group stays put while another follows the action."""
        if len(groups := [paths for paths in self.positions if paths.name]) < 2:
            return []
        still, evidence = [], {}
        for paths in (p for p in groups if p.share(p.inner(p.predicted_effects)) < _TOLERATED**2):
            gains, weights = paths.gains
            if exceeds(self.case, 1 - _TOLERATED, 1 - gains, weights):
                still.append(repr(paths.name))
                evidence[f"gain on {paths.name!r}"] = shown(self.case, gains, weights)
        following = [repr(p.name) for p in groups if still and exceeds(self.case, 1 / 2, *p.gains)]
        if not following:
            return []
        text = f"It moves {listed(following)}, but hardly moves {listed(still)}."
        return [Finding(cards.FROZEN_GROUP, text, evidence)]

    def asked(self) -> list[Finding]:
        """Frames are judged by `moving_error`, and all else by its paths."""
        if not (self.may_ask and self.is_astray()):
            return []
        case, task, rival = self.case, self.case.setup.task, self.rival()
        most = rival.tried.left * REMOVED if rival else GOOD
        if most <= NEGLIGIBLE:
            return []
        proposals: list[_proposals.Proposal] = []
        if self.subjects:  # Without positions, no map can be fitted.
            rows = _asking.proposing(case, len(self.subjects[0].start))
            groups = [paths.only(rows) for paths in self.subjects if paths.name] or self.subjects
            proposals += _proposals.fitted(task, groups, case.measured["actions"])
        if "moving error" in case.measured:
            proposals += _proposals.conventions(task, None)
            by_frames = _asking.FrameErrors(case.measured["moving error"])
            return _asking.confirmed(case, by_frames, proposals, most)
        proposals += _proposals.conventions(task, self.gain(groups[0]))
        proposals += _proposals.rates(task, self.subjects[0])
        by_paths = _asking.PathErrors([rival.paths] if rival else _few(self.subjects), self.reader)
        return _asking.confirmed(case, by_paths, proposals, most)

    def is_astray(self) -> bool:
        """Whether the error is large enough to be worth more calls."""
        measured, task = self.case.measured, self.case.setup.task
        is_doubted = self.case.verdict["follows_action"].answer in ("no", "partly", "unsure")
        if "moving error" in measured:
            error = measured["moving error"].sum() / (measured["frozen error"].sum() or np.inf)
            return bool(error > (_ASTRAY if is_doubted else GOOD))
        # On a log, momentum can make most of each move, and then any error looks small.
        least = NEGLIGIBLE if is_doubted and task.branches == 1 else _ASTRAY
        direct = self.subjects if task.discrete_actions else self.subjects[:2]
        return any(paths.share(paths.error) > least for paths in direct)

    def rival(self) -> Fix | None:
        """The correction of the outputs that one of the actions must beat, to say more."""
        if self.rewirings:
            fix, cause = self.rewirings[0]
            is_flip = self.case.setup.task.discrete_actions and cause.card is cards.MIXED_AXES
            return None if is_flip else fix
        is_near = self.resizing and 1 / _proposals.FAR < self.resizing.paths.gain < _proposals.FAR
        return self.resizing if is_near else None


def _few(subjects: Sequence[ComparedPaths]) -> Sequence[ComparedPaths]:
    """At most `_SEARCHED` of the subjects: the first ones, and an even sample of the others."""
    first, others = subjects[: _SEARCHED // 2], subjects[_SEARCHED // 2 :]
    return [*first, *others[:: 1 + (len(others) - 1) // len(first)]] if others else first


def _can_ask(case: Case) -> bool:
    return not (case.setup.sees_truth or case.setup.lacks(["action_conditioned", "callable"]))


def _with_effects(subjects: Sequence[ComparedPaths]) -> list[ComparedPaths]:
    return [paths for paths in subjects if np.nansum(paths.counted) >= MIN_SAMPLES]


def _judge_states(case: Case) -> list[Finding]:
    if not case.measured:
        return []
    subjects = _paths.subjects(case.setup, case.measured)
    found: list[Finding] = []
    for check in _soundness.broken_truth, _soundness.diverging:
        marked, findings = check(case, subjects[0])
        if findings:
            subjects, found = [paths.only(~marked) for paths in subjects], found + findings
    # The search sees only the first sample.
    is_sound = case.setup.samples > 1 and case.verdict["accurate"].answer == "yes"
    if is_sound or not (subjects := _with_effects(subjects)):
        return found
    causes = _Search(case, subjects, None, _can_ask(case)).findings()
    return found + [attrs.evolve(cause, output="states") for cause in causes]


STATES = Diagnosis(_judge_states, _paths.measure, requires=("states",), contexts=_CONTEXTS)


def _measure_read(reader: Reader | None, trial: Trial) -> dict[str, Array]:
    measured = _paths.measure(decode(reader, trial)) if reader else {}
    if trial.setup.lacks(["states"]) and not trial.setup.lacks(["frames", "callable"]):
        errors = (side[:, : _paths.BRANCHES] for side in moving_errors(trial, trial.predicted))
        measured["moving error"], measured["frozen error"] = errors
    return measured


def _judge_read(reader: Reader | None, readers: Sequence[Reader], case: Case) -> list[Finding]:
    """A model is asked again only once: about its states, or else about the first reader's."""
    ran = (r for r in readers if any(key.startswith(f"{r.name}_") for key in case.metrics))
    may_ask = reader == next(ran, None) and bool(case.setup.lacks(["states"])) and _can_ask(case)
    subjects = _paths.subjects(decoded_setup(reader, case.setup), case.measured) if reader else []
    search = _Search(case, _with_effects(subjects), reader, may_ask)
    if not (reader and search.subjects):
        return search.asked()
    output = "frames" if "frames" in reader.requires or case.setup.lacks(["latents"]) else "latents"
    shows = f", as {reader.title or reader.name} shows."
    return [
        # A finding that has an output already was confirmed on the frames, without the reader.
        found if found.output else attrs.evolve(found, text=found.text[:-1] + shows, output=output)
        for found in search.findings()
    ]


def of_reader(reader: Reader | None, readers: Sequence[Reader]) -> Diagnosis:
    """With None, it corrects the actions of a video model that no reader ran for."""
    judge, measure = partial(_judge_read, reader, readers), partial(_measure_read, reader)
    return Diagnosis(judge, measure, reader.requires if reader else ("frames",), contexts=_CONTEXTS)
