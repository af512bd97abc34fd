"""Conversations, facts and skills."""
