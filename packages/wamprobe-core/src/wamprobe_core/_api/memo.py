"""Work that is done once and then shared."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


class Memo:
    """Lets metrics share what they would otherwise each compute."""

    def __init__(self) -> None:
        self._memo: dict[Hashable, Any] = {}

    def shared(self, work: Callable[..., T], *arguments: Any) -> T:
        """The result of `work(self, *arguments)`, which runs once for equal arguments."""
        key = _key(work, arguments)
        if key not in self._memo:
            self._memo[key] = work(self, *arguments)
        return self._memo[key]  # type: ignore[no-any-return]

    def holds(self, work: Callable[..., Any], *arguments: Any) -> bool:
        """Whether this work has been done."""
        return _key(work, arguments) in self._memo

    def forget(self) -> None:
        """Free the results now. They may refer back to this object, which delays collection."""
        held, self._memo = self._memo, {}
        for result in held.values():
            if isinstance(result, Memo):
                result.forget()


def _key(work: Callable[..., Any], arguments: tuple[Any, ...]) -> Hashable:
    return work, *((a.shape, a.tobytes()) if isinstance(a, np.ndarray) else a for a in arguments)
