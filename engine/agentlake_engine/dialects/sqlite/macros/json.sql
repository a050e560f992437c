-- A fragment is the JSON text of one value. DuckDB respells numbers and escapes in the fragments that it gives, and
-- SQLite keeps them as they were written. So where a fragment is shown, they are first hidden inside strings.

CREATE MACRO sqlite_json_hide(doc) AS replace(
  regexp_replace(
    regexp_replace(doc, '\\(?:(\\)|([u/]))', '\\u0001\1\1\2', 'g'),
    '("(?:[^"\\]|\\.)*")|(-?\d[-+.\deE]*)', '\1"\\u0002\2"', 'g'
  ),
  '"\u0002"', ''
);

CREATE MACRO sqlite_json_reveal(fragment) AS regexp_replace(
  regexp_replace(fragment::VARCHAR, '"\\u0002([-+.\deE]+)"', '\1', 'g'), '\\u0001(?:\\(\\))?', '\\\1', 'g'
);

CREATE MACRO sqlite_json_respelled(doc) AS regexp_matches(doc, '\\[u/]|(?:\d[.eE][-+\deE]+|-0)\s*(?:[,\]}]|$)');

CREATE MACRO sqlite_json_guarded(doc) AS CASE WHEN sqlite_json_respelled(doc) THEN sqlite_json_hide(doc) ELSE doc END;

-- DuckDB rejects half of a surrogate pair, which a harness writes when it cuts a string short.
CREATE MACRO sqlite_json_mended(doc) AS CASE WHEN regexp_matches(doc, '\\u[dD][89a-fA-F]') THEN replace(
  regexp_replace(
    doc, '(\\\\|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w)|\\(u)[dD][89a-fA-F]\w\w', '\1' || chr(1) || '\2' || chr(1), 'g'
  ).replace(chr(1) || 'u' || chr(1), '\ufffd'), chr(1), ''
) ELSE doc END;

CREATE MACRO sqlite_json_at(doc, path) AS json_extract(sqlite_json_mended(doc), path)::VARCHAR;

CREATE MACRO sqlite_json_written(doc, path, fragment) AS CASE WHEN sqlite_json_respelled(doc)
  THEN coalesce(sqlite_json_reveal(json_extract(sqlite_json_hide(doc), path)), fragment) ELSE fragment END;

CREATE MACRO sqlite_json_is_container(fragment) AS ascii(fragment) IN (91, 123);

CREATE MACRO sqlite_json_integer(fragment) AS CASE
  WHEN ascii(fragment) BETWEEN 45 AND 57 THEN sqlite_digits_integer(fragment)
  WHEN fragment = 'true' THEN 1
  WHEN fragment = 'false' THEN 0
END;

CREATE MACRO sqlite_json_real(fragment) AS
  CASE WHEN ascii(fragment) BETWEEN 45 AND 57 AND sqlite_digits_integer(fragment) IS NULL THEN fragment::DOUBLE END;

