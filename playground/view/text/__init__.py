"""A pane's text: its blocks, Markdown, JSON and markers."""
