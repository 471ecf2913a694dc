{# Whether more than one user reached a goal. #}
select min(first_walker) < max(last_walker) from {{ walkers }} where last_goal > 0
