{# Who took each trail, so that a path of one user can be told from a shared one. `first_walker` and `last_walker` differ
   where a row stands for several trails of no known user. Equal hashes can only hide a path, never show one. #}
select
    states, weight,
{% if timed %}
    each_event_time as times,
{% endif %}
{% if has_users %}
    hash(user_id) as first_walker, first_walker as last_walker,
{% else %}
    hash(session_id, part) >> 1 as first_walker, first_walker + (weight > 1)::ubigint as last_walker,
{% endif %}
{% if goals %}
    coalesce(list_filter(range(1, len(states) + 1), lambda i: states[i] in ({{ goals | join(", ") }}))[-1], 0) as last_goal
{% endif %}
from {{ trails }}
