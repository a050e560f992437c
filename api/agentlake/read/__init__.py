"""What `Lake` reads besides plain SQL: search, transcripts, reports, the schema and the status."""
