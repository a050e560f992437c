"""The way of a changed session: its copies are read, woven together with what is stored, counted and written."""