CREATE MACRO sqlite_json_string(fragment) AS CASE WHEN contains(fragment, '\')
  THEN json_extract_string(sqlite_json_mended(fragment), '$') ELSE fragment[2:-2] END;

-- The SQL value of a fragment. An array or object is the text ``container``.
CREATE MACRO sqlite_json_value(fragment, container) AS sqlite_dynamic(
  sqlite_json_integer(fragment),
  sqlite_json_real(fragment),
  CASE WHEN ascii(fragment) = 34 THEN sqlite_json_string(fragment)
    WHEN sqlite_json_is_container(fragment) THEN container END
);

CREATE MACRO sqlite_json_value_text(fragment, container) AS CASE
  WHEN ascii(fragment) = 34 THEN sqlite_json_string(fragment)
  WHEN sqlite_json_is_container(fragment) THEN container
  ELSE coalesce(sqlite_json_integer(fragment)::VARCHAR, sqlite_real_text(sqlite_json_real(fragment)))
END;

CREATE MACRO sqlite_json_embedded(fragment) AS CASE
  WHEN ascii(fragment) = 34 THEN sqlite_json_quote(sqlite_json_string(fragment))
  ELSE sqlite_json_value_text(fragment, fragment)
END;

CREATE MACRO sqlite_json_type(fragment) AS CASE ascii(fragment)
  WHEN 34 THEN 'text' WHEN 91 THEN 'array' WHEN 123 THEN 'object'
  WHEN 102 THEN 'false' WHEN 110 THEN 'null' WHEN 116 THEN 'true'
  ELSE CASE WHEN regexp_matches(fragment, '[.eE]') THEN 'real' WHEN fragment IS NOT NULL THEN 'integer' END
END;

-- The next four are what the planner knows as path functions, so each names its document once.
CREATE MACRO sqlite_json_fragment(doc, path) AS invoke(lambda whole: sqlite_json_at(whole, path), doc::VARCHAR);

CREATE MACRO sqlite_json_source(doc, path) AS
  invoke(lambda whole: sqlite_json_written(whole, path, sqlite_json_at(whole, path)), doc::VARCHAR);

CREATE MACRO sqlite_json_extract(doc, path) AS invoke(
  lambda whole: invoke(
    lambda found: sqlite_json_value(found, sqlite_json_written(whole, path, found)), sqlite_json_at(whole, path)
  ),
  doc::VARCHAR
);

CREATE MACRO sqlite_json_text(doc, path) AS invoke(
  lambda whole: invoke(
    lambda found: sqlite_json_value_text(found, sqlite_json_written(whole, path, found)), sqlite_json_at(whole, path)
  ),
  doc::VARCHAR
);

-- DuckDB also accepts a trailing comma, NaN and Infinity.
CREATE MACRO sqlite_json_valid(doc) AS CASE
  WHEN NOT json_valid(sqlite_json_mended(doc)) THEN false
  WHEN regexp_matches(doc, ',\s*[\]}]') OR CASE
    WHEN contains(doc, 'NaN') OR contains(doc, 'Inf') OR contains(doc, 'nan') OR contains(doc, 'inf')
      THEN regexp_matches(doc, '(?i)(?:^|[\[,:])\s*-?(?:nan|inf)')
  END
    THEN NOT regexp_matches(regexp_replace(doc, '"(?:[^"\\]|\\.)*"', '0', 'g'), '(?i),\s*[\]}]|nan|inf')
  WHEN doc IS NOT NULL THEN true
END;

CREATE MACRO sqlite_json_path(path) AS CASE WHEN starts_with(path, '$') OR path IS NULL THEN path
  ELSE error('JSON path error near ''' || path || '''') END;

-- DuckDB writes the escapes of control characters in capitals.
CREATE MACRO sqlite_json_quote(s) AS invoke(
  lambda quoted: CASE WHEN contains(quoted, '\u00') THEN array_to_string(list_transform(
    regexp_extract_all(quoted, '\\u....|\\.|[^\\]+'), lambda piece: if(starts_with(piece, '\u'), lower(piece), piece)
  ), '') ELSE quoted END,
  to_json(s)::VARCHAR
);

-- The rows of json_each, for a fragment that came from sqlite_json_guarded.
CREATE MACRO sqlite_json_members(found) AS CASE ascii(found)
  WHEN 91 THEN list_transform(
    json_extract(found, '$[*]'), lambda member, place: {place: place, index: place - 1, name: NULL::VARCHAR, member: member::VARCHAR}
  )
  WHEN 123 THEN list_transform(
    list_zip(json_keys(found), json_extract(found, '$.*')),
    lambda pair, place: {place: place, index: NULL::BIGINT, name: pair[1], member: pair[2]::VARCHAR}
  )
  ELSE CASE WHEN found IS NOT NULL THEN [{place: 0, index: NULL, name: NULL, member: found}] END
END;

CREATE MACRO sqlite_json_revealed(fragment) AS
  CASE WHEN contains(fragment, '\u000') THEN sqlite_json_reveal(fragment) ELSE fragment END;

CREATE MACRO sqlite_json_key(name) AS CASE WHEN contains(name, chr(1))
  THEN sqlite_json_string(sqlite_json_reveal(to_json(name))) ELSE name END;

CREATE MACRO sqlite_json_step(index, name) AS coalesce(
  '[' || index || ']',
  '.' || CASE WHEN regexp_full_match(name, '[A-Za-z][A-Za-z0-9]*') THEN name ELSE sqlite_json_reveal(to_json(name)) END,
  ''
);

-- A path that DuckDB wrote, with the quotes that SQLite puts around a name with an underscore.
CREATE MACRO sqlite_json_quoted_path(path) AS replace(replace(
  regexp_replace(path, '(\."(?:[^"\\]|\\.)*")|\.([A-Za-z0-9]*_\w*)', '\1' || chr(2) || '\2' || chr(3), 'g')
    .replace(chr(2) || chr(3), ''),
  chr(2), '."'), chr(3), '"');

CREATE MACRO sqlite_json_full_path(path) AS CASE
  WHEN starts_with(path, '$') THEN path
  WHEN regexp_matches(path, '^\d') THEN '$[' || path || ']'
  WHEN starts_with(path, '[') THEN '$' || path
  ELSE '$.' || path
END;

-- DuckDB moves the keys that a patch names to the end, and SQLite leaves them in their place.
CREATE MACRO sqlite_json_patch(doc, patch) AS invoke(
  lambda old, new: CASE
    WHEN json_type(old) = 'OBJECT' AND json_type(new) = 'OBJECT' AND list_has_any(json_keys(old), json_keys(new))
      THEN error('unsupported: json_patch() cannot change a key that exists; use json_set() or json_remove()')
    WHEN old IS NOT NULL THEN json_merge_patch(old, new)
  END,
  doc, patch
);
