"""The arrays that a file holds, read with each format's own library."""

import contextlib
import functools
import operator
import pickle
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from wamprobe.plugin import to_numpy
from wamprobe_core import Array, UsageError

from ._arrays import FileArray, InMemory, StoredArray
from ._disk import blame_file, is_stray, kept_open, stamp
from ._npy import NpyArray

Member = tuple[tuple[str, ...], Callable[[], StoredArray]]
"""An array's path inside its file, empty if it has no name, and the call that opens it."""
_HDF5, _TORCH = (".h5", ".hdf5", ".hdf"), (".pt", ".pth")
_PICKLES = (".pkl", ".pickle", ".joblib")


def holds_arrays(path: Path) -> bool:
    """Whether the file's extension is that of a format for arrays."""
    suffixes = (".npy", ".npz", ".zip", ".safetensors", *_HDF5, *_TORCH, *_PICKLES)
    return path.suffix.lower() in suffixes


def members(path: Path) -> Iterator[Member]:
    """What a file holds. An array is checked only when it is opened, since it may not be used."""
    suffix = path.suffix.lower()
    if suffix in _PICKLES:
        raise _pickle_refused(path, "is a pickle")
    if suffix == ".npy":
        yield (), functools.partial(NpyArray, path)
    elif suffix in (".safetensors", *_HDF5, *_TORCH):
        with _content(path) as content:
            for keys in _leaves(content, []):
                parts = tuple(part for key in keys for part in str(key).split("/"))
                yield parts, functools.partial(_open_leaf, path, keys)
    elif holds_arrays(path) or zipfile.is_zipfile(path):
        with blame_file(path), zipfile.ZipFile(path) as archive:
            for member in archive.infolist():
                name = PurePosixPath(member.filename)
                if name.suffix.lower() == ".npy" and not any(map(is_stray, name.parts)):
                    yield (*name.parent.parts, name.stem), functools.partial(NpyArray, path, member)
    else:
        raise UsageError(
            f"{path} is no set of arrays; expected a .npz, .npy, .safetensors, .h5 or .pt file, "
            "or a folder of such files or of clips"
        )


def _leaves(item: Any, parents: list[Any]) -> Iterator[tuple[Any, ...]]:
    """The keys that lead to each value in nested mappings."""
    if not isinstance(item, Mapping):
        yield ()
    elif (identity := getattr(item, "id", id(item))) not in parents:  # A link may lead back up.
        for key, child in item.items():
            yield from ((key, *keys) for keys in _leaves(child, [*parents, identity]))


def _open_leaf(path: Path, keys: tuple[Any, ...]) -> StoredArray:
    label = f"{path} ({'/'.join(map(str, keys))})" if keys else str(path)
    with _content(path) as content, blame_file(label, AttributeError):
        try:
            value = functools.reduce(operator.getitem, keys, content)
        except KeyError:
            raise UsageError(f"{label} links to an array or a file that is missing") from None
        if isinstance(value, list | tuple) and value and hasattr(value[0], "shape"):
            raise UsageError(f"{label} is a list of tensors; join them with torch.stack")
        if not hasattr(value, "shape") and not hasattr(value, "get_shape"):
            return InMemory(label, np.array(value))
        shape = value.shape if hasattr(value, "shape") else value.get_shape()
        if hasattr(value, "asstr") and value.dtype.kind in "OS":  # Text in an HDF5 file.
            try:
                return InMemory(label, np.array(value.asstr("utf-8")[()], dtype=str))
            except TypeError:
                raise UsageError(f"{label} is no plain array; save rows of equal length") from None
        dtype = to_numpy(value[:0] if shape and shape[0] else value[()]).dtype
        return _Leaf(path, label, shape, dtype, keys)


class _Leaf(FileArray):
    """An array in an HDF5, safetensors or PyTorch file, to which `keys` lead."""

    def __init__(
        self, path: Path, label: str, shape: list[int], dtype: np.dtype[Any], keys: tuple[Any, ...]
    ) -> None:
        super().__init__(path, label, shape, dtype)
        self._keys = keys

    def _read(self, rows: Any) -> Array:
        with _content(self._path, afresh=bool(rows)) as content:
            return to_numpy(functools.reduce(operator.getitem, self._keys, content)[rows])


@contextlib.contextmanager
def _content(path: Path, afresh: bool = False) -> Iterator[Any]:
    """The file as nested mappings of arrays that are read only when they are indexed.

    A file that is mapped `afresh` frees the pages that were read as soon as they are out of use.
    """
    with blame_file(path, RuntimeError):
        if path.suffix.lower() in _HDF5:
            import h5py
            import hdf5plugin  # noqa: F401 (it registers Blosc, Zstd and other filters)

            with h5py.File(path) as file:
                yield file
            return
        load = _load_torch if path.suffix.lower() in _TORCH else _load_safetensors
        is_mapped = load is _load_safetensors or zipfile.is_zipfile(path)
        yield load(path) if afresh and is_mapped else kept_open(load, path, stamp(path))


def _load_safetensors(path: Path) -> dict[str, Any]:
    import ml_dtypes  # noqa: F401 (it teaches NumPy bfloat16)
    import safetensors

    with blame_file(path, safetensors.SafetensorError):
        file: Any = safetensors.safe_open(path, framework="numpy")
    return {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)


def _load_torch(path: Path) -> Any:
    try:
        import torch

        # The format of before PyTorch 1.6 is no archive, and cannot be mapped.
        return torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except ImportError:
        raise UsageError(
            f"{path} needs PyTorch to be read. Install it, or save the tensors with "
            "safetensors.torch.save_file"
        ) from None
    except pickle.UnpicklingError:
        raise _pickle_refused(path, "holds more than tensors, numbers and text") from None


def _pickle_refused(path: Path, problem: str) -> UsageError:
    return UsageError(
        f"{path} {problem}, and pickles are never loaded, since they can run code. Where you "
        'made it, save its arrays with: numpy.savez("predictions.npz", states=..., frames=...)'
    )
