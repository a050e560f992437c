"""Changes to a store other than syncing it: checking, repairing and erasing."""
