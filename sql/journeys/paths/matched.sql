{# The rows of `visits` that took one of the `commonest` paths, with its number. #}
select item, visits.* from {{ visits }} as visits join {{ commonest }} using ({{ columns | join(", ") }})
