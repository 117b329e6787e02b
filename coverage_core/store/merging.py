"""Applies the rule of `identity.py` to the staged tables, and moves what is new into a run.

SQL sets aside the traces whose name is new or whose content is unchanged, which are nearly all.
The rest go through Python, a few megabytes at a time.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec
from msgspec import structs

from coverage_core.ingest.columns import CALLS, TRACES
from coverage_core.ingest.identity import LONGEST_PAUSE, LONGEST_RANDOM_PAUSE, RANDOM_DIGITS
from coverage_core.ingest.source import UNNAMED
from coverage_core.store import identity
from coverage_core.store.parts import Part, PlacedCall, merged, with_copy
from coverage_core.store.rows import TURNS, Connection, count, insert
from coverage_core.store.runs import SourceFile

PLACED = "unnamed-"  # then the id of the first file of its log, and its place in that log
TIMED = f"{UNNAMED}@"  # then its time in milliseconds
_BYTES_AT_ONCE = 8 * 2**20
_TRACES_AT_ONCE = 500_000  # DuckDB would join more of them on disk, which is slow
_LONG_SESSION = 5_000  # calls
_RIVALS = 200  # how many traces of one name, or logs without ids, a new one is compared with

_TRACE_FIELDS = ", ".join(name for name in TRACES.names if name != "trace_id")
_CALL_FIELDS = ", ".join(name for name in CALLS.names if name != "trace_id")
_decode_part = msgspec.json.Decoder(Part).decode
_decode_call = msgspec.json.Decoder(PlacedCall).decode


def merge_parts(db: Connection) -> None:
    """Leave one staged row for each trace of each file, and each timed call once."""
    split = """SELECT part, hash(source_id, trace_id) AS bunch FROM new_traces
        QUALIFY count(*) OVER (PARTITION BY bunch) > 1"""
    first_calls = (
        "FROM new_calls WHERE position IN (SELECT min(position) FROM new_calls GROUP BY part)"
    )
    db.execute("CREATE TEMP TABLE moves (part BIGINT, whole BIGINT)")
    for bunches in _load(db, split, "new_traces", f"({first_calls})"):
        traces = [parts for bunch in bunches for parts in _traces_among(bunch)]
        moves = [{"part": p.part, "whole": parts[0].part} for parts in traces for p in parts]
        insert(db, "moves", moves)
        _delete(db, "new_traces", "part", [move["part"] for move in moves])
        insert(db, "new_traces", [merged(parts).row() for parts in traces])
    db.execute("""
        UPDATE new_calls c SET part = whole FROM moves m WHERE c.part = m.part AND c.part <> whole;
        DROP TABLE moves;
        DELETE FROM new_calls WHERE position IN (
            SELECT position FROM new_calls WHERE call_id NOT NULL AND started NOT NULL
            QUALIFY row_number() OVER (
                PARTITION BY hash(part, call_id, tool, args, status, started)
                ORDER BY result IS NULL, position
            ) > 1
        )""")


def _traces_among(parts: list[Part]) -> list[list[Part]]:
    """Sort the parts that share an id in one file into traces."""
    traces: list[tuple[Part, list[Part]]] = []  # an outline of each, and its parts
    for part in sorted(parts, key=lambda part: (part.started is None, part.started, part.part)):
        for outline, members in reversed(traces[-_RIVALS:]):
            if identity.same_trace(outline, part, part.trace_id, same_file=True):
                outline.ended = max(identity.end_of(outline) or 0, identity.end_of(part) or 0)
                outline.test_id = outline.test_id or part.test_id
                outline.trial = part.trial if outline.trial is None else outline.trial
                members.append(part)
                break
        else:
            traces.append((structs.replace(part), [part]))
    return [sorted(members, key=lambda part: part.part) for _, members in traces]


class Merger:
    """Compares the staged traces with those of one run, inside the ingest's transaction."""

    def __init__(self, db: Connection, run_id: int, first_source: int) -> None:
        """The staged tables number their files from 0, and the store from `first_source`."""
        self._db, self._run_id, self._first = db, run_id, first_source
        self._in_store = f"SELECT * REPLACE (source_id + {first_source} AS source_id)"
        db.execute(f"""
            CREATE TEMP VIEW all_traces AS
            {self._in_store} FROM new_traces UNION ALL BY NAME
            SELECT * REPLACE (
                coalesce(logged_id, trace_id) AS logged_id,
                CASE WHEN undated THEN NULL ELSE started END AS started
            ), -1 - rowid AS part, CASE WHEN undated THEN started END AS ingested
            FROM stored_traces WHERE run_id = {run_id}""")
        self._view_calls_of("stored_traces")

    def _view_calls_of(self, traces: str) -> None:
        """Let `all_calls` show the staged calls, and those of some stored traces."""
        self._db.execute(f"""
            CREATE OR REPLACE TEMP VIEW all_calls AS
            {self._in_store} FROM new_calls UNION ALL BY NAME
            SELECT c.*, -1 - t.rowid AS part
            FROM stored_calls c JOIN {traces} t USING (run_id, trace_id)
            WHERE run_id = {self._run_id}""")

    def name_the_unnamed(
        self, sources: Mapping[int, SourceFile], judged: Sequence[int]
    ) -> dict[tuple[int, str], str]:
        """Name each trace without an id after its time, or else its place.

        A result must find its trace, so the traces of the `judged` files are always named after
        their place. Their new names are returned, by source and stand-in id.

        A stand-in may end in `=` and a short id. That id comes before the place, unless the place
        is stored already, as it is in a log that format 1 read.
        """
        db = self._db
        if not count(db, f"new_traces WHERE starts_with(trace_id, '{UNNAMED}')"):
            return {}
        db.execute(f"""
            CREATE TEMP TABLE places AS
            SELECT part, source_id, trace_id AS stand_in,
                started NOT NULL
                    AND NOT list_contains({list(judged)}::INTEGER[], source_id) AS timed,
                row_number() OVER (PARTITION BY source_id, timed ORDER BY part) AS place,
                nullif(regexp_extract(trace_id, '=(.*)', 1), '') AS short,
                row_number() OVER (PARTITION BY source_id, short ORDER BY part) AS repeat
            FROM all_traces WHERE part > 0 AND starts_with(trace_id, '{UNNAMED}');

            CREATE TEMP TABLE placed AS
            SELECT part, source_id AS log, place FROM places WHERE NOT timed UNION ALL
            SELECT part, split_part(logged_id, '-', 2)::BIGINT,
                split_part(logged_id, '-', 3)::BIGINT
            FROM all_traces
            WHERE part < 0 AND regexp_full_match(logged_id, '{PLACED}\\d{{1,9}}-\\d{{1,12}}');

            CREATE TEMP TABLE logs (source_id BIGINT, log BIGINT)""")
        insert(db, "logs", [{"source_id": s, "log": log} for s, log in self._logs(sources).items()])
        db.execute(f"""
            CREATE TEMP TABLE names AS SELECT part, source_id, stand_in, timed, if(
                short NOT NULL AND NOT timed AND held IS NULL,
                short || if(repeat > 1, '-' || repeat, ''),
                '{PLACED}' || if(timed, source_id || '.', log || '-') || place
            ) AS id
            FROM places LEFT JOIN logs USING (source_id) LEFT JOIN (
                SELECT DISTINCT log, place, true AS held FROM placed WHERE part < 0
            ) USING (log, place);

            CREATE OR REPLACE TEMP TABLE new_traces AS SELECT t.* REPLACE (
                coalesce(id, trace_id) AS trace_id,
                CASE WHEN timed THEN '{TIMED}' || round(started * 1000)::BIGINT
                    ELSE coalesce(id, logged_id) END AS logged_id
            ) FROM new_traces t LEFT JOIN names USING (part)""")
        named = (
            "SELECT source_id, stand_in, id FROM names WHERE list_contains(?::INTEGER[], source_id)"
        )
        return {(s, old): new for s, old, new in db.execute(named, [list(judged)]).fetchall()}

    def _logs(self, sources: Mapping[int, SourceFile]) -> dict[int, int]:
        """Find the log of each staged file: an earlier one that begins as it does, or its own."""
        heads = """SELECT part, log AS bunch FROM placed WHERE part < 0
            QUALIFY place = min(place) OVER (PARTITION BY log)"""
        # Once the start of a log has been pruned, its first trace is not at the first place.
        db = self._db
        db.execute(f"CREATE TEMP TABLE heads AS FROM placed SEMI JOIN ({heads}) USING (part)")
        opening = """FROM heads UNION ALL FROM placed
            WHERE part > 0 AND (place = 1 OR place IN (SELECT place FROM heads))"""
        where = {part: (log, place) for part, log, place in db.execute(opening).fetchall()}
        traces = {
            where[part.part]: part
            for bunches in self._load(f"SELECT part, part AS bunch FROM ({opening})")
            for [part] in bunches
        }
        starts = {log: place for log, place in sorted(traces) if log < self._first}
        files: dict[int, list[int]] = defaultdict(list)  # the staged files of each log
        sizes = "SELECT log, count(*) FROM placed WHERE part > 0 GROUP BY log ORDER BY log"
        for file, size in db.execute(sizes).fetchall():
            new = sources[file]
            alike = (
                log
                for place, log in enumerate(reversed(starts))
                if (place < _RIVALS or new.name == sources[log].name)
                and not new.starts_afresh(sources[log])
                and (head := traces.get((file, starts[log])))
                and identity.begins_alike(traces[log, starts[log]], head)
                and (size == 1 or self._continues(file, [log, *files[log]]))
            )
            log = next(alike, file)
            place = starts[log] = starts.pop(log, 1)
            traces[log, place] = with_copy(traces[log, place], traces[file, place])
            files[log].append(file)
        return {file: log for log, members in files.items() for file in members}

    def _continues(self, file: int, earlier: list[int]) -> bool:
        """Tell whether a file agrees with some earlier ones at every place that both have."""
        for places in ("place <= 50", "place > 50"):  # most files differ early
            both = f"FROM placed WHERE log IN {(file, *earlier)} AND {places}"
            differing = f"""SELECT part, place AS bunch FROM ({self._signed(both)})
                WINDOW w AS (PARTITION BY place)
                QUALIFY min(content) OVER w <> max(content) OVER w"""
            for bunches in self._load(differing):
                for bunch in bunches:
                    new = [part for part in bunch if part.source_id == file]
                    if not all(identity.begins_alike(old, n) for old in bunch for n in new):
                        return False
        return True

    def merge(self, apart: Callable[[Part, Part], bool] | None, other_days: list[int]) -> bool:
        """Merge each staged trace with the one that it repeats, and say whether any gained.

        `apart` tells whether two traces belong to different executions of a suite. The stored
        files of `other_days` may have used the same short ids for other undated traces.
        """
        db = self._db
        pause = f"if(strlen(logged_id) < {RANDOM_DIGITS}, {LONGEST_PAUSE}, {LONGEST_RANDOM_PAUSE})"
        db.execute(f"""
            CREATE TEMP TABLE rivals AS
            WITH staged AS (
                SELECT hash(logged_id) AS bunch, min(source_id) <> max(source_id) AS several,
                    min(coalesce(started, '-inf')) AS first,
                    max(coalesce(ended, started, 'inf')) AS last
                FROM new_traces GROUP BY ALL
            ), near AS (
                SELECT part, bunch, several, CASE WHEN part > 0 THEN source_id ELSE 0 END AS side
                FROM all_traces JOIN staged ON bunch = hash(logged_id) WHERE if(
                    started IS NULL,
                    strlen(logged_id) >= {RANDOM_DIGITS} OR starts_with(logged_id, '{PLACED}')
                        OR source_id NOT IN (SELECT unnest({other_days}::INTEGER[])),
                    started <= last + {pause} AND coalesce(ended, started) >= first - {pause}
                )
            )
            SELECT part, bunch, side FROM near
            WHERE several OR bunch IN (SELECT bunch FROM near WHERE side = 0)""")
        if not count(db, "rivals"):
            return False
        db.execute("""CREATE TEMP TABLE stored_rivals AS SELECT rowid AS rowid, run_id, trace_id
            FROM stored_traces WHERE -1 - rowid IN (SELECT part FROM rivals)""")
        self._view_calls_of("stored_rivals")
        if apart is None:
            db.execute(f"""
                CREATE TEMP TABLE unchanged AS SELECT part FROM rivals SEMI JOIN (
                    SELECT bunch, side FROM ({self._signed("FROM rivals")}) GROUP BY bunch, side
                    QUALIFY side > min(side) OVER (PARTITION BY bunch, sum(content))
                ) USING (bunch, side);
                DELETE FROM rivals WHERE part IN (FROM unchanged);
                DELETE FROM new_traces WHERE part IN (FROM unchanged)""")
        gained = False
        self._settle_long_sessions()
        chosen = "FROM rivals QUALIFY count(*) OVER (PARTITION BY bunch) > 1"
        unsettled = "(FROM all_calls ANTI JOIN settled USING (source_id, position))"
        for bunches in _load(db, chosen, "all_traces", unsettled):
            before = {part.part: part for bunch in bunches for part in bunch}
            after = {part.part: part for bunch in bunches for part in _distinct(bunch, apart)}
            changed = [part for key, part in after.items() if part != before[key]]
            _delete(db, "new_traces", "part", list(before.keys() - after.keys()))
            self._rewrite(changed)
            gained |= bool(changed)
        return gained

    def _settle_long_sessions(self) -> None:
        """List as `settled` the calls with which a long session and its grown copy both begin.

        They stay where they are, so that only the end of the session is held in memory.
        """
        self._db.execute(f"""
            CREATE TEMP TABLE numbered AS
            WITH pairs AS (
                FROM rivals WINDOW w AS (PARTITION BY bunch)
                QUALIFY count(*) OVER w = 2 AND min(part) OVER w < 0
            ), long AS (
                SELECT bunch FROM all_calls JOIN pairs USING (part)
                GROUP BY bunch HAVING count(*) > {_LONG_SESSION}
            )
            SELECT bunch, source_id, position, hash({_CALL_FIELDS}) AS content,
                row_number() OVER (PARTITION BY part ORDER BY source_id, position) AS nth
            FROM all_calls JOIN pairs USING (part) SEMI JOIN long USING (bunch);

            CREATE TEMP TABLE settled AS SELECT source_id, position FROM numbered JOIN (
                SELECT bunch, min(nth) AS first_change FROM (
                    SELECT bunch, nth FROM numbered GROUP BY bunch, nth, content HAVING count(*) = 1
                    UNION ALL SELECT bunch, max(nth) FROM numbered GROUP BY bunch
                ) GROUP BY bunch
            ) USING (bunch) WHERE nth < first_change - 1;
            DROP TABLE numbered""")

    def store(self, fallback_time: float | None) -> int:
        """Store the traces that are still staged, each under an id of its own, and count them."""
        taken = f"SELECT trace_id FROM stored_traces WHERE run_id = {self._run_id}"
        fallback = "NULL" if fallback_time is None else f"'{fallback_time!r}'::DOUBLE"
        source = f"source_id + {self._first}"
        self._db.execute(f"""
            CREATE TEMP TABLE renames AS
            SELECT part, trace_id || '~' || ({source}) || coalesce('.' || nullif(
                row_number() OVER (PARTITION BY trace_id, source_id ORDER BY part), 1
            ), '') AS id FROM new_traces WHERE trace_id IN ({taken})
                OR part NOT IN (SELECT min(part) FROM new_traces GROUP BY trace_id);

            CREATE TEMP VIEW landing AS SELECT * EXCLUDE (id) REPLACE (
                coalesce(id, trace_id) AS trace_id,
                nullif(logged_id, coalesce(id, trace_id)) AS logged_id,
                coalesce(started, {fallback}) AS started,
                {source} AS source_id
            ), started IS NULL AS undated FROM new_traces LEFT JOIN renames USING (part);

            INSERT INTO stored_traces BY NAME
            SELECT * EXCLUDE (part), {self._run_id} AS run_id FROM landing ORDER BY part""")
        [(last,)] = self._db.execute("SELECT coalesce(max(part), 0) FROM new_traces").fetchall()
        for first in range(0, last + 1, _TRACES_AT_ONCE):
            self._db.execute(f"""
                INSERT INTO stored_calls BY NAME
                SELECT c.* EXCLUDE (part) REPLACE (c.{source} AS source_id),
                    trace_id, {self._run_id} AS run_id
                FROM new_calls c JOIN landing USING (part)
                WHERE part BETWEEN {first} AND {first + _TRACES_AT_ONCE - 1}""")
        return count(self._db, "new_traces")

    def _rewrite(self, traces: list[Part]) -> None:
        """Put merged traces back where they came from: in the staged tables, or in the store."""
        db, run = self._db, {"run_id": self._run_id}
        staged, stored = [t for t in traces if t.part > 0], [t for t in traces if t.part < 0]
        for table in ("new_traces", "new_calls"):
            _delete(db, table, "part", [trace.part for trace in staged])
        ids, ours = [trace.trace_id for trace in stored], f"run_id = {self._run_id}"
        settled = "FROM settled s WHERE s.source_id = t.source_id AND s.position = t.position"
        _delete(db, "stored_traces", "trace_id", ids, ours)
        _delete(db, "stored_calls t", "trace_id", ids, f"{ours} AND NOT EXISTS ({settled})")
        trace_rows = [trace.row() for trace in staged]
        call_rows = [structs.asdict(c) | {"part": t.part} for t in staged for c in t.calls]
        for row in (*trace_rows, *call_rows):
            row["source_id"] -= self._first
        insert(db, "new_traces", trace_rows)
        insert(db, "new_calls", call_rows)
        trace_rows = [
            t.row() | run | {"started": t.started or t.ingested, "undated": t.started is None}
            for t in stored
        ]
        insert(db, "stored_traces", trace_rows)
        call_rows = [
            structs.asdict(c) | run | {"trace_id": t.trace_id} for t in stored for c in t.calls
        ]
        insert(db, "stored_calls", call_rows)

    def _load(self, chosen: str) -> Iterator[list[list[Part]]]:
        return _load(self._db, chosen, "all_traces", "all_calls")

    def _signed(self, chosen: str) -> str:
        """Add to the rows of a query a hash of all that their traces say, as `content`."""
        return f"""WITH chosen AS ({chosen})
            SELECT chosen.*, hash({_TRACE_FIELDS}) + coalesce(calls, 0) AS content
            FROM chosen JOIN all_traces USING (part) LEFT JOIN (
                SELECT part, sum(hash({_CALL_FIELDS})::HUGEINT) AS calls
                FROM all_calls SEMI JOIN chosen USING (part) GROUP BY part
            ) USING (part)"""


