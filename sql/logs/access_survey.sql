{# The unreadable lines, whether each kind of forwarded address is the client's, an agent of each program, and the hosts.
   Clients are public where servers are private, come from more networks, or are more. #}
{% import "logs/access_macros.sql" as a %}
{% macro spread(address, where) %}(
    select {
        public: coalesce(avg(({{ a.is_public("address") }})::integer) > 0.5, false),
        networks: count(distinct regexp_extract(address, '^\w*[.:]\w*')),
        addresses: count(*)
    }
    from (select distinct {{ address }} as address from {{ requests }} where {{ where }} is not null)
){% endmacro %}
with spreads as (
    select
        {{ spread("_ahead", "_ahead") }} as ahead, {{ spread("address", "_ahead") }} as after_it,
        {{ spread("_behind", "_behind") }} as behind, {{ spread("address", "_behind") }} as before_it
)

select
    count(*) filter (_is_row),
    count(_unreadable),
    min(rowid) filter (_unreadable is not null),
    (select ahead.addresses > 0 and ahead >= after_it from spreads),
    (
        select behind.addresses > 0 and case
            when before_it.public and not behind.public then behind.addresses > before_it.addresses
            {# Behind a CDN, the proxies may outnumber the clients. #}
            else 10 * behind.addresses >= before_it.addresses or (behind.addresses > 16 and behind.networks >= before_it.networks)
        end
        from spreads
    ),
    (select list(agent) from (select min(agent) as agent from (select distinct agent from {{ requests }}) group by {{ a.program("agent") }})),
    list(distinct host) filter (host is not null)
from {{ requests }}
