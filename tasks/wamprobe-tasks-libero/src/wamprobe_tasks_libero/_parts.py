"""The things that an instruction asks to move, each as one point with a destination."""

import itertools
from typing import Any

import attrs
import numpy as np

from wamprobe_core import Array

from ._simulator import Simulator

_FINGERS = ("gripper0_leftfinger", "gripper0_rightfinger")
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


@attrs.frozen(eq=False)
class Part:
    """One condition of the task's goal. Its point is the origin of `handle`, or else of `body`."""

    verb: str
    name: str
    target: str | None
    """The three make LIBERO's predicate, such as ("on", "bowl", "plate") or ("open", "drawer")."""
    body: int
    shapes: Array
    """The collision geoms that move with it."""
    joint: int | None = None
    handle: int | None = None

    def position(self, data: Any) -> Array:
        point = data.xpos[self.body] if self.handle is None else data.geom_xpos[self.handle]
        return np.array(point)

    def corners(self, model: Any, data: Any) -> Array:
        """World positions [8 x shapes, 3] of the corners of the boxes around its shapes."""
        centres, halves = np.split(model.geom_aabb[self.shapes, None], 2, axis=-1)
        rotations = data.geom_xmat[self.shapes].reshape(-1, 3, 3)
        turned = np.einsum("gij,gcj->gci", rotations, centres + halves * _CORNERS)
        return np.asarray(turned + data.geom_xpos[self.shapes, None]).reshape(-1, 3)


class Parts:
    """The parts of one scene, in the order of its goal."""

    def __init__(self, simulator: Simulator) -> None:
        self._env, self._model, self._data = simulator.env, simulator.model, simulator.data
        self.all = [self._part(*goal) for goal in self._env.parsed_problem["goal_state"]]
        self._fingers = [self._shapes(self._model.body(name).id) for name in _FINGERS]
        loose = [self._env.obj_body_id[name] for name in self._env.objects_dict]
        self._bystanders = [body for body in loose if all(body != p.body for p in self.all)]

    def positions(self) -> Array:
        """[parts x 3]"""
        return np.concatenate([part.position(self._data) for part in self.all])

    def other_positions(self) -> Array:
        """[objects x 3], of the loose objects that the goal does not ask to move."""
        return np.array(self._data.xpos[self._bystanders]).ravel()

    def done(self, part: Part) -> bool:
        return bool(self._env._eval_predicate([*filter(None, (part.verb, part.name, part.target))]))

    def grasped(self) -> bool:
        """Whether both fingers touch one part."""
        pairs = np.concatenate([self._data.contact.geom, self._data.contact.geom[:, ::-1]])
        touched = [pairs[np.isin(pairs[:, 0], finger), 1] for finger in self._fingers]
        return any(all(np.isin(t, part.shapes).any() for t in touched) for part in self.all)

    def destinations(self) -> Array:
        """[parts x 3]: roughly where the parts are in the solved scene. Call it at rest."""
        import mujoco

        solved = mujoco.MjData(self._model)
        solved.qpos[:] = self._data.qpos
        for part in self.all:
            if part.joint is not None and not self.done(part):
                site = self._env.object_sites_dict.get(part.name)
                furniture = self._env.get_object(site.parent_name if site else part.name)
                ranges = furniture.object_properties["articulation"]
                wanted = np.mean(ranges[f"default_{part.verb}_ranges"])
                solved.qpos[self._model.jnt_qposadr[part.joint]] = wanted
        mujoco.mj_kinematics(self._model, solved)
        return np.concatenate([self._destination(part, solved) for part in self.all])

    def _destination(self, part: Part, solved: Any) -> Array:
        position = part.position(solved)
        if part.joint is not None:
            return position
        body = self._env.obj_body_id.get(part.target)
        place = np.array(solved.site(part.target).xpos if body is None else solved.xpos[body])
        if part.verb == "on":
            place[2] += position[2] - part.corners(self._model, solved)[:, 2].min()
        return place

    def _part(self, verb: str, name: str, target: str | None = None) -> Part:
        if verb in ("on", "in"):
            body = self._env.obj_body_id[name]
            return Part(verb, name, target, body, self._shapes(body))
        joint = self._model.joint(self._env.get_object(name).joints[0]).id
        body = self._model.jnt_bodyid[joint]
        shapes = self._shapes(body)
        offsets = self._data.geom_xpos[shapes] - self._data.xanchor[joint]
        axis = self._data.xaxis[joint]
        if name in self._env.object_sites_dict:  # A drawer, which opens against its axis.
            reach = -offsets @ axis
        else:  # A door or a knob.
            reach = np.linalg.norm(np.cross(offsets, axis), axis=1)
        return Part(verb, name, target, body, shapes, joint, shapes[reach.round(6).argmax()])

    def _shapes(self, root: int) -> Array:
        bodies = {root}
        for body, parent in enumerate(self._model.body_parentid):  # Parents come first.
            if parent in bodies:
                bodies.add(body)
        solid = (self._model.geom_contype | self._model.geom_conaffinity) > 0
        return np.flatnonzero(np.isin(self._model.geom_bodyid, list(bodies)) & solid)
