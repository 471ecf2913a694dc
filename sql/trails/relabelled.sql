select trails.* replace (list_select(new_ids, states) as states)
from {{ trails }} as trails, (select list(value order by id) as new_ids from {{ mapping }} where id > 0)
