"""The chat-completions format: what is sent to a model, and how its answer is read."""
