{# The unreadable lines, whether each kind of forwarded address is the client's, an agent of each program, and the hosts.
   An address that hardly varies is a server's own. #}
{% import "logs/access_macros.sql" as a %}
select
    count(*) filter (_is_row),
    count(_unreadable),
    min(rowid) filter (_unreadable is not null),
    count(distinct _ahead) >= count(distinct address) filter (_ahead is not null),
    10 * count(distinct _behind) >= count(distinct address) filter (_behind is not null),
    (select list(agent) from (select min(agent) as agent from (select distinct agent from {{ requests }}) group by {{ a.program("agent") }})),
    list(distinct host) filter (host is not null)
from {{ requests }}
