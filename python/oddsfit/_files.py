"""Writing a file atomically."""

import os
import shutil
import tempfile
from pathlib import Path


def write_atomically(path: str | os.PathLike[str], text: str) -> None:
    """Replaces the file only after `text` is on disk. Links and permissions are preserved."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
        Path(path).write_text(text, "utf-8")
        return
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as directory:
        temporary = Path(directory, target.name)
        if target.exists():
            temporary.touch()
            shutil.copymode(target, temporary)
        with temporary.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)
