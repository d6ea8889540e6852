"""A small arm that trails its commands, recorded in every format."""

import io
import json
from fractions import Fraction
from types import SimpleNamespace

import av
import h5py
import hdf5plugin
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

NAMES = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]
SIZE, FPS, LAG = (16, 24), 5, 0.6
CAMERAS = ("front", "wrist")


def wrap(angles):
    return (angles + np.pi) % (2 * np.pi) - np.pi


def move(state, action):
    step = action - state
    step[..., 3:6] = wrap(step[..., 3:6])
    moved = state + LAG * step
    moved[..., 3:6] = wrap(moved[..., 3:6])
    return moved


def record(number, rows=26):
    """Commands are absolute poses, and roll lies near ±π."""
    rng = np.random.default_rng(number)
    state = np.r_[rng.uniform(-0.3, 0.3, 3), np.pi - 0.01, 0, 0, 0]
    states, actions, heading = [], [], rng.normal(size=6)
    for row in range(rows):
        heading = 0.8 * heading + 0.6 * rng.normal(size=6)
        action = np.r_[state[:6] + 0.03 * heading, row // 9 % 2]
        action[3:6] = wrap(action[3:6])
        states.append(state)
        actions.append(action)
        state = move(state, action)
    return SimpleNamespace(
        number=number,
        states=np.float32(states),
        actions=np.float32(actions),
        frames={name: frames(number, rows, camera) for camera, name in enumerate(CAMERAS)},
        text=f"task {number % 2}",
    )


def frames(number, rows, camera):
    """Red tells the row, green the episode and blue the camera. The top edge is white."""
    clip = np.full((rows, *SIZE, 3), [0, 20 * number % 256, 200 * camera], np.uint8)
    clip[..., 0] = 8 * np.arange(rows)[:, None, None] % 256
    clip[:, :2] = 255
    return clip


def write_video(path, clip, rate=FPS, times=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264rgb", rate, {"qp": "0", "g": "7", "threads": "1"})
        (stream.height, stream.width), stream.pix_fmt = clip.shape[1:3], "rgb24"
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, picture in enumerate(clip):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            if times is not None:
                frame.pts, frame.time_base = round(1000 * times[number]), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_table(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)


def png(frame):
    buffer = io.BytesIO()
    Image.fromarray(frame).save(buffer, "PNG")
    return {"bytes": buffer.getvalue(), "path": None}


def rows_of(episode):
    count = len(episode.states)
    return {
        "observation.state": pa.FixedSizeListArray.from_arrays(episode.states.ravel(), 7),
        "action": episode.actions.tolist(),
        "frame_index": np.arange(count),
        "episode_index": np.full(count, episode.number),
        "task_index": np.full(count, episode.number % 2),
    }


def write_info(root, version, data_path, video_path, dtype="video"):
    vector = {"dtype": "float32", "shape": [7]}
    features = {
        "observation.state": {**vector, "names": NAMES},
        "action": {**vector, "names": {"motors": NAMES}},
        **{f"observation.images.{c}": {"dtype": dtype, "shape": [*SIZE, 3]} for c in CAMERAS},
    }
    info = {"codebase_version": version, "fps": FPS, "chunks_size": 4, "total_episodes": 50}
    info |= {"data_path": data_path, "video_path": video_path, "features": features}
    (root / "meta").mkdir(parents=True, exist_ok=True)
    (root / "meta/info.json").write_text(json.dumps(info))


def lerobot_2(root, episodes, version="v2.1", dtype="video"):
    data = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
    video = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
    write_info(root, version, data, video if dtype == "video" else None, dtype)
    for episode in episodes:
        fields = {"episode_chunk": episode.number // 4, "episode_index": episode.number}
        rows = rows_of(episode)
        for camera, clip in episode.frames.items():
            key = f"observation.images.{camera}"
            if dtype == "video":
                write_video(root / video.format(video_key=key, **fields), clip)
            else:
                rows[key] = list(map(png, clip))
        write_table(root / data.format(**fields), pa.table(rows))
    lines = {
        "episodes": [{"episode_index": e.number, "length": len(e.states)} for e in episodes],
        "tasks": [{"task_index": index, "task": f"task {index}"} for index in (0, 1)],
    }
    for name, items in lines.items():
        (root / f"meta/{name}.jsonl").write_text("".join(f"{json.dumps(i)}\n" for i in items))
    return root


def lerobot_3(root, episodes):
    data = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
    video = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
    write_info(root, "v3.0", data, video)
    lengths, zeros = np.array([len(e.states) for e in episodes]), [0] * len(episodes)
    table = {"episode_index": [e.number for e in episodes], "length": lengths}
    table |= {"data/chunk_index": zeros, "data/file_index": zeros}
    rows = pa.concat_tables(pa.table(rows_of(episode)) for episode in episodes)
    write_table(root / data.format(chunk_index=0, file_index=0), rows, row_group_size=40)
    for camera, held in zip(CAMERAS, (2, 3), strict=True):  # Each has files of its own.
        key, files = f"observation.images.{camera}", np.arange(len(episodes)) // held
        ends = np.concatenate([lengths[files == file].cumsum() for file in np.unique(files)])
        columns = {"chunk_index": zeros, "file_index": files}
        columns |= {"from_timestamp": (ends - lengths) / FPS, "to_timestamp": ends / FPS}
        table |= {f"videos/{key}/{name}": column for name, column in columns.items()}
        for file in np.unique(files):
            clip = np.concatenate([e.frames[camera] for e in episodes[file * held :][:held]])
            write_video(root / video.format(video_key=key, chunk_index=0, file_index=file), clip)
    write_table(root / "meta/episodes/chunk-000/file-000.parquet", pa.table(table))
    tasks = {"task_index": [0, 1], "__index_level_0__": ["task 0", "task 1"]}
    write_table(root / "meta/tasks.parquet", pa.table(tasks))
    return root


def folder(root, episodes, rows="ep_{number}.npz", video="ep_{number}.{camera}.mp4"):
    for e in episodes:
        path = root / rows.format(number=e.number)
        path.parent.mkdir(parents=True, exist_ok=True)
        names = {"state_names": NAMES, "action_names": NAMES} if e.states.shape[1] == 7 else {}
        np.savez(path, state=e.states, action=e.actions, instruction=e.text, **names)
        for camera, clip in e.frames.items() if video else ():
            write_video(root / video.format(number=e.number, camera=camera), clip, rate=7)
    return root


def demos(root, episodes, libero=None):
    """`libero` says whether its observations are from "before" or "after" each action."""
    with h5py.File(root / "demos.hdf5", "w") as file:
        for e in episodes:
            demo = file.create_group(f"data/demo_{e.number}")
            demo["actions"], parts = e.actions, np.split(e.states, [3, 6], axis=1)
            demo["obs/ee_pos"], demo["obs/ee_ori"], demo["obs/gripper_states"] = parts
            demo.attrs["ep_meta"] = json.dumps({"lang": e.text})
            for camera, clip in e.frames.items():
                demo[f"obs/{camera}"] = clip[:, ::-1] if libero else clip
            if libero:
                shift = int(libero == "after")
                demo["actions"][:] = np.roll(e.actions, shift, axis=0)
                demo["obs/joint_states"] = e.states
                demo["states"] = np.c_[e.states[:, 0], np.roll(e.states, shift, axis=0)]
        file["mask/valid"] = [b"demo_1", b"demo_3"]
    return root / "demos.hdf5"


def columns(root, episodes):
    with h5py.File(root / "data.h5", "w") as file:
        file["ep_len"] = lengths = np.array([len(e.states) for e in episodes])
        file["ep_offset"] = lengths.cumsum() - lengths
        file["state"] = np.concatenate([e.states for e in episodes])
        file["action"] = np.concatenate([np.r_[e.actions[:-1], [[np.nan] * 7]] for e in episodes])
        for camera in CAMERAS:
            clip = np.concatenate([e.frames[camera] for e in episodes])
            file.create_dataset(camera, data=clip, **hdf5plugin.Blosc())
    return root / "data.h5"


WRITERS = {
    "v2.1": lerobot_2,
    "v2.0 with images": lambda *given: lerobot_2(*given, "v2.0", "image"),
    "v3.0": lerobot_3,
    "folder": folder,
    "folder per episode": lambda *given: folder(*given, "{number}/a.npz", "{number}/{camera}.mkv"),
    "folder per camera": lambda *given: folder(*given, "{number}.npz", "{camera}/{number}.mp4"),
    "robomimic": demos,
    "libero": lambda *given: demos(*given, "after"),
    "libero rendered again": lambda *given: demos(*given, "before"),
    "stable-worldmodel": columns,
}


@pytest.fixture
def arm():
    """The helpers of this file."""
    return SimpleNamespace(**globals())


@pytest.fixture
def episodes():
    return [record(number) for number in range(5)]


@pytest.fixture(params=WRITERS)
def layout(request):
    return request.param
