import cv2
import numpy as np
import pytest


class Film:
    """A patterned card that slides over a patterned ground, by moves that are known on paper."""

    def __init__(self, contexts=8, branches=4, steps=4, size=(64, 64)):
        rng = np.random.default_rng(0)
        self.size, self.unit = size, size[0] / 64
        self.ground = self._pattern(rng, 150, 200)
        self.card = self._pattern(rng, 0, 120)
        self.start = rng.uniform(27, 37, (contexts, 2))
        angle = rng.uniform(0, 2 * np.pi, (contexts, 1)) + np.arange(branches) * 2.1
        speed = rng.uniform(2, 3, angle.shape) * (np.arange(branches) > 0 if branches > 1 else 1)
        step = speed[..., None] * np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        self.moves = step[:, :, None] * np.arange(1, steps + 1)[:, None]

    def _pattern(self, rng, low, high):
        cells = rng.integers(low, high, (16, 16, 3), dtype=np.uint8)
        return cv2.resize(cells, self.size[::-1])

    def frame(self, centre):
        side = round(14 * self.unit)
        shift = np.column_stack([np.eye(2), (centre - 7) * self.unit])
        card = np.dstack([self.card[:side, :side], np.full((side, side), 255, np.uint8)])
        card = cv2.warpAffine(card, shift, self.size[::-1])
        return (card[..., :3] + self.ground * (1 - card[..., 3:] / 255)).astype(np.uint8)

    def clips(self, moves):
        centres = self.start[:, None, None] + moves
        frames = [self.frame(centre) for centre in centres.reshape(-1, 2)]
        return np.reshape(frames, (*moves.shape[:3], *self.size, 3))

    def truth(self):
        return {
            "frames": self.clips(self.moves),
            "initial_frame": np.array([self.frame(centre) for centre in self.start]),
            "noop": np.zeros(len(self.start), int),
        }


@pytest.fixture(scope="session")
def make_film():
    return Film
