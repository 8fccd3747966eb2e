"""`settle`: cut a thought short at several points, let the model answer at each, and see where the answer settles.

In reading order:

- `job` checks what was asked for.
- `subject` puts the trace into the model's tokens, and `cuts` chooses where to cut it.
- `plan` makes one row for each cut, and `run` writes each row's answer into `trace.settling`.
- `summary` reads those answers. The viewer imports it, so it must not import the modules that run a model.

The page's adapter is `service/settling.py`, and the terminal's is `cli/settle.py`.
"""
