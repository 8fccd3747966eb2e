"""Code that runs inside an engine's own environment, and inside exported tests. It never imports this package.

Each `<engine>_driver` has `version()`, `names()`, `tool_names()` and `begin_request()`. That gives a `BaseRequest`,
which serves one output as the engine's server would.
"""
