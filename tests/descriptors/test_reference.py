from pathlib import Path

from toposhape.descriptors.reference import reference


def test_the_reference_page_is_current():
    page = (Path(__file__).parents[2] / "docs" / "descriptors.md").read_text(encoding="utf-8")
    assert page == reference(), "run: python -m toposhape.descriptors.reference docs/descriptors.md"
