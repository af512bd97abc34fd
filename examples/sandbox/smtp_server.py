"""An SMTP server on loopback that keeps each mail as a file and passes none on.

Usage: python smtp_server.py PORT FOLDER HOLD_FILE

While HOLD_FILE exists, a mail is kept but its sender gets no reply, as on a stalled connection.
"""

import asyncio
import itertools
import sys
from pathlib import Path

from aiosmtpd.smtp import SMTP, AuthResult, Envelope


class Keeper:
    def __init__(self, folder: Path, hold: Path) -> None:
        self.folder, self.hold = folder, hold
        self.numbers = itertools.count(1)

    async def handle_DATA(self, server: SMTP, session: object, envelope: Envelope) -> str:
        part = self.folder / f"{next(self.numbers):04}.part"
        part.write_bytes(envelope.original_content or b"")
        part.rename(part.with_suffix(".eml"))  # a reader never sees half a mail
        while self.hold.exists():
            await asyncio.sleep(0.05)
        return "250 OK"


async def serve(port: int, keeper: Keeper) -> None:
    def connection() -> SMTP:
        return SMTP(
            keeper,
            hostname="localhost",
            enable_SMTPUTF8=True,
            auth_require_tls=False,
            authenticator=lambda *login: AuthResult(success=True),
        )

    server = await asyncio.get_running_loop().create_server(connection, "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1]), Keeper(Path(sys.argv[2]), Path(sys.argv[3]))))
