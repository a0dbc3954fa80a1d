"""Text that takes up room in a reasoning, and says nothing about any problem."""

from ..problems import labelled, sub_question

_SENTENCES = (
    "Okay.",
    "All right.",
    "Let me go on.",
    "I will carry on now.",
    "Let me continue from here.",
    "I will keep going with this now.",
    "Let me carry on with this from here on.",
    "I am going to continue with this as I have been.",
    "Let me keep going from this point, just as I was doing.",
    "I will now carry on from where I am, and see what comes next.",
    "Having come as far as this, I am going to continue with what follows.",
    "From here I will simply keep going with the matter at hand, as I have so far.",
    "There is more to come after this point, and I am going to continue with it from here on.",
    "At this point I will just go on with what is in front of me, in the same way that I have until now.",
)


def neutral_line(line: str) -> str:
    """For decomposed reasoning, which would end at a line that lost its label or its question."""
    label, rest = labelled(line)
    return label + ("What comes next?" if label and sub_question(line) else neutral(len(rest)))


def neutral(length: int) -> str:
    """Whole sentences of about so many characters in all. None comes twice until the long ones are used."""
    chosen: list[str] = []
    left, unused = length, list(_SENTENCES)
    while not chosen or left > len(_SENTENCES[0]):
        chosen.append(min(unused, key=lambda sentence: abs(len(sentence) - left)))
        left -= len(chosen[-1]) + 1
        unused = [each for each in unused if each != chosen[-1]] if len(unused) > 6 else list(_SENTENCES)
    return " ".join(chosen)
