select dropped, count(*), min(event_time), max(event_time) from {{ events }} group by dropped order by dropped
