from pathlib import Path
from tempfile import TemporaryDirectory


def saved_bytes(model):
    """The model's file, which is the same only for the same model."""
    with TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.read_bytes()
