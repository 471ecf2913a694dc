select unnest(states)::integer as state from {{ outcomes }}
