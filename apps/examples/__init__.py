"""The example studies that ship with the package. `recipe.py` makes them."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent / "studies"
