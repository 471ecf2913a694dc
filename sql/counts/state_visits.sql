select next, sum(n)::bigint from {{ counts }} where next > 0 group by next
