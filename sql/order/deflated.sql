{# Weights in units of `factor`. Those up to `single` stand for one trail. #}
select * replace (
    case when weight <= {{ single }} then 1 else greatest(round(weight / {{ factor }}::double), 1) end::bigint as weight
)
from {{ trails }}
