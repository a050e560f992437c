"""Reads the sessions of other stores.

``member`` says what one of them holds, ``feed`` hands its rows to the pipeline, ``namesakes`` tells apart the sessions
that share an id, and ``intake`` brings the ledger up to date with all that.
"""
