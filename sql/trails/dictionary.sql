{# States are numbered from 1 in order of label. #}
select label, row_number() over (order by label)::integer as id
from (select distinct {{ "unnest(states)" if lists else "state" }} as label from {{ relation }} where dropped is null)
