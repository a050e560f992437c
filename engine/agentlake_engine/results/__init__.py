"""Runs a planned statement, and gives its rows in each of the forms that users ask for."""
