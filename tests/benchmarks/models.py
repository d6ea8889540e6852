"""Stand-ins for a user's model."""

import time
from pathlib import Path

from wamprobe import ModelCapabilities, Prediction
from wamprobe.testing import DotModel

SECONDS_A_ROW = 0.05
LOG = "calls.log"


class Drift:
    """Costs next to nothing, on any task with states."""

    capabilities = ModelCapabilities(model_id="drift", states=True)

    def predict(self, batch):
        states = batch.state[:, None].repeat(batch.horizon, axis=1)
        states[..., :2] += 0.01 * batch.actions[..., :2].cumsum(axis=1)
        return Prediction(states=states)


class Slow:
    """Predicts `DotTask`, and waits as a model on a GPU does. It logs its rows and CPU time."""

    def __init__(self, gives: str = "states") -> None:
        self._model = DotModel(0.98, **{"model_id": gives, "states": False, gives: True})
        self.capabilities = self._model.capabilities

    def predict(self, batch):
        return self._slowly(self._model.predict, batch)

    def encode(self, frames):
        return self._slowly(self._model.encode, frames)

    def _slowly(self, work, given):
        began = time.thread_time()
        answer = work(given)
        with Path(LOG).open("a") as log:
            print(len(given), time.thread_time() - began, file=log)
        time.sleep(SECONDS_A_ROW * len(given))
        return answer
