"""The arrays that a file holds, read with each format's own library."""

import functools
import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from wamprobe.plugin import to_numpy
from wamprobe_core import Array, UsageError

from ._arrays import FileArray, InMemory, StoredArray
from ._disk import blame_file, is_stray, kept_open
from ._npy import NpyArray

Member = tuple[tuple[str, ...], Callable[[], StoredArray]]
"""An array's path inside its file, empty if it has no name, and the call that opens it."""


def members(path: Path) -> list[Member]:
    """What a file holds. An array is checked only when it is opened, since it may not be used."""
    suffix = path.suffix.lower()
    if suffix not in _LISTERS and not zipfile.is_zipfile(path):
        raise UsageError(
            f"{path} is no set of arrays; expected a .npz, .npy, .safetensors, .h5 or .pt file, "
            "or a folder of such files or of clips"
        )
    return list(_LISTERS.get(suffix, _npz)(path))


def holds_arrays(path: Path) -> bool:
    """Whether the file's extension is that of a format for arrays."""
    return path.suffix.lower() in _LISTERS


def _npy(path: Path) -> Iterator[Member]:
    yield (), functools.partial(NpyArray, path)


def _npz(path: Path) -> Iterator[Member]:
    with blame_file(path), zipfile.ZipFile(path) as archive:
        listed = archive.infolist()
    for member in listed:
        name = PurePosixPath(member.filename)
        if name.suffix.lower() == ".npy" and not any(map(is_stray, name.parts)):
            yield (*name.parent.parts, name.stem), functools.partial(NpyArray, path, member)


def _pickle(path: Path) -> Iterator[Member]:
    raise _pickle_refused(path, "is a pickle")


def _pickle_refused(path: Path, problem: str) -> UsageError:
    return UsageError(
        f"{path} {problem}, and pickles are never loaded, since they can run code. Where you "
        'made it, save its arrays with: numpy.savez("predictions.npz", states=..., frames=...)'
    )


class _SafetensorsArray(FileArray):
    def __init__(self, path: Path, name: str) -> None:
        import safetensors

        self._name = name
        label = f"{path} ({name})"
        damaged = (safetensors.SafetensorError, TypeError, AttributeError)
        with blame_file(label, *damaged):
            file = kept_open(_safetensors_file, path)
            shape = file.get_slice(name).get_shape()
            has_rows = bool(shape) and 0 not in shape
            sample = file.get_slice(name)[:1] if has_rows else file.get_tensor(name)
        dtype = np.dtype(np.float32) if sample.dtype.name == "bfloat16" else sample.dtype
        super().__init__(path, label, shape, dtype)

    def _read(self, index: slice | tuple[()]) -> Array:
        if not index:
            return np.asarray(kept_open(_safetensors_file, self._path).get_tensor(self._name))
        with _safetensors_file(self._path) as file:  # Closing it frees the mapped pages.
            return np.asarray(file.get_slice(self._name)[index])


def _safetensors_file(path: Path) -> Any:
    import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
    import safetensors

    return safetensors.safe_open(path, framework="numpy")


def _safetensors(path: Path) -> Iterator[Member]:
    import safetensors

    with blame_file(path, safetensors.SafetensorError), _safetensors_file(path) as file:
        names = file.keys()
    for name in names:
        yield tuple(name.split("/")), functools.partial(_SafetensorsArray, path, name)


class _Hdf5Array(FileArray):
    def __init__(self, path: Path, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        super().__init__(path, f"{path} ({name})", shape, dtype)
        self._name = name

    def _read(self, index: slice | tuple[()]) -> Array:
        with _hdf5_file(self._path) as file:
            return np.asarray(file[self._name][index])


def _hdf5_file(path: Path) -> Any:
    import h5py
    import hdf5plugin  # noqa: F401 (it registers Blosc, Zstd and other filters)

    return h5py.File(path)


def _hdf5_array(path: Path, name: str) -> StoredArray:
    import h5py

    label = f"{path} ({name})"
    with blame_file(label, OSError), _hdf5_file(path) as file:
        if (data := file.get(name)) is None:
            raise UsageError(f"{label} links to an array or a file that is missing")
        if h5py.check_string_dtype(data.dtype):
            return InMemory(label, np.array(data.asstr("utf-8")[()], dtype=str))
        if data.dtype.hasobject or data.shape is None:
            raise UsageError(f"{label} holds no plain array; save rows of equal length")
        return _Hdf5Array(path, name, data.shape, data.dtype)


def _hdf5(path: Path) -> Iterator[Member]:
    def inside(parts: tuple[str, ...], item: Any, parents: list[Any]) -> Iterator[Member]:
        if not hasattr(item, "items"):
            yield parts, functools.partial(_hdf5_array, path, "/".join(parts))
        elif item.id not in parents:  # A link may lead back to a group that holds it.
            for name, child in item.items():
                yield from inside((*parts, name), child, [*parents, item.id])

    # `visit` would pass over links.
    with blame_file(path, OSError), _hdf5_file(path) as file:
        yield from inside((), file, [])


class _TorchArray(FileArray):
    def __init__(self, path: Path, label: str, keys: tuple[Any, ...], tensor: Any) -> None:
        sample = to_numpy(tensor.new_empty(0))
        super().__init__(path, label, tensor.shape, sample.dtype)
        self._keys = keys

    def _read(self, index: slice | tuple[()]) -> Array:
        is_mapped = index and zipfile.is_zipfile(self._path)  # A fresh map frees its pages.
        value = _load_torch(self._path) if is_mapped else kept_open(_load_torch, self._path)
        for key in self._keys:
            value = value[key]
        return to_numpy(value[index])


def _load_torch(path: Path) -> Any:
    """Load a PyTorch file. Its tensors are mapped, so only the parts that are used are read."""
    try:
        import torch
    except ImportError:
        raise UsageError(
            f"{path} needs PyTorch to be read. Install it, or save the tensors with "
            "safetensors.torch.save_file"
        ) from None
    try:
        with blame_file(path, RuntimeError, OSError):
            # The format of before PyTorch 1.6 is no archive, and cannot be mapped.
            return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except pickle.UnpicklingError:
        raise _pickle_refused(path, "holds more than tensors, numbers and text") from None


def _torch_array(path: Path, keys: tuple[Any, ...], value: Any) -> StoredArray:
    label = f"{path} ({'/'.join(map(str, keys))})" if keys else str(path)
    if hasattr(value, "shape"):
        return _TorchArray(path, label, keys, value)
    if isinstance(value, list | tuple) and value and hasattr(value[0], "shape"):
        raise UsageError(f"{label} is a list of tensors; join them with torch.stack")
    with blame_file(label):
        return InMemory(label, np.array(value))


def _torch(path: Path) -> Iterator[Member]:
    def inside(keys: tuple[Any, ...], value: Any) -> Iterator[Member]:
        if isinstance(value, Mapping):
            for key, item in value.items():
                yield from inside((*keys, key), item)
        else:
            yield tuple(map(str, keys)), functools.partial(_torch_array, path, keys, value)

    return inside((), _load_torch(path))


_LISTERS: dict[str, Callable[[Path], Iterator[Member]]] = {
    ".npy": _npy,
    **dict.fromkeys((".npz", ".zip"), _npz),
    ".safetensors": _safetensors,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), _hdf5),
    **dict.fromkeys((".pt", ".pth"), _torch),
    **dict.fromkeys((".pkl", ".pickle", ".joblib"), _pickle),
}
