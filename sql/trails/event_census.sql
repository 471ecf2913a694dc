select dropped, case when dropped is null then state end as label, count(*) as source_rows
from {{ events }}
group by all
