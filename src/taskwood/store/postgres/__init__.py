"""The store that machines share. Read `database` first."""
