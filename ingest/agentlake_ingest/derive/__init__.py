"""The tables that follow from others: settled from claims, selected by SQL, or worked out from the ledger."""
