"""From the settings to a database. Each kind is imported only when it is used."""

from importlib.util import find_spec

from taskwood.config.settings import Settings
from taskwood.errors import ConfigurationError
from taskwood.store.database import Database


def open_database(settings: Settings) -> Database:
    """Cheap: the connection is made, and the schema migrated, at first use."""
    if settings.database_url:
        return open_postgres(settings.database_url.get_secret_value())
    from taskwood.store.sqlite import SqliteDatabase

    return SqliteDatabase(settings.home)


def open_postgres(url: str) -> Database:
    if not all(map(find_spec, ("psycopg", "psycopg_pool", "langgraph.checkpoint.postgres"))):
        raise ConfigurationError(
            "To use Postgres, install Taskwood with its `postgres` extra: "
            "pip install '.[postgres]' in its folder."
        )
    from taskwood.store.postgres.database import PostgresDatabase

    return PostgresDatabase(url)
