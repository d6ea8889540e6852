"""The baseline controllers that are shown beside a user's models."""

from wamprobe import DirectModel, ModelCapabilities, Prediction, Registry, Setup, Task, TaskSpec
from wamprobe.plugin import load_model
from wamprobe_core import uniform
from wamprobe_core.plugin import ActionScoring, Predictor, Query


class Simulator(DirectModel):
    """Answers with the true futures. Every gap is measured from its return."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        has_scorer = "scorer" in task.provides
        return ModelCapabilities("simulator", states=has_scorer, scores=not has_scorer)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        futures = query.chunk.futures(query.actions)
        if setup.capabilities.states:
            return Prediction(states=futures.states)
        return Prediction(scores=futures.returns)


class Random(DirectModel):
    """Gives random scores, so the planner picks any of its candidates."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities("random", scores=True, stochastic=True, action_conditioned=False)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        return Prediction(scores=uniform(query.seeds, "lots", query.names.shape[1:]))


class ActionOnly(DirectModel):
    """Sees the goal and the actions, and knows no dynamics."""

    def declare(self, task: TaskSpec, wanted: ModelCapabilities) -> ModelCapabilities:
        return ModelCapabilities("action-only", scores=True)

    def answer(self, query: Query, setup: Setup) -> Prediction:
        task = query.chunk.task.using(ActionScoring)
        return Prediction(scores=task.score_actions(query.chunk.contexts, query.actions))


def baselines_on(task: Task) -> tuple[list[DirectModel], dict[str, str]]:
    """The baselines that can play on this task, and by name the reason why any other cannot."""
    if task.defines("score_actions"):
        return [Simulator(), Random(), ActionOnly()], {}
    reason = "the task cannot tell from actions alone whether they head for its goal"
    return [Simulator(), Random()], {"action-only": reason}


def simulator_on(task: TaskSpec) -> Predictor:
    return load_model(Simulator(), Registry([])).predictor(task, ModelCapabilities("simulator"))
