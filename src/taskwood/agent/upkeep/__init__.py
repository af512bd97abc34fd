"""Looking after a store and a set-up: checking, listing, pruning and moving."""
