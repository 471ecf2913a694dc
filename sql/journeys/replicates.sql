{# Deals members round the replicates, each with a fixed random sign and the root of its number of copies. #}
select
    * exclude (weight),
    weight as copies,
    member % {{ replicates }} as fold,
    round(sqrt(weight) * {{ scale }})::bigint * if(hash(member) >> 63 = 0, 1, -1) as weight
from {{ members }}
