"""Turn raw text into readable text: no markup, links or addresses, and one Unicode spelling."""

import html
import re
import unicodedata

_BLOCKS = "br|p|div|li|ul|ol|tr|td|th|table|h[1-6]|hr|blockquote|title"
# No pattern reads past the next opening of its own kind, so malformed text takes linear time.
_HIDDEN = re.compile(
    r"<(?:!--(?:(?!<!--).)*?-->|(script|style)\b(?:(?!<\1).)*?</\1>)", re.IGNORECASE | re.DOTALL
)
_BLOCK_TAG = re.compile(rf"</?(?:{_BLOCKS})\b[^<>]*>", re.I)
# Words after a tag's name need an equals sign, so "a<b and c>d" is left alone.
_TAG = re.compile(r"<(?:/?[a-z][\w:-]*\s*/?|[a-z][\w:-]*\s[^<>=]*=[^<>]*|[!?][a-z][^<>]*)>", re.I)
_ENTITY = re.compile(r"&(?:amp;)*(#\d{1,7}|#[xX][\da-fA-F]{1,6}|[a-zA-Z][a-zA-Z\d]{1,30});")

_LINK_END = r"[!#-;=?-~]*[A-Za-z\d/=#_-]"
# Each pattern starts with fixed characters, which makes the search many times faster.
_AFTER_SCHEME = re.compile(rf"://(?:{_LINK_END})?")
_WEB_ADDRESS = re.compile(rf"www\.(?<![A-Za-z]www\.)[A-Za-z\d]{_LINK_END}")
_MAIL_HOST = re.compile(r"@(?<=[A-Za-z\d_]@)[A-Za-z\d-]+(?:\.[A-Za-z\d-]+)+")
_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"


def clean(text: str) -> str:
    """The text without HTML, URLs and e-mail addresses, in Unicode's composed form."""
    if "&" in text:
        text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]};"), text)
    if "<" in text:
        text = _TAG.sub(" ", _BLOCK_TAG.sub("\n", _HIDDEN.sub(" ", text)))
    if "/" in text:
        text = _remove(text, _AFTER_SCHEME, leading=_LETTERS)
    if "www." in text:
        text = _WEB_ADDRESS.sub(" ", text)
    if "@" in text:
        text = _remove(text, _MAIL_HOST, leading=_LETTERS + "0123456789._%+-")
    return unicodedata.normalize("NFC", text.replace("\0", " "))


def tidy_spaces(text: str) -> str:
    """Single spaces and no blank lines. Line ends stay, because they end phrases."""
    return "\n".join(" ".join(words) for line in text.split("\n") if (words := line.split()))


def _remove(text: str, pattern: re.Pattern[str], leading: str) -> str:
    """Drop each match together with the `leading` characters that run up to it."""
    *earlier, last = pattern.split(text)
    return " ".join([*(part.rstrip(leading) for part in earlier), last])
