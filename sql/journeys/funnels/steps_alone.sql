{# Trails of only the events whose states are among `names`, numbered from 1. A tag is still that of the first of all. #}
{% set states = "(select unnest(%s) as label, unnest(range(1, %d)) as id)" % (names | literal, names | length + 1) %}
{% set carried, gap, tie_sampling = ["event_time"] if timed else [], none, 2 ** 31 %}
select trails.*{{ ", tag" if tagged }}
from ({% include "trails/cut_packed.sql" %}) as trails
{% if tagged %}
join (
    select user_id, session_id, arg_min_null(tag, coalesce(event_time, 0)::hugeint * {{ 2 ** 40 }} + position) as tag
    from {{ events }}
    where dropped is null{{ " and hash(user_id) %% %d = %d" % (shards, shard) if shards > 1 }}
    group by user_id, session_id
) as tags on trails.user_id = tags.user_id and trails.session_id is not distinct from tags.session_id
{% endif %}
