"""The data directory's SQLite file. All SQL is in this package."""

from sqlite3 import Connection as Connection  # for others to name what they pass on to the functions here
