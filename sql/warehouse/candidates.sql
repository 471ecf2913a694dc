select histories.*, states.id as next, states.label
from (select distinct {% for back in range(1, order + 1) %}h{{ back }}, {% endfor %}0 as h0 from {{ endings }}) as histories
cross join {{ states }} as states
