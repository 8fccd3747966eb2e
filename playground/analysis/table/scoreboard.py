"""The scores shown above a table. Each breakdown ignores its own filter, so that its other choices stay visible."""

from typing import Any

from playground.analysis.scoring import summary
from playground.analysis.table.query import Query
from playground.analysis.table.store import RowStore

_MOST_GROUPS = 500


def scoreboard(store: RowStore, query: Query) -> dict[str, Any] | None:
    """Accuracy of the filtered rows: overall, by length and by group. None if no row has a gold answer."""
    if "grade" in store.empty_columns:
        return None
    query = query.model_copy(update={"grade": None})
    scores = store.scores(query)
    of_any_length = store.scores(query.model_copy(update={"lengths": None})) if query.lengths else scores
    of_any_group = scores if query.group is None else store.scores(query.model_copy(update={"group": None}))
    is_narrowed = query.mark or query.search or query.group is not None
    bands = summary.length_bands(store.scores(Query()) if is_narrowed else of_any_length)
    groups = summary.by_group(of_any_group)
    # these filters can drop some of a question's rollouts
    has_whole_questions = not (query.mark or query.search or query.lengths)
    questions = summary.by_question(scores) if has_whole_questions else None
    return {
        "total": summary.accuracy(scores).as_data(),
        "questions": questions and questions.text,
        "undecided": len([score for score in scores if score.is_undecided]),
        "byLength": summary.lengths_as_data(summary.by_length(of_any_length, bands)),
        "groups": [{"name": name, **summary.accuracy(groups[name]).as_data()} for name in [*groups][:_MOST_GROUPS]],
        "groupsLeftOut": max(len(groups) - _MOST_GROUPS, 0),
    }
