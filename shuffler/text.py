"""Users' files as text, whichever editor or shell wrote them."""

import json


def decode(content: bytes) -> str:
    """UTF-8, or UTF-16 as PowerShell writes it, without byte order marks: `cat` may leave several."""
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding).replace("\ufeff", "")
    except UnicodeDecodeError as error:
        raise ValueError(f"it is not UTF-8 or UTF-16 text, at byte {error.start:,}") from None
