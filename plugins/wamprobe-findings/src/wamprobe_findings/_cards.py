"""The card of each finding: what it means, what to check, and what it hides and limits."""

import functools

from wamprobe_core import FindingCard
from wamprobe_core.plugin import QUESTIONS

WHERE = ("inaccurate", "fails-in-region", "overconfident", "underconfident")
"""The findings that describe an error. A confirmed cause says more."""
SIZE = ("weak-effect", "strong-effect", "frozen-group", "noop-drift")
LOOKS = ("invents-content", "colour-drift", "object-vanishes")
SYMPTOMS = (*WHERE, *SIZE, *LOOKS, "ignores-actions", "scores-reversed")
"""The findings that wrong wiring can cause, and therefore hides."""
WIRING = (
    *("reversed-effect", "mixed-axes", "rotated-frame", "time-offset"),
    *("relative-actions", "action-scale", "wrong-order"),
)

_miswired = functools.partial(FindingCard, hides=SYMPTOMS, limits={"follows_action": "partly"})
_misplaced = functools.partial(FindingCard, hides=(*WHERE, *SIZE), limits={"accurate": "partly"})
_leaking = functools.partial(FindingCard, hides=(*SYMPTOMS, *WIRING, "state-scale"))
_broken = functools.partial(FindingCard, limits={"looks_right": "partly"})
_garbled = functools.partial(_broken, hides=(*SYMPTOMS, *WIRING))
_resized = functools.partial(
    FindingCard,
    check="Check the normalisation and the units of its actions and states, and its time step. If "
    "these are right, the network has not yet learnt the effect's size.",
    hides=(*WHERE, "ignores-actions"),
    limits={"follows_action": "partly"},
)

