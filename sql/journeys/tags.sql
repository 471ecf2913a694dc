select distinct tag from {{ trails }} order by tag nulls last limit {{ limit }}
