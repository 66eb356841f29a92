"""SQLite, PostgreSQL and MariaDB behind one face, read and written with their own drivers."""

import sqlite3


class Under:
    """`{stamp}` and the like in a statement stand for this database's own words."""

    def __init__(self, server):
        self.server = server
        self._sessions = []
        self._own = self.session()

    def session(self):
        """Another connection, as a function from a statement to its rows."""
        connection = self.server.connect()
        self._sessions.append(connection)

        def run(statement, *parameters):
            for word, spelling in self.words.items():
                statement = statement.replace(f"{{{word}}}", spelling)
            cursor = connection.cursor()
            if parameters:
                cursor.execute(statement.replace("?", self.marker), parameters)
            else:
                cursor.execute(statement)
            return [tuple(row) for row in cursor.fetchall()] if cursor.description else []

        return run

    def __call__(self, statement, *parameters):
        return self._own(statement, *parameters)

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        for connection in self._sessions:
            connection.close()

    @property
    def config(self):
        login = {"connection.user": self.server.user, "connection.password": self.server.password}
        return {"connection.url": self.server.jdbc_url, **login}

    def quote(self, name):
        return self.mark + name.replace(self.mark, 2 * self.mark) + self.mark


class SqliteFile:
    user = password = ""

    def __init__(self, path):
        self.path = path
        self.jdbc_url = f"jdbc:sqlite:{path}"

    def connect(self):
        connection = sqlite3.connect(self.path, isolation_level=None, timeout=30)
        connection.execute("pragma journal_mode = wal")
        connection.execute("pragma synchronous = off")
        return connection


class OnSqlite(Under):
    name, marker, mark = "sqlite", "?", '"'
    words = {  # noqa: RUF012
        "serial": "integer primary key autoincrement",
        "stamp": "timestamp",
        "now": "current_timestamp",
        "blob": "blob",
    }


class OnPostgres(Under):
    name, marker, mark = "postgres", "%s", '"'
    words = {  # noqa: RUF012
        "serial": "serial primary key",
        "stamp": "timestamp",
        "now": "date_trunc('second', now() at time zone 'UTC')",
        "blob": "bytea",
    }


class OnMariaDb(Under):
    name, marker, mark = "mariadb", "%s", "`"
    words = {  # noqa: RUF012
        "serial": "int auto_increment primary key",
        "stamp": "datetime(6)",
        "now": "utc_timestamp()",
        "blob": "blob",
    }
