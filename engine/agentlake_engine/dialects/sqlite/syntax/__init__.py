"""Reading SQLite's SQL: tokens, parameters and the tree.

A general SQL parser drops what SQLite's answers depend on: the text of an expression, which names its column, and the
spelling of a type, which decides its affinity. It also need not know every placeholder.
"""
