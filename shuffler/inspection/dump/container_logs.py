"""`kubectl cluster-info dump` prints each container's log between its lists. A log may hold any bytes."""

import re

_START = b"\n==== START "
_TITLE = re.compile(rb"logs for [^\n]* ====")


def without_logs(content: bytes) -> bytes:
    """Each log is replaced by its line breaks, so that a message names the right line."""
    kept, position = list[bytes | memoryview](), 0
    while (start := content.find(_START, position)) >= 0:
        if not (title := _TITLE.match(content, start + len(_START))):
            break
        # Not looked for at the start of a line, since a log need not end with a line break.
        if (end := content.find(marker := b"==== END " + title[0], start)) < 0:
            line = content.count(b"\n", 0, start) + 2
            raise ValueError(f"line {line}: the file is cut off: this container's log has no ==== END line")
        kept += memoryview(content)[position:start], b"\n" * content.count(b"\n", start, end)
        position = end + len(marker)
    return b"".join([*kept, memoryview(content)[position:]]) if kept else content
