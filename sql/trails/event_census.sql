select dropped, case when dropped is null then state end as label, count(*) as source_rows, min(event_time) as first_time
from {{ events }}
group by all
