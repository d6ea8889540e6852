"""The small LeWM with a wiring fault each. Both take the options of `swm`."""

import attrs
import numpy as np

from wamprobe_adapter_swm import StableWorldModel


class Miswired(StableWorldModel):
    """Changes the actions on their way to the network, the past ones too."""

    def change(self, actions):
        raise NotImplementedError

    def predict(self, batch):
        actions, past = self.change(batch.actions), self.change(batch.past_actions)
        return super().predict(attrs.evolve(batch, actions=actions, past_actions=past))


class Swapped(Miswired):
    def change(self, actions):
        return actions[..., ::-1]


class Unnormalised(Miswired):
    """Undoes the adapter's normalisation, so the network gets the environment's own numbers."""

    def change(self, actions):
        stats = self.provenance["statistics"]["action"]
        return actions * np.array(stats["std"]) + stats["mean"]
