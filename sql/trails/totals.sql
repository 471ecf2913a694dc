select
    sum(source_rows),
    sum({{ d.length("states") }} * {{ d.huge("weight") }}),
    sum({{ d.huge("weight") }}),
    min(start_time),
    max(end_time),
    {{ d.largest(d.length("states"), 3) }},
    max(weight),
    {{ "sum(ties) / sum(case when ties is not null then source_rows end)" if has_ties else d.real("null") }}
from {{ trails }}
