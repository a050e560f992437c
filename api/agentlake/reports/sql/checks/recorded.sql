SELECT * FROM (VALUES
    {rows}
)
