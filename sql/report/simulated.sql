select null::varchar as user_id, null::varchar as session_id, id as part, value as states, 1::bigint as weight from {{ lists }}
