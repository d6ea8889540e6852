"""What would test a question that this run leaves untested."""

import shlex

import attrs

from wamprobe_core import WAMProbeError
from wamprobe_core.plugin import Answer, Rule

from .._base.redaction import scrub
from .evaluation import Evaluation
from .plan import Row


@attrs.frozen
class Suggestions:
    """Called with a rule, it gives the command that computes its metric, or why none can."""

    evaluation: Evaluation
    row: Row

    def __call__(self, rule: Rule) -> Answer | None:
        setup, registry = self.row.setup, self.evaluation.registry
        if rule.command == self.evaluation.kind != "run":
            return None
        if rule.skip:
            reason, options = rule.skip(setup), []
        elif rule.metric not in registry.names("metrics"):
            return None
        else:
            try:
                metric = registry.create("metrics", rule.metric)
            except WAMProbeError:  # Its plugin is broken.
                return None
            is_costly = metric.on_request and metric.on_request(setup)
            is_default = registry.find("metrics", rule.metric)[1].default and not is_costly
            reason = metric.skip_reason(setup)
            options = [] if is_default else ["--metrics", rule.metric]
        if reason:
            return Answer("untested", None, f"{reason[0].upper()}{reason[1:]}.")
        if rule.command == "run" and not setup.answers_again:
            return Answer("untested", None, f"It needs --metrics {rule.metric}.")
        task, model = self.evaluation.task, self.row.source
        if not (isinstance(task, str) and model):
            what = (
                f"the metric {rule.metric}" if rule.command == "run" else f"wamprobe {rule.command}"
            )
            return Answer("untested", None, f"It needs {what}.")
        words = ["wamprobe", rule.command, "--task", task, "--model", model, *options]
        command = shlex.join(scrub(words, self.evaluation.specs))
        return Answer("untested", None, "It needs another run.", command=command)
