"""Brings a draft's derived tables up to date, loading nothing heavy when they already are."""

from agentlake_ingest.commit.draft import Draft
from agentlake_ingest.derive.prices import current_book
from agentlake_ingest.tables import DERIVED_TABLES, USAGE_CLAIMS


def refresh_derived(draft: Draft, *, anew: bool = False) -> None:
    book = current_book(draft.ledger.prices, draft.store.root)
    repriced, draft.ledger.prices = book is not draft.ledger.prices, book
    for derived, claims in DERIVED_TABLES:
        everything = anew or (repriced and claims is USAGE_CLAIMS)
        before = draft.base.table(claims.schema, claims.name)
        if draft.table(claims) != before or (everything and (draft.table(claims).rows or draft.table(derived).rows)):
            from agentlake_ingest.derive.settle import settle

            draft.progress("Counting calls and tokens", 0, None)
            settle(draft, derived, claims, None if everything else before)
