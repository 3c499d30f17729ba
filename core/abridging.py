"""Keeps messages short, whatever value they quote. Every error and finding passes through here."""

import re

_MOST_CHARACTERS = 3000
_GAP = " [...] "
_SHOWN = 4  # values at the start of a long list
_VALUE = r"(?:[-+]?(?:\d++\.?+\d*+|\.\d++)(?:e[-+]?\d++)?+j?|True|False|None|-?inf|nan|'[^'\s]{0,40}+')"
_BETWEEN = r"(?:[\s,:\[\]()]|\.\.\.|array\b|tensor\b|np\.\w++|(?:dtype|shape|device|requires_grad)=[\w.':]*+)++"
_LONG_LIST = re.compile(rf"(?<![\w.])((?:{_VALUE}{_BETWEEN}){{{_SHOWN}}})(?:{_VALUE}{_BETWEEN}){{36,}}({_VALUE})")


def abridged(text: str) -> str:
    """Cut each list of over 40 values to its ends. Of a text that is still long, keep the fact and the remedy."""
    text = _LONG_LIST.sub(r"\1..., \2", text)
    half = (_MOST_CHARACTERS - len(_GAP)) // 2
    return text if len(text) <= _MOST_CHARACTERS else text[:half] + _GAP + text[-half:]
