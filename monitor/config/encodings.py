"""The text encodings that sites' programs write."""

import codecs
import re


def encoding_of(start: bytes) -> str:
    """UTF-16 by its mark; else the first of UTF-8, GBK and Windows-1252 that fits."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # GBK is tried by its core, GB 2312: all of GBK would also accept most Western text.
    for tried, encoding in [("utf-8", "utf-8-sig"), ("gb2312", "gb18030")]:
        beyond_ascii = re.sub(r"[\0-\x7f]+", "", start.decode(tried, "replace"))
        if beyond_ascii.count("\ufffd") <= len(beyond_ascii) // 4:
            return encoding
    return "cp1252"