INACCURATE = FindingCard(
    "inaccurate",
    "Its accuracy falls short. It says from which step, in which group, column or camera, and on "
    "which kind of branch. A part is named if its error is surely twice that of the rest.",
    "Look at the worst contexts in the report, and at the training data there.",
    kind="where",
)
FAILS_IN_REGION = FindingCard(
    "fails-in-region",
    "Its error is at least twice as high in one episode, or where one column of the start is "
    "beyond a value. Shuffled errors give as clear a split at most once in a hundred times. "
    "Where accuracy is unsure, it also names a step, column or kind of branch that stands out.",
    "See whether the training data holds such starts, and what happens there, such as contact.",
    kind="where",
)
OVERCONFIDENT = FindingCard(
    "overconfident",
    "Its samples lie closer together than its errors warrant.",
    "Check the sampler's temperature, guidance and number of steps. An ensemble's members agree "
    "too well if they share weights, or if they leave out the environment's own noise.",
)
UNDERCONFIDENT = FindingCard(
    "underconfident",
    "Its samples lie further apart than its errors warrant.",
    "Check the sampler's temperature, that a variance is not used as a standard deviation, and "
    "any lower bound on the predicted variance.",
)
REVERSED_EFFECT = _miswired(
    "reversed-effect",
    "It moves the opposite way.",
    "Check the sign or the numbering of the actions, and that a predicted change is added to the "
    "state and was trained as next minus current.",
)
MIXED_AXES = _miswired(
    "mixed-axes",
    "Axes or action columns are reordered or negated, or discrete actions have other numbers.",
    "Compare the order, signs and numbering of the actions and states, counted from 0, with those "
    "of the training data. Images count y downwards; simulators seldom do.",
)
ROTATED_FRAME = _miswired(
    "rotated-frame",
    "It moves in a turned frame of reference.",
    "Check whether its actions and states are in the world's frame, the robot's or a camera's.",
)
TIME_OFFSET = FindingCard(
    "time-offset",
    "It is early or late.",
    "The first predicted step is the state after the first action. Check that the output neither "
    "starts with the initial state nor skips a step, and that training paired each action with "
    "the state that it led to.",
    hides=SYMPTOMS,
)
RELATIVE_ACTIONS = _miswired(
    "relative-actions",
    "It confuses relative and absolute actions.",
    "Check whether it was trained on a move per step or on targets, and convert the actions.",
)
ACTION_SCALE = _miswired(
    "action-scale",
    "It fits once its actions get one factor, an offset or the data's normalisation.",
    "Give it the actions in the units and with the normalisation that it was trained on.",
)
WRONG_ORDER = _miswired(
    "wrong-order",
    "Its answers belong to other branches, contexts or cameras.",
    "Row i of the output must answer row i of the input. In files, save context_ids and "
    "action_names with the predictions, so that rows are matched by name.",
)
WEAK_EFFECT = _resized("weak-effect", "Its effects are too small, and fit once enlarged.")
STRONG_EFFECT = _resized(
    "strong-effect",
    "Its effects are too large, and fit once reduced.",
    hides=(*WHERE, "noop-drift"),
)
NOOP_DRIFT = FindingCard(
    "noop-drift",
    "It drifts the same way whatever the start and the action.",
    "Look for an offset in the normalisation of actions or states, and check that the training "
    "data holds steps in which the robot does nothing.",
    hides=WHERE,
)
FROZEN_GROUP = FindingCard(
    "frozen-group",
    "One group or camera follows the action, and another stays still.",
    "Check that this part is predicted and not copied from the input, that the loss weighs it, "
    "and that the training data holds contacts.",
    hides=WHERE,
    limits={"follows_action": "partly"},
)
IGNORES_ACTIONS = FindingCard(
    "ignores-actions",
    "Its futures do not change with the action, or change in unrelated ways.",
    "Check that batch.actions reaches the network in the scale that it was trained on, and that "
    "the training data holds different actions from like states.",
    hides=(*WHERE, "noop-drift"),
)
IGNORES_START = _misplaced(
    "ignores-start",
    "Its states do not start from the present state.",
    "Return absolute states: add batch.state to predicted changes, or set residual=True for a "
    "one-step network in the torch adapter.",
)
STATE_SCALE = _misplaced(
    "state-scale",
    "Its states are off by a factor or an offset from the first step on.",
    "Return states in the data's own units and frame of reference, with no normalisation.",
)
ROTATION_ORDER = _misplaced(
    "rotation-order",
    "A rotation's components are in another order.",
    "MuJoCo and PyTorch3D write quaternions as wxyz, SciPy and robosuite as xyzw. Convert the "
    "model's output, or correct the group's axes.",
    hides=WHERE,
)
ROTATION_UNIT = _misplaced(
    "rotation-unit",
    "It confuses degrees and radians.",
    "Convert the model's angles, or correct the group's unit.",
    hides=WHERE,
)
DIVERGES = FindingCard(
    "diverges",
    "Some rollouts are not finite, or have ten times the usual error and the usual move.",
    "Those contexts may lie outside the training data, or the rollout feeds on its own error. The "
    "metrics include them; the search for other causes leaves them out.",
    hides=(*WHERE, "ignores-actions"),
    limits={"accurate": "partly"},
)
LATENT_SCALE = FindingCard(
    "latent-scale",
    "Its latents are off by one factor and one offset.",
    "Look for a VAE's scaling factor, or a normalisation, that only one side has.",
    hides=(*SYMPTOMS, *WIRING),
)
COLLAPSED_LATENTS = FindingCard(
    "collapsed-latents",
    "It encodes different true futures alike.",
    "Look at the encoder's variance over a batch, its input scaling and its weights. A predictor "
    "scores a tiny loss on a collapsed encoder.",
    hides=SYMPTOMS,
    limits={"follows_action": "untested", "accurate": "untested"},
)
REWARD_SCALE = FindingCard(
    "reward-scale",
    "Its rewards are off by a factor and an offset, or are still in symlog space.",
    "Look for a cost returned as a reward, a transform from training that is not undone, or an "
    "action repeat that is not declared as the stride.",
    hides=("scores-reversed",),
)
SCORES_REVERSED = FindingCard(
    "scores-reversed",
    "Its own scores rank the worse actions higher.",
    "A score or reward is better when higher, and a cost when lower. Return minus the cost.",
)
BAD_COST = FindingCard(
    "bad-cost",
    "Its own cost misranks even the true futures.",
    "Check that a lower cost is better, and the goal that the cost is given. A distance between "
    "latents often stops growing far from the goal, so try nearer goals.",
    hides=("scores-reversed",),
)
BAD_PREDICTOR = FindingCard(
    "bad-predictor",
    "Its own cost ranks the true futures well, and its predicted ones worse.",
    "See to any finding about its actions first, and then to the predictor.",
    hides=("scores-reversed",),
)
NOT_REPEATABLE = FindingCard(
    "not-repeatable",
    "It gives another answer to the same batch and seeds.",
    "Reset any hidden state or cache in each call, switch dropout off, and draw noise from "
    "batch.seeds. If it cannot be seeded, declare deterministic_seed=False.",
)
READS_ACTION_NAME = _leaking(
    "reads-action-name",
    "With equal actions, its futures follow the actions' names.",
    "Keep batch.action_names out of the model's input. A planner's candidates have no names.",
    limits={"follows_action": "no", "accurate": "untested", "chooses_well": "untested"},
)
READS_BATCH_POSITION = _leaking(
    "reads-batch-position",
    "With equal actions, its futures depend on the row's place in the batch.",
    "Run `wamprobe check` on it. Look for sorting or reshaping of rows, a row index used as an "
    "input, or one noise stream for the whole batch in place of one per entry of batch.seeds.",
    limits={"follows_action": "partly"},
)
READS_GOAL = _leaking(
    "reads-goal",
    "Another goal moves its future.",
    "A model trained on successes alone can learn that every action reaches the goal. Keep the "
    "goal out of the dynamics, or train on failures too.",
    limits={"follows_action": "partly"},
)
TRUTH_LEAK = _leaking(
    "truth-leak",
    "Stored predictions copy the truth, or each step starts from the true previous one.",
    "Give the model the start and the actions only, and feed it its own predictions. Check that "
    "the file holds its output, and none of its targets.",
    limits=dict.fromkeys(QUESTIONS, "untested"),
)
BROKEN_TRUTH = FindingCard(
    "broken-truth",
    "The recorded truth jumps, repeats a step or stands still where most of the error is.",
    "Record those contexts again, with automatic resets off and a copy of the state at each step. "
    "The metrics include them; the search for other causes leaves them out.",
    kind="task",
    hides=WHERE,
    limits=dict.fromkeys(QUESTIONS, "untested"),
)
UNINFORMATIVE_TASK = FindingCard(
    "uninformative-task",
    "In closed loop, the simulator's own planner does no better than random choices.",
    "Give the planner a chance: a longer horizon, more --steps or --candidates, --planner cem, or "
    "a scorer that rewards progress.",
    kind="task",
    limits={"controls": "untested"},
    nulls={"closed_loop_success": "the simulator's planner does no better than random"},
)
ACTIONS_CLIPPED = FindingCard(
    "actions-clipped",
    "A quarter of a policy's steps pass the task's limits.",
    "Look for a normalisation that is not undone, or for positions where the task takes changes.",
)
ACTIONS_NORMALISED = FindingCard(
    "actions-normalised",
    "A policy's actions stay within ±2 where their range is 100 or more.",
    "Actions are in the task's own units. Undo the policy's normalisation.",
    hides=("actions-clipped",),
)
OPTIMISTIC = FindingCard(
    "optimistic",
    "Policies succeed more often inside it than in the simulator.",
    "Watch the false success in the report. A model that was trained on successful episodes only "
    "has never seen a miss.",
)
PESSIMISTIC = FindingCard(
    "pessimistic",
    "Policies succeed less often inside it than in the simulator.",
    "Errors add up over an episode. See with `wamprobe run` whether it follows the action.",
)
FRAMES_FLIPPED = _garbled(
    "frames-flipped",
    "Its frames are flipped, mirrored, rotated or transposed.",
    "Frames go in and come out upright, as rows by columns. Look for a flip in the preprocessing "
    "that the output does not undo; OpenGL renders bottom to top.",
)
FRAMES_MISPLACED = _garbled(
    "frames-misplaced",
    "Its frames are cropped, zoomed, shifted, or have bars or other tiles.",
    "Look for a crop, padding or tiling in the preprocessing that the output does not undo.",
)
CHANNELS_SWAPPED = _garbled(
    "channels-swapped",
    "It gives or expects frames in BGR.",
    "Frames go in and come out as RGB. Look for OpenCV, which reads and writes BGR.",
)
PIXEL_RANGE = _garbled(
    "pixel-range",
    "It gives or expects frames in another range of values.",
    "Frames go in as uint8; scale them as in training. Compare the smallest and largest value "
    "that comes out with its pixel_range, or with --pixel-range for files.",
)
BLANK_FRAMES = _garbled(
    "blank-frames",
    "Some frames are black or of one colour.",
    "Look for NaN or infinity before the conversion to uint8, as float16 often gives, and for "
    "clips that were padded or never finished.",
)
COLOUR_DRIFT = _broken(
    "colour-drift",
    "At some steps, the still scene is tinted or washed out by over 20 levels.",
    "Decode the true frames through the model's autoencoder alone. If they keep their colours, "
    "the drift comes from the rollout, its guidance or its noise schedule.",
)
INVENTS_CONTENT = _broken(
    "invents-content",
    "It paints over 5% or more of the still scene.",
    "Look at the worst clip in the report. Networks do this on scenes, actions or rollout "
    "lengths that they were not trained on.",
)
OBJECT_VANISHES = _broken(
    "object-vanishes",
    "30% or more of what moves is gone from the last frame.",
    "Look at the worst clip in the report. A model that is unsure where a thing goes fades it "
    "out, and actions that are far too large push it out of the picture.",
    hides=("weak-effect", "frozen-group", "ignores-actions"),
)
CAMERA_LAG = FindingCard(
    "camera-lag",
    "A recording's camera lags behind its state, or runs ahead of it.",
    "A model that was not trained on this recording looks early or late by as much. Shift the "
    "video by that many rows, and probe it again.",
    kind="task",
    hides=("time-offset",),
)
