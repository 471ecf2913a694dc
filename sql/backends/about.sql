select {{ kind | literal }} as kind, {{ format }} as format, {{ metadata | literal }}::json as metadata
