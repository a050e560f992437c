"""Tells the kinds of all the values at a JSON path, so that a translation can give them one type."""

from agentlake_engine.plan.compilation import Setting
from agentlake_engine.plan.json_access import leading_keys
from agentlake_engine.plan.scans import Scan
from agentlake_engine.plan.sidecars import Extracts, serving
from agentlake_engine.schema import extracts
from agentlake_engine.schema.extracts import Extract, document_of, path_of
from agentlake_engine.sql.text import literal
from agentlake_engine.store.manifest import Table

#: The rows without extracts are read to learn their kinds, if their segments are at most this share of the table.
_MOST_READ = 1 / 3


def kinds_at(setting: Setting, table: Table, column: str, written: str) -> str | None:
    keys, complete = leading_keys(written, bare_key=False)
    stored = next(each for each in table.columns if each.name == column)
    # A column of mixed classes holds its numbers and blobs as text too.
    document = document_of(table, stored, keys) if len(stored.classes) < 2 else None
    if not (complete and document and (path := path_of(keys))):
        return None
    extract = Extract("value", document, path)
    wanted = Extracts("", {extract: extracts.ANY_KIND}, rests=[document])
    found = [(segment, serving(segment, (), wanted)) for segment in table.segments]
    lacking = sum(segment.text_bytes for segment, sidecar in found if not sidecar)
    if not found or lacking > _MOST_READ * sum(segment.text_bytes for segment in table.segments):
        return None
    kinds = {kind for _, sidecar in found if sidecar for kind in sidecar.extracts[extract.name]}
    if unknown := [segment for segment, sidecar in found if not sidecar or document in sidecar.rests]:
        scan = Scan(table, unknown, named=set(), extracts=wanted)
        scan.choose_sidecars(with_hidden=False)
        rest = wanted.name(Extract("rest", document).column)
        # SQLite reads a text with half of a surrogate pair, which DuckDB does not. Any other bad text has no value.
        kind = f"""CASE WHEN NOT json_valid({rest}) THEN if(contains(lower({rest}), '\\ud'), 'OBJECT', NULL)
            ELSE invoke(
                lambda type, text: if(type LIKE '%INT' AND strlen(text) > {extracts.MOST_DIGITS}, 'DOUBLE', type),
                json_type({rest}, {literal(path)}), json_extract_string({rest}, {literal(path)})) END"""
        query = f"SELECT DISTINCT {kind} FROM ({scan.sql(setting.store)}) WHERE {rest} IS NOT NULL"
        kinds.update(extracts.KIND_OF_TYPE[name] for (name,) in setting.cursor.execute(query).fetchall() if name)
    return "".join(sorted(kinds))
