"""The tables of the SQLite file."""

# A file's format version is the number of these that it has had. Add to the list; never edit an entry.
MIGRATIONS = (
    """
    CREATE TABLE problems (id BLOB PRIMARY KEY, problem BLOB NOT NULL);
    CREATE TABLE batches (
        id TEXT PRIMARY KEY,
        body_digest TEXT NOT NULL,
        total INTEGER NOT NULL,
        finished_at REAL,
        request BLOB,  -- until it is finished
        grader BLOB,
        error BLOB
    );
    CREATE TABLE batch_grades (
        batch TEXT NOT NULL REFERENCES batches ON DELETE CASCADE,
        position INTEGER NOT NULL,
        grade BLOB NOT NULL,
        PRIMARY KEY (batch, position)
    );
    """,
    """
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT UNIQUE,  -- null while it is being deleted
        note TEXT,
        updated_at REAL NOT NULL,
        max_correct_reward REAL NOT NULL,
        max_compile_reward REAL NOT NULL,
        onset BLOB,
        announced INTEGER NOT NULL DEFAULT 0  -- whether a webhook has accepted the onset
    );
    CREATE TABLE run_problems (
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        digest TEXT NOT NULL,
        problem BLOB NOT NULL,
        PRIMARY KEY (run, digest)
    );
    CREATE TABLE steps (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        split TEXT NOT NULL,
        number INTEGER NOT NULL,
        totals TEXT NOT NULL,  -- JSON: counts and sums over its rollouts
        UNIQUE (run, split, number)
    );
    CREATE TABLE requests (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        step INTEGER NOT NULL,
        key TEXT UNIQUE,
        body_digest TEXT,
        grader BLOB NOT NULL,  -- version, Python, rules, isolation
        recorded_at REAL NOT NULL
    );
    CREATE INDEX requests_of_run ON requests (run);
    CREATE TABLE rollouts (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        request INTEGER NOT NULL,
        step INTEGER NOT NULL,
        grp TEXT NOT NULL,
        label TEXT NOT NULL,
        reward REAL NOT NULL,
        problem TEXT NOT NULL,  -- its digest
        item TEXT NOT NULL,  -- JSON, without the response
        grade BLOB NOT NULL
    );
    CREATE INDEX rollouts_of_run ON rollouts (run);
    CREATE INDEX rollouts_of_request ON rollouts (request);
    CREATE INDEX rollouts_of_group ON rollouts (step, grp, reward, label);
    CREATE TABLE responses (
        rollout INTEGER PRIMARY KEY REFERENCES rollouts ON DELETE CASCADE,
        response BLOB NOT NULL  -- UTF-8, lone surrogates included
    );
    """,
)
