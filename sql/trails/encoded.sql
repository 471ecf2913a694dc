select
    * exclude (dropped)
    replace (list_transform(states::{{ enum }}[], lambda state: (enum_code(state)::integer + 1)::{{ state_type }}) as states)
{% if not was_cut %}
    , null::bigint as ties
{% if times %}
    {# A row gives only the time at which its trail starts. #}
    , list_resize([start_time], len(states)) as each_event_time
{% endif %}
{% endif %}
from {{ paths }}
where dropped is null
