"""Text, JSON and YAML as people save them."""
