select * replace (null::varchar as dropped) from {{ events }}
