{# The steps of all folds together. `columns` are h1 … hK and next. #}
select *, n / sum(n) over ({{ "partition by " ~ columns[:-1] | join(", ") if columns[1:] }}) as probability
from (select {{ columns | join(", ") }}, sum(n)::bigint as n from {{ counts }} group by all)
order by {{ (columns[-2::-1] + ["next"]) | join(", ") }}
