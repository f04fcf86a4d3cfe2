"""The bulletin as email: who is owed what, the message, its delivery and the ledger."""
