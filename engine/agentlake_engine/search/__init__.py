"""The text index: how it is built, the rows that it proposes, and how they rank."""
