select side, {{ columns | join(", ") }}, sum(weight)::bigint as weight from {{ visits }} group by all
