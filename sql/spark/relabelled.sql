{# Spark splits the text once, when it plans the query. #}
select
    user_id, session_id, part, start_time, end_time,
    transform(states, state -> element_at(cast(split('{{ new_ids | join(",") }}', ',') as array<int>), state)) as states,
    weight, source_rows
from {{ trails }}
