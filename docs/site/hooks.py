"""Additions to the MkDocs build."""

import re


def on_page_content(html: str, **_: object) -> str:
    """Link each keyword group that the API reference names, so that the docstrings themselves need no markup."""
    return re.sub(
        r"<code>(\w+Keywords)</code>", lambda name: f'<a href="keywords.html#{name[1].lower()}">{name[0]}</a>', html
    )
