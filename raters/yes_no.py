"""A yes or no in the question's own words: "not prime", to "Is 91 prime?"."""

import re

_AUXILIARY = "is|are|was|were|do|does|did|can|could|will|would|should|has|have|had|must|may|might"
_QUESTION = re.compile(
    rf"(?:^|(?<=[.:,?!\"”] ))(?:{_AUXILIARY}) (?:[^?\n]{{1,300}}+(?=\?)|[^?.\n]{{1,300}}+$)"
    r"|\bwhether [^?.\n]{1,300}+",
    re.IGNORECASE | re.MULTILINE,
)
_NEGATIONS = {"not", "no", "never", "non"}
_NOT_PLAIN = _NEGATIONS | {"or", "how", "what"}
_PRONOUNS = {"it", "he", "she", "they", "there", "this", "i", "we", "you"}
_EMPTY = {*_AUXILIARY.split("|"), *_PRONOUNS, "a", "an", "the", "be", "whether"}
_LINKS = {"that", "than", "to", "for", "in", "of", "by", "with", "if", "when", "on", "at", "from", "as"}
_OPPOSITE = "(?:un|in|im|il|ir|non|dis)"


class YesNoQuestion:
    """The last question in a text that calls for yes or no. One with none reads no answer."""

    def __init__(self, text: str) -> None:
        asked = _QUESTION.findall(re.sub(r"(?i)\btrue or false[:?,.]", "whether", text))
        # "Valid or invalid" offers no more than yes and no.
        asked = [re.sub(rf"\b(\w+) or (?:not )?{_OPPOSITE}?\1\b| or not\b", r"\1", each) for each in asked]
        plain = [words for words in map(_words, asked) if _NOT_PLAIN.isdisjoint(words)]
        words = plain[-1] if plain else []
        self._words = _content(words)
        self._has_subject = _PRONOUNS.isdisjoint(words[1:2])

    def read(self, answer: str) -> str | None:
        if not self._words or re.search(r"[?<>=\\¬]", answer):
            return None
        words = _words(answer)
        negations = sum(word in _NEGATIONS for word in words)
        said = _content([word for word in words if word not in _NEGATIONS])
        if not said:  # "It is not."
            is_clause = len(words) - negations == 2 and words[0] in _PRONOUNS
            return _truth(negations) if is_clause and re.fullmatch(_AUXILIARY, words[1]) else None
        places: list[int] = []
        for word in said:  # in the question's order, since "B is older than A" turns it round
            later = range(places[-1] + 1 if places else 0, len(self._words))
            place = next((at for at in later if _alike(word, self._words[at])), None)
            if place is None:
                return None
            negations += word != self._words[place]
            places.append(place)
        is_short_clause = places[0] == 0 and re.search(rf"\w (?:{_AUXILIARY})(?: not)?$", " ".join(words))
        return _truth(negations) if is_short_clause or self._is_predicate(places) else None

    def _is_predicate(self, places: list[int]) -> bool:
        """Of "Is a whale larger than a bus?", neither "a whale" nor "a bus" says yes."""
        first, last = places[0], places[-1]
        following = self._words[last + 1 : last + 2]
        ends = not following or following[0] in _LINKS or following == ["number"]
        only_subject = last == 0 and self._has_subject and len(self._words) > 1
        only_object = first > 0 and self._words[first - 1] in _LINKS
        has_word = any(self._words[at].isalpha() for at in places)
        return ends and has_word and not only_subject and not only_object


def _words(text: str) -> list[str]:
    text = text.casefold().replace("’", "'")
    text = re.sub(r"\bcan(?:no|')t\b", "can not", text).replace("won't", "will not").replace("n't", " not")
    return re.findall(r"-?\d+(?:\.\d+)?|[^\W\d_]+", re.sub(r"\b(it|he|she|there)'s\b", r"\1 is", text))


def _content(words: list[str]) -> list[str]:
    """Without endings, so that "it floats" answers "Does it float?"."""
    kept = (word for word in words if word not in _EMPTY)
    return [re.sub(r"(?<=\w{3})(?:e?s|ed|e)$", "", re.sub("ies$", "y", word)) for word in kept]


def _alike(first: str, second: str) -> bool:
    """The same word, or its opposite by a prefix."""
    short, long = sorted((first, second), key=len)
    return short == long or (len(short) > 2 and bool(re.fullmatch(_OPPOSITE + re.escape(short), long)))


def _truth(negations: int) -> str | None:
    return {0: "yes", 1: "no"}.get(negations)
