select sum(weight * list_has_any(states, {{ goals | list }})::integer) / sum(weight) from {{ trails }}
