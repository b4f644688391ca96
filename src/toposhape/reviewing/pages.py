"""The pages that the review's server gives."""

from typing import Any, NamedTuple

from toposhape.reports.about import About, heard_warnings, meanings
from toposhape.reports.map_data import polygon_data
from toposhape.reports.page import Page, render
from toposhape.reviewing.session import Session


class ReviewPage(NamedTuple):
    html: str
    polygons: dict[str, Any]  # which it asks for once it has loaded


def review_page(session: Session, settings: dict[str, str], warnings: list[str]) -> ReviewPage:
    task, excerpt, basemap = session.task, session.excerpt, session.options.basemap
    with heard_warnings() as more:
        polygons = polygon_data(excerpt, basemap)
    warnings = [*warnings, *filter(None, [excerpt.omission]), *more]
    page = render(
        "reviewing/web/review.html",
        script="reviewing/web/review.js",
        title=f"Review of {task.map.name}",
        about=About(task.summary, settings, warnings),
        words=meanings(*task.words, "Reviewed", "Mean width"),
        origins=list(session.changes(0)["state"]["counts"]),
        blind=task.is_blind,
        basemap=polygons["basemap"] and basemap,
        credit=None,
        out=session.saver.name,
    )
    return ReviewPage(page.html, polygons)


def refusal_page() -> Page:
    return render("reviewing/web/refusal.html", title="This is not the address of the running review")
