"""Tool calls: the syntax of each family as data, reading and writing it, and the tools that calls are held against."""
