"""Where runs are kept: the database, its migrations, locks and the journal."""
