{# What a model file offers to a plain DuckDB shell, version 1.2 or later. #}
{% set contexts, distributions, transitions = "context_table", "distribution_table", "transition_table" %}
comment on table state_table is 'State numbers. 0 is the reset state, which ends a trail and precedes its start.';
comment on table link_table is 'First-order counts of the training log.';
comment on table context_table is 'A context is its parent, one step shorter, preceded by state. The longest one that ends a history serves it.';
comment on table distribution_table is 'A state that a distribution does not list has backoff times its probability under parent. Parent -1 is uniform.';
comment on table transition_table is 'The states that each distribution lists, with raw counts, probabilities and ranks from 0. shorter is the row of the same state in the parent distribution.';

create view states as
select
    state_table.label as state,
    sum(n)::bigint as visits,
    coalesce(sum(n) filter (where next = 0), 0) / sum(n) as exit_rate,
    any_value(held_out_gain) as memory_gain
from state_table join link_table on link_table.state = state_table.id
where state_table.id > 0
group by state_table.label;
comment on view states is 'Each state of the training log.';

create view contexts as
with recursive histories(id, history) as (
    select 0, []::varchar[]
    union all
    select context_table.id, list_prepend(label, history)
    from histories
    join context_table on context_table.parent = histories.id
    join state_table on state_table.id = context_table.state
)
select history, distribution, support, backoff
from histories
join context_table on context_table.id = histories.id
join distribution_table on distribution_table.id = distribution;
comment on view contexts is 'Histories are oldest first; NULL is the start of the trail. Pooled contexts share a distribution.';

create view transitions as
select history, label as next, n, probability{{ " as chain_probability" if adaptive }}
from contexts
join transition_table on transition_table.distribution = contexts.distribution
join state_table on state_table.id = transition_table.next;
comment on view transitions is 'What was seen after each context; NULL is the end of the trail. next_states(history) adds the rest.';

create macro next_states(history) as table
{% if adaptive %}
select error('This model is adaptive: its probabilities depend on the whole trail, so next_states cannot give them. Use predict.') as state;
{% else %}
with candidates as (
    select
{% for back in range(1, order + 1) %}
        (select id from state_table where label is not distinct from (history::varchar[])[-{{ back }}]) as h{{ back }},
{% endfor %}
        id as next,
        label
    from state_table
)
select label as state, probability
from (
{% set steps = "candidates" %}
{% include "models/probabilities.sql" %}

)
where probability > 0
order by probability desc, next;
{% endif %}
comment on macro table next_states is 'What follows a trail that began with this list of states.'
