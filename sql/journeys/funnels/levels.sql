select {{ side }}, level, sum(weight)::bigint from {{ progress }} group by all