def _distinct(parts: list[Part], apart: Callable[[Part, Part], bool] | None) -> list[Part]:
    """Merge each staged trace of one name into the stored or earlier one that it belongs to."""
    traces = [part for part in parts if part.part < 0]
    by_file = defaultdict(list)
    for part in parts[len(traces) :]:
        by_file[part.source_id].append(part)
    timed = parts[0].logged_id.startswith(TIMED)
    for offered in by_file.values():
        # Many traces may share a time, in the same order in each export. An id names the latest.
        free = list(range(len(traces)))[:: 1 if timed else -1]
        for part in offered:
            for place in free[:_RIVALS]:
                held = traces[place]
                if timed:
                    same = identity.begins_alike(held, part)
                else:
                    same = identity.same_trace(held, part, part.logged_id)
                if same and not (apart and apart(held, part)):
                    traces[place] = with_copy(held, part)
                    free.remove(place)
                    break
            else:
                traces.append(part)
    return traces


def _load(db: Connection, chosen: str, traces: str, calls: str) -> Iterator[list[list[Part]]]:
    """Load the parts that a query names, in batches. The parts of a `bunch` come as one list."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE chosen_parts AS SELECT part, bunch FROM ({chosen})")
    if not count(db, "chosen_parts"):
        return
    # A merge patch leaves out the NULLs, so that the records' defaults apply.
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE loaded AS
        SELECT bunch, true AS is_trace, json_merge_patch('{{}}', to_json(t)) AS fields
        FROM (SELECT *, {TURNS} FROM {traces}) t JOIN chosen_parts USING (part)
        UNION ALL SELECT bunch, false, json_merge_patch('{{}}', to_json(c))
        FROM {calls} c JOIN chosen_parts USING (part)""")
    [(size,)] = db.execute("SELECT sum(strlen(fields)) FROM loaded").fetchall()
    batches = size // _BYTES_AT_ONCE + 1
    for batch in range(batches):
        bunches: dict[int, list[Part]] = defaultdict(list)
        steps: dict[int, list[PlacedCall]] = defaultdict(list)
        db.execute(f"FROM loaded WHERE hash(bunch) % {batches} = {batch}")
        while rows := db.fetchmany(5_000):
            for bunch, is_trace, fields in rows:
                if is_trace:
                    bunches[bunch].append(_decode_part(fields))
                else:
                    call = _decode_call(fields)
                    steps[call.part].append(call)
        for parts in bunches.values():
            parts.sort(key=lambda part: (part.part > 0, part.source_id, abs(part.part)))
            for part in parts:
                part.calls += sorted(steps[part.part], key=lambda c: (c.source_id, c.position))
        yield list(bunches.values())


def _delete(
    db: Connection, table: str, key: str, values: Sequence[object], only: str = "true"
) -> None:
    if values:
        kind = "VARCHAR" if isinstance(values[0], str) else "BIGINT"
        listed = f"SELECT unnest(from_json(?, '[\"{kind}\"]'))"
        text = msgspec.json.encode(values).decode()
        db.execute(f"DELETE FROM {table} WHERE {only} AND {key} IN ({listed})", [text])
