{# The earliest of the rows that share a key stays. Rows with no key are never duplicates. #}
select * exclude (event_key) replace (
    coalesce(dropped, case
        when event_key is not null
            and row_number() over (partition by event_key, dropped order by event_time, position) > 1 then 'duplicate'
    end) as dropped
)
from {{ events }}
