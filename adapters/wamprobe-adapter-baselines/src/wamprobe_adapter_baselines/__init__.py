"""The reference models: each is right or wrong in one known way."""

from wamprobe import Factory, hookimpl


@hookimpl
def wamprobe_adapters() -> list[Factory]:
    def model(name: str, build: str, summary: str, *packs: str) -> Factory:
        return Factory(name, f"{__name__}._models:{build}", summary, packs=("reference", *packs))

    return [
        model("oracle", "Oracle", "the simulator's own futures", "marks"),
        model("noisy", "Noisy", "the oracle plus noise, std=0.1 of the task's typical motion"),
        model("copy-last", "CopyLast", "repeats the initial state and frame", "marks"),
        model("action-agnostic", "ActionAgnostic", "one moving future for every branch"),
        model("wrong-direction", "WrongDirection", "the true displacement, mirrored"),
        model("appearance-corrupted", "AppearanceCorrupted", "true states, inverted colours"),
    ]
