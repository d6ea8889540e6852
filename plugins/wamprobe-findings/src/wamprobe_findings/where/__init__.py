"""Where a model's error lies. It is description, so it needs no correction to confirm it."""

from wamprobe_core import Case, Diagnosis, Factory, Finding, FindingCard

INACCURATE = FindingCard(
    "inaccurate",
    "Its accuracy falls short, and no correction that was tried explains why.",
    "Look at the error curve and the worst context in the report.",
    kind="where",
)


def _judge(case: Case) -> list[Finding]:
    answer = case.verdict["accurate"]
    if answer.answer not in ("partly", "no") or not answer.metric:
        return []
    evidence = {answer.metric: case.metrics[answer.metric]}
    return [Finding(INACCURATE, f"It is inaccurate. {answer.text}", evidence)]


def factories() -> list[Factory]:
    return [Factory("where", Diagnosis(_judge, needs=()), "where the error lies")]
