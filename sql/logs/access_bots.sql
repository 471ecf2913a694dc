{# Marks the requests of the programs that these agents stand for. #}
{% import "logs/access_macros.sql" as a %}
update {{ requests }} set _failure = 'bot'
where _failure is null and agent in (
    select agent from (select distinct agent from {{ requests }})
    where {{ a.program("agent") }} in (select {{ a.program("value") }} from {{ bots }})
)
