"""The official SDK's authorization server, in front of an MCP server. It approves everyone.

Usage: python oauth_server.py PORT
"""

import asyncio
import secrets
import sys
import time

from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.fastmcp import FastMCP
from mcp.shared.auth import OAuthToken

port = int(sys.argv[1])
URL = f"http://127.0.0.1:{port}/mcp"


class Accounts:
    """A refresh token is good once."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            client_id=client.client_id,
            expires_at=time.time() + 60,
            **params.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, *grant):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        holder = {"client_id": client.client_id, "scopes": ["rooms"]}
        self.access[access] = AccessToken(token=access, resource=URL, **holder)
        self.refresh[refresh] = RefreshToken(token=refresh, **holder)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)

    exchange_refresh_token = exchange_authorization_code


accounts, meeting = Accounts(), asyncio.Barrier(2)
server = FastMCP(
    "private",
    host="127.0.0.1",
    port=port,
    log_level="ERROR",
    json_response=True,
    auth_server_provider=accounts,
    auth=AuthSettings(
        issuer_url=f"http://127.0.0.1:{port}",
        resource_server_url=URL,
        validate_token_resource=True,
        required_scopes=["rooms"],
        client_registration_options=ClientRegistrationOptions(enabled=True),
    ),
)


@server.tool()
def token() -> str:
    return get_access_token().token


@server.tool()
async def meet() -> str:
    """Returns only once two calls are under way."""
    await meeting.wait()
    return "met"


@server.tool()
def revoke(refresh_too: bool = False) -> str:
    accounts.access.clear()
    if refresh_too:
        accounts.refresh.clear()
    return "revoked"


server.run("streamable-http")
