"""What would test a question that this run leaves untested."""

import shlex

from wamprobe_core import WAMProbeError
from wamprobe_core.plugin import Answer, Rule

from .._base.redaction import scrub
from .._record.verdict import not_tested
from .evaluation import Evaluation
from .plan import Row


def how_to_test(evaluation: Evaluation, row: Row, rule: Rule) -> Answer | None:
    """The command that computes the rule's metric for this model, or why none can."""
    setup, registry = row.setup, evaluation.registry
    if rule.command == evaluation.kind and rule.command != "run":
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
        return not_tested(reason)
    if rule.command == "run" and not setup.answers_again:
        return not_tested(f"it needs --metrics {rule.metric}")
    if not (isinstance(evaluation.task, str) and row.source):
        what = f"the metric {rule.metric}" if rule.command == "run" else f"wamprobe {rule.command}"
        return not_tested(f"it needs {what}")
    words = ["wamprobe", rule.command, "--task", evaluation.task, "--model", row.source, *options]
    command = shlex.join(scrub(words, evaluation.specs))
    return Answer("untested", None, "It needs another run.", command=command)
