select
    user_id, session_id, part, start_time, end_time,
    list_transform(states::{{ enum }}[], lambda state: (enum_code(state)::integer + 1)::{{ state_type }}) as states,
    weight, source_rows, {{ "ties" if has_ties else "null::bigint as ties" }}
from {{ paths }}
where dropped is null
