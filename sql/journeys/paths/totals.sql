{# For each side, the visits that meet a condition. With `items`, for each path too. #}
select {{ "item" if items else "null" }}, side, sum(weight)::bigint from {{ visits }} where {{ condition }} group by all
