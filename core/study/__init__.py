"""A study is a folder: its manifest, its tables and atomic writes. It knows no method."""

from .corrections import CORRECTIONS, correct, corrected_number, corrections
from .folder import Location, Studies, Study, by_name, damaged, find_studies, usable
from .manifest import MANIFEST, Manifest, Server, Settings, StudiedModel
from .pooling import Results, Traits, setup
from .staging import replace_file
from .tables import MADE_BY, MEASURED, TOKEN_RULES, Table
from .verdicts import with_earlier
from .writer import Writer, check_destination
