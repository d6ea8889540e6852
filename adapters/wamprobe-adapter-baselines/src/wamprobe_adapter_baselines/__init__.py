"""The reference models: each is right or wrong in one known way."""

from typing import Literal

from wamprobe_core import Factory, hookimpl


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    def model(
        name: str, build: str, summary: str, role: Literal["reference", "mark"] = "reference"
    ) -> Factory:
        return Factory(name, f"{__name__}._models:{build}", summary, role=role)

    return [
        model("oracle", "Oracle", "the simulator's own futures", "mark"),
        model(
            "noisy", "NoisyOracle", "the oracle plus noise, std=0.1 of the task's typical motion"
        ),
        model("copy-last", "CopyLast", "repeats the initial state and frame", "mark"),
        model("action-agnostic", "ActionAgnostic", "one moving future for every branch"),
        model("wrong-direction", "WrongDirection", "the true displacement, mirrored"),
        model("appearance-corrupted", "AppearanceCorrupted", "true states, inverted colours"),
    ]
