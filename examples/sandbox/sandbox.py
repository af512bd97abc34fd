"""A real calendar and a real mailbox on loopback, with the MCP servers that reach them."""

import email.policy
import imaplib
import json
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path
from typing import Any, Self

import httpx
from installing import SandboxError, install

HERE = Path(__file__).parent
HOST, USER, ADDRESS = "127.0.0.1", "me", "me@example.test"
CALENDAR = f"/{USER}/meetings/"
START_SECONDS = 90
INBOX = [
    (
        "Anna <anna@example.test>",
        "Budget review",
        "Could you book us an hour for the budget review on 15 March 2030 at 14:00 UTC?",
    ),
    ("Пётр <petr@example.test>", "Отчёт по Альфе", "Отчёт готов, встреча для этого не нужна."),
]
# These only read, but their servers do not declare it.
SETTINGS = """\
[policy]
"calendar__list-*" = "allow"
"mail__get_emails_content" = "allow"
"""


class Sandbox:
    """Keeps all its data in `folder`. `environment` points Taskwood at it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home, self.workspace, self.sent = folder / "home", folder / "work", folder / "sent"
        self.hold = folder / "hold"  # see smtp_server.py
        self.server_list = folder / "mcp-servers.json"
        self.environment = {
            "TASKWOOD_HOME": str(self.home),
            "TASKWOOD_WORKSPACE": str(self.workspace),
            "TASKWOOD_MCP_CONFIG": str(self.server_list),
        }
        self._installed = install()
        self._password = secrets.token_hex(12)
        self._ports = _free_ports("calendar", "imap", "smtp")
        self._calendar_url = f"http://{HOST}:{self._ports['calendar']}"
        self._running: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        self._write_files()
        try:
            self.start(*self._ports)
            self._seed()
        except BaseException:
            self.stop(*self._running)
            raise
        return self

    def __exit__(self, *error: object) -> None:
        self.stop(*self._running)

    def start(self, *names: str) -> None:
        for name in names:
            with (self.folder / f"{name}.log").open("ab") as log:
                self._running[name] = subprocess.Popen(
                    self._command(name), stdin=subprocess.DEVNULL, stdout=log, stderr=log
                )
        for name in names:
            self._await_port(name)

    def stop(self, *names: str) -> None:
        for process in [self._running.pop(name) for name in names]:
            process.kill()
            process.wait()

    def events(self) -> list[dict[str, str]]:
        """The fields of each event, from Radicale's own files."""
        stored = self.folder / "calendars" / "collection-root" / CALENDAR.strip("/")
        return [_event_fields(path.read_text("utf-8")) for path in sorted(stored.glob("*.ics"))]

    def mails(self) -> list[EmailMessage]:
        """Each mail that the SMTP server has accepted, oldest first."""
        return [
            email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
            for path in sorted(self.sent.glob("*.eml"))
        ]

    def servers(self) -> dict[str, Any]:
        calendar = {"BASE_URL": self._calendar_url, "USERNAME": USER, "PASSWORD": self._password}
        mail = {
            "CONFIG_PATH": str(self.folder / "mail" / "config.toml"),  # never the user's own
            "ACCOUNT_NAME": "work",
            "EMAIL_ADDRESS": ADDRESS,
            "USER_NAME": USER,
            "PASSWORD": self._password,
            "ALLOWED_RECIPIENTS": "*@example.test",
            "SAVE_TO_SENT": "false",
        }
        for protocol in ("IMAP", "SMTP"):
            port = str(self._ports[protocol.lower()])
            mail |= {f"{protocol}_HOST": HOST, f"{protocol}_PORT": port, f"{protocol}_SSL": "false"}
        return {
            "calendar": {
                "command": str(self._installed / "node" / "node_modules" / ".bin" / "caldav-mcp"),
                "env": {f"CALDAV_{name}": value for name, value in calendar.items()},
            },
            "mail": {
                "command": self._program("mcp-email-server"),
                "args": ["stdio"],
                "env": {f"MCP_EMAIL_SERVER_{name}": value for name, value in mail.items()},
            },
        }

    def _command(self, name: str) -> list[str]:
        port = self._ports[name]
        if name == "smtp":
            arguments = [HERE / "smtp_server.py", port, self.sent, self.hold]
            return [self._program("python"), *map(str, arguments)]
        if name == "imap":
            return [
                self._program("pymap"),
                *(f"--host={HOST}", f"--port={port}", "--no-tls"),
                *(f"--no-service={other}" for other in ("admin", "managesieve", "swim")),
                *("dict", f"--demo-user={USER}", f"--demo-password={self._password}"),
            ]
        return [
            self._program("radicale"),
            "--config=",  # never the user's own
            f"--server-hosts={HOST}:{port}",
            f"--storage-filesystem-folder={self.folder / 'calendars'}",
            "--auth-type=htpasswd",
            "--auth-htpasswd-encryption=plain",
            f"--auth-htpasswd-filename={self.folder / 'users'}",
        ]

    def _program(self, name: str) -> str:
        return str(self._installed / "python" / "bin" / name)

    def _await_port(self, name: str) -> None:
        deadline = time.monotonic() + START_SECONDS
        while self._running[name].poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self._ports[name])) == 0:
                    return
            time.sleep(0.05)
        output = (self.folder / f"{name}.log").read_text(errors="replace")[-2000:]
        raise SandboxError(f"The {name} server did not start. Its last output:\n{output}")

    def _write_files(self) -> None:
        shutil.copytree(HERE / "workspace", self.workspace)
        for folder in (self.home, self.sent):
            folder.mkdir(mode=0o700)
        (self.home / "taskwood.toml").write_text(SETTINGS)
        (self.folder / "users").write_text(f"{USER}:{self._password}\n")
        self.server_list.write_text(json.dumps({"mcpServers": self.servers()}, indent=2))

    def _seed(self) -> None:
        with httpx.Client(auth=(USER, self._password), trust_env=False, timeout=60) as client:
            client.request("MKCALENDAR", self._calendar_url + CALENDAR).raise_for_status()
        with imaplib.IMAP4(HOST, self._ports["imap"], timeout=60) as mailbox:
            mailbox.login(USER, self._password)
            for sender, subject, text in INBOX:
                mail = EmailMessage(email.policy.SMTP)
                mail["From"], mail["To"], mail["Subject"] = sender, ADDRESS, subject
                mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain="example.test")
                mail.set_content(text)
                mailbox.append("INBOX", "", imaplib.Time2Internaldate(time.time()), bytes(mail))


def _free_ports(*names: str) -> dict[str, int]:
    with ExitStack() as held:  # all at once, so that no two are the same
        sockets = {name: held.enter_context(socket.create_server((HOST, 0))) for name in names}
        return {name: each.getsockname()[1] for name, each in sockets.items()}


def _event_fields(text: str) -> dict[str, str]:
    unfolded = text.replace("\n ", "")
    lines = unfolded.partition("BEGIN:VEVENT\n")[2].partition("END:VEVENT")[0].splitlines()
    return {name: value for name, _, value in (line.partition(":") for line in lines)}
