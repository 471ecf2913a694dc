{# The conversions of the user that a conversion belongs to, on average. #}
select sum(n * n) / sum(n) from (select sum(weight) as n from {{ journeys }} where converts group by user_id)
