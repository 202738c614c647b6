"""Splits free text into words."""

import html
import re
import unicodedata
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_MARKUP = r"(?is)<script\b.*?</script>|<style\b.*?</style>|<!--.*?-->|</?[a-z][a-z0-9]*(\s[^<>]*)?/?>|<!doctype[^<>]*>"
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0002ffff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")


def count_words(text: pa.Array) -> tuple[list[str], Any]:
    """The words that occur, and a CSR matrix of how often each does in each row.

    HTML tags are stripped and case is ignored. Chinese and Japanese have no spaces to split at, so there
    every character and every pair of neighbors counts as a word, which needs no dictionary.
    """
    from scipy.sparse import csr_array

    text = pc.replace_substring_regex(text.fill_null(""), _MARKUP, " ")
    special = pc.or_(pc.match_substring(text, "&"), pc.invert(pc.string_is_ascii(text)))
    decoded = [unicodedata.normalize("NFKC", html.unescape(cell)) for cell in text.filter(special).to_pylist()]
    text = pc.utf8_lower(pc.replace_with_mask(text, special, pa.array(decoded, text.type)))
    text = pc.replace_substring_regex(text, f"([{_UNSPACED}]+|\\p{{Sc}})", r" \1 ")
    runs = pc.split_pattern_regex(text, r"[^\p{L}\p{N}\p{M}\p{Sc}]+")
    tokens = runs.flatten().dictionary_encode()

    words: dict[str, int] = {}
    places, ends = [], [0]
    for token in tokens.dictionary.to_pylist():
        terms = [*token, *map("".join, pairwise(token))] if _IS_UNSPACED.match(token) else [token] * bool(token)
        places += [words.setdefault(term, len(words)) for term in terms]
        ends.append(len(places))
    in_rows = (np.ones(len(tokens)), tokens.indices.to_numpy(), runs.offsets.to_numpy())
    in_tokens = (np.ones(len(places)), np.array(places, np.int32), np.array(ends, np.int32))
    counts = csr_array(in_rows, (len(text), len(ends) - 1)) @ csr_array(in_tokens, (len(ends) - 1, len(words)))
    return list(words), counts
