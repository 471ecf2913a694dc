{# The same for the same trails, whatever the top order and however the states are numbered. #}
select sum(n * {{ d.stable_hash("json_array(current.value, following.value, fold)") }}::hugeint)
from (select {{ "h1" if order else "0 as h1" }}, next, fold, sum(n) as n from {{ counts }} group by all)
join {{ labels }} as current on current.id = h1
join {{ labels }} as following on following.id = next
