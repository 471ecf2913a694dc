{% set history %}h0{% for back in range(1, order + 1) %}, h{{ back }}{% endfor %}{% endset %}
select user_id, session_id, part, choice, label as state, probability
from {{ endings }} as endings
join (
    select *, row_number() over (partition by {{ history }} order by probability desc, next) as choice
    from {{ probabilities }}
    where probability > 0
) as ranked on choice <= {{ top }}{% for back in range(1, order + 1) %} and ranked.h{{ back }} = endings.h{{ back }}{% endfor %}
