from hypothesis import given, strategies as st

from anchorlab.core.memo import digest
from anchorlab.core.models.prefix_digests import prefix_digests
from anchorlab.core.traces import Cut, Trunk


@given(
    st.text(st.characters(), max_size=12),
    st.none() | st.lists(st.integers(0, 300_000), max_size=8).map(tuple),
    st.builds(Cut, st.integers(0, 14), st.none() | st.integers(0, 10)),
)
def test_a_prefix_has_the_digest_that_released_caches_know_it_by(text, tokens, cut):
    assert prefix_digests(Trunk(text, tokens))(cut) == digest(
        [text[: cut.chars], tokens and tokens[: cut.tokens]]
    )
