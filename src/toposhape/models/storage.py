"""The model file: a zip of `model.json` and one `.npy` for each array. Loading it runs no code."""

import json
import math
import zipfile
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from toposhape.address import local_path
from toposhape.arrays import Array, Ints
from toposhape.errors import ModelError
from toposhape.files import atomic_path
from toposhape.limits import MAX_CLASSES, MAX_MODEL_BYTES
from toposhape.models.migrations import from_format_1

FORMAT_VERSION = 2
STARTER, BACKBONE = (Path(__file__).with_name(f"{name}.toposhape") for name in ("starter", "backbone"))

_FORMAT = "toposhape model"
_MANIFEST = "model.json"
_CLASSES = "classes.arrow"  # Arrow keeps the type of the labels exactly, whatever it is


class ModelFile(NamedTuple):
    method: str
    classes: pa.Array
    settings: dict[str, Any]
    arrays: dict[str, Array]
    fingerprints: Ints = np.zeros(0, np.uint32)


def write_model(model: ModelFile, path: str | PathLike[str], *, overwrite: bool) -> None:
    """Write the file whole or not at all. The same model always gives the same bytes."""
    manifest = {"format": _FORMAT, "version": FORMAT_VERSION, "method": model.method, "settings": model.settings}
    classes = pa.record_batch([model.classes], names=["class"])
    with atomic_path(path, overwrite=overwrite) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))
        with archive.open(zipfile.ZipInfo(_CLASSES), "w") as member, pa.ipc.new_stream(member, classes.schema) as out:
            out.write_batch(classes)
        for name, values in (model.arrays | {"fingerprints": model.fingerprints}).items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                np.lib.format.write_array(member, np.asarray(values, order="C"), (1, 0), allow_pickle=False)


def read_model(path: str | PathLike[str]) -> ModelFile:
    path = local_path(path, ModelError)
    try:
        with zipfile.ZipFile(path) as archive:
            return _read_archive(archive, path)
    except ModelError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelError(f"Cannot open the model {path}: {error.strerror}. Make one with `toposhape.train`.") from None
    except Exception as error:  # zip, JSON, Arrow and NumPy each have errors of their own for damaged bytes
        raise damaged(path, error) from None


def damaged(path: str | PathLike[str], cause: Exception) -> ModelError:
    return ModelError(f"{path} is damaged, or is not a toposhape model ({cause}). Copy it again, or train it anew.")


def _read_archive(archive: zipfile.ZipFile, path: str | PathLike[str]) -> ModelFile:
    size = sum(member.file_size for member in archive.infolist())
    if size > MAX_MODEL_BYTES:
        raise ModelError(f"{path} unpacks to {size:,} bytes, and the limit for a model is {MAX_MODEL_BYTES:,}.")
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != _FORMAT:
        raise ValueError("it holds something else")
    if manifest["version"] > FORMAT_VERSION:
        raise ModelError(
            f"{path} is in model format {manifest['version']}, and this toposhape reads up to {FORMAT_VERSION}. "
            "Upgrade toposhape."
        )
    classes = pa.ipc.open_stream(archive.read(_CLASSES)).read_all()["class"].chunks
    if len(classes) != 1 or not 2 <= len(classes[0]) <= MAX_CLASSES:
        raise ValueError(f"a model has from 2 to {MAX_CLASSES:,} classes")
    classes[0].validate(full=True)
    arrays = {
        name.removesuffix(".npy"): _read_array(archive, name) for name in archive.namelist() if name.endswith(".npy")
    }
    method, settings = manifest["method"], manifest["settings"]
    if manifest["version"] == 1:
        return ModelFile(method, classes[0], *from_format_1(method, settings, arrays))
    fingerprints = arrays.pop("fingerprints").astype(np.uint32, casting="no").ravel()
    return ModelFile(method, classes[0], settings, arrays, fingerprints)


def _read_array(archive: zipfile.ZipFile, name: str) -> Array:
    """Unlike `np.load`, this allocates what the member holds, not what its header claims."""
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        return np.frombuffer(bytearray(member.read()), dtype, math.prod(shape)).reshape(shape)
