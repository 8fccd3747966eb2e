"""`settle`: cut a thought short at several points, let the model answer at each, and see where the answer settles.

In reading order:

- `job` checks what was asked for, and `cuts` chooses where to cut the thought.
- `plan` makes one row for each cut, and `run` writes each row's answer into `trace.settling`.
- `summary` reads those answers. The viewer imports it, so it must not import the modules that run a model.
- For many rows, `dataset` runs and saves them, `batch` puts several thoughts into one job, and `budgets` totals them.

The page's adapter is `service/settling.py`, the terminal's is `cli/settle.py`, and the library's is `model_api.py`.
"""
