"""The example studies that ship with the package. `recipe.py` makes them."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "studies"

SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# That model solves this about half the time. One that it always solved would have no anchors.
GIFT_CARD = (
    "Mia buys 2 notebooks for $5 each and 4 pens for $2 each. She pays with a $30 gift card. "
    "How much money is left on the card?"
)
