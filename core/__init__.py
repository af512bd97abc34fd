"""Plans, references, the run record, settings and errors. No I/O and no LangGraph."""
