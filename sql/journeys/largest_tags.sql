{# The tags with the most trails, each beside the number of all tags. #}
select tag, count(*) over () from {{ trails }} group by tag order by sum(weight) desc, tag nulls last limit {{ limit }}
