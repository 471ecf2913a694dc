{# Each trail up to its first goal. #}
select
    user_id, session_id, part, weight,
    states[:least({% for goal in goals %}list_position(states, {{ goal }}), {% endfor %}len(states))] as states
from {{ trails }}
