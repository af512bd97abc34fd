"""Lets in whoever shows TASKWOOD_API_TOKEN. They are all one user, and see each other's runs."""

import hmac

from langgraph_sdk import Auth

from taskwood.config.loading import load_settings

TOKEN = load_settings().api_token

auth = Auth()


@auth.authenticate
async def authenticate(headers: dict[str, str]) -> Auth.types.MinimalUserDict:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    if not (
        TOKEN
        and scheme.lower() == "bearer"
        and hmac.compare_digest(given.encode(), TOKEN.get_secret_value().encode())
    ):
        raise Auth.exceptions.HTTPException(401, "Send the header Authorization: Bearer TOKEN.")
    return {"identity": "team"}
