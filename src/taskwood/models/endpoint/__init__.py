"""An OpenAI-compatible endpoint. Slow to import: do that in a thread."""

from taskwood.models.endpoint.endpoint import Endpoint

__all__ = ["Endpoint"]
