"""PDF, Word, PowerPoint and Excel files, read as text."""
