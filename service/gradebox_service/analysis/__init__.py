"""The arithmetic of a recorded run, as pure functions.

The store calls `traits`, `totals`, `groups` and `attempts` as it records. The rest turn what was stored
into the answers that the API, the report and the dashboard show.
"""
