{# How many users have each number of events. Unless their trails must be `summed`, each copy of a trail is a user. #}
{% if summed %}
select events::bigint as events, count(*) as users from (select sum(len(states)) as events from {{ trails }} group by user_id)
{% else %}
select len(states) as events, sum(weight)::bigint as users from {{ trails }}
{% endif %}
group by 1
order by 1
