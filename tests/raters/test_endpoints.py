"""Names are only parsed here: no client is made, so nothing is contacted."""

import pytest

from anchorlab.core.errors import AnchorlabError
from anchorlab.raters.endpoints import find_endpoint


@pytest.mark.parametrize(
    ("name", "base_url", "expected"),
    [
        ("openai/m", None, ("openai", "m", "https://api.openai.com/v1")),
        ("Anthropic/m", None, ("anthropic", "m", "https://api.anthropic.com")),
        ("org/m:8b", "http://box:81/v1/", ("compatible", "org/m:8b", "http://box:81/v1")),
        ("m@2026@http://u:p@box/v1/chat/completions", None, ("compatible", "m@2026", "http://box/v1")),
        ("compatible/openai/m@http://[::1]:81/v1", None, ("compatible", "openai/m", "http://[::1]:81/v1")),
        ("anthropic/m@https://box/v1?key=k", None, ("anthropic", "m", "https://box")),
    ],
)
def test_a_name_is_understood_and_its_stored_form_means_the_same(name, base_url, expected):
    endpoint = find_endpoint(name, base_url)
    stored = find_endpoint(endpoint.name)
    assert (endpoint.provider, endpoint.model, endpoint.url) == expected
    assert (stored.provider, stored.model, stored.url, stored.login, stored.query) == (*expected, "", ())


@pytest.mark.parametrize(
    "name",
    [
        "",
        "gpt-4o",
        "openai/",
        "compatible/m",
        "@http://box/v1",
        "http://me:hunter22@box/v1",
        "m@me:hunter22@box/v1",
        "openai/m@localhost:8000/v1",
        "m@ftp://box",
        "m@http://me:hunter22@box:port/v1",
        "m@http://me:1/hunter22@box/v1",
        "m@http://",
    ],
)
def test_a_bad_name_is_refused_without_quoting_a_password(name):
    with pytest.raises(AnchorlabError, match="http") as raised:
        find_endpoint(name)
    assert "hunter22" not in str(raised.value)


def test_a_vendor_needs_a_key_that_fits_in_a_header(monkeypatch):
    with pytest.raises(AnchorlabError, match="set ANTHROPIC_API_KEY"):
        find_endpoint("anthropic/m").key()
    monkeypatch.setenv("OPENAI_API_KEY", "“sk-1”")
    with pytest.raises(AnchorlabError, match="OPENAI_API_KEY is not a key"):
        find_endpoint("openai/m").key()
