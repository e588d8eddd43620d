"""Notices that a file which was mounted by itself, as into a container, has been replaced.

Such a mount holds on to the old file. Only starting the container again brings in the new one.
"""

import os
import re
from pathlib import Path

_MOUNTS = Path("/proc/self/mountinfo")


class MountedFile:
    def __init__(self, path: Path | None) -> None:
        self._path = os.fsencode(os.path.realpath(path)) if path else None
        self._name = self._name_outside()

    def is_replaced(self) -> bool:
        return self._name is not None and self._name_outside() != self._name

    def _name_outside(self) -> bytes | None:
        """Linux follows a rename here, and adds "//deleted" to a file that has no name left."""
        if self._path is None or not _MOUNTS.exists():
            return None
        sources = {}
        for line in _MOUNTS.read_bytes().splitlines():
            source, target = line.split(b" ")[3:5]
            sources[re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), target)] = source
        return sources[self._path].rpartition(b"/")[2] if self._path in sources else None
