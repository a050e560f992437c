"""The text index: how it is built, the rows that it proposes, and how they rank. Also the search by meaning."""

#: Of an index. The first took a terminal's escapes as they are written, and had no cells.
VERSION = 2
