"""A trace: its reasoning markers, sentences and boxes, and the files that users bring one in."""

from .actions import MALFORMED, REPLY, action_group, action_of, read_turn, write_turn
from .alignment import retokenized, token_bounds
from .boxes import box_content, last_boxes
from .calls import CallFormat
from .caveats import caveat_notices
from .chats import Chat, Messages, read_chat, read_context, read_conversation
from .conversation import Conversation, Message, Sample, Tool, ToolCall
from .files import names_a_file, read_trace, read_traces
from .foreign import closes, foreign_markers, partner
from .logs import is_log
from .markers import PAIRS, is_reasoning_tag
from .samples import picks_many
from .sentences import (
    Splitter,
    first_sentence,
    has_next_sentence,
    last_sentence,
    sentence_spans,
    split_sentences,
)
from .thinking import CLOSE, OPEN, TAG, THINK, Markers
from .trace import Sentence, Trace, split_trace
from .trunk import Cut, Encoding, Trunk
