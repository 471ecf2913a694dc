select
    min(id) filter (not contains(id, 'E+')),
    min(id) filter (regexp_full_match(id, '[1-9][.,][0-9]+E\+[0-9]+'))
from (select user_id::varchar as id from {{ trails }} limit 500000)
where contains(id, 'E+') or id in ('NULL', 'null', '\N', 'NA', 'N/A', 'None', 'nan', 'NaN', 'undefined', '(not set)', '-')
