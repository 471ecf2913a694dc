select
    * exclude (dropped)
    replace (list_transform(states::{{ enum }}[], lambda state: (enum_code(state)::integer + 1)::{{ state_type }}) as states)
{% if not has_ties %}
    , null::bigint as ties
{% endif %}
from {{ paths }}
where dropped is null
