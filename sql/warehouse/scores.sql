select
    user_id, session_id, part, weight,
    count(*) as steps,
    case when min(probability) > 0 then -sum(ln(nullif(probability, 0))) / ln({{ d.real(2) }}) end as bits
from {{ probabilities }}
group by user_id, session_id, part, weight
