select histories.*, states.id as next, states.label
from (select distinct {{ d.history(order) }}0 as h0 from {{ endings }}) as histories
cross join {{ states }} as states
