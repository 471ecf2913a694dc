select list(distinct label order by label)
from (select unnest([{% for name in columns %}nullif({{ name }}::varchar, ''){{ ", " if not loop.last }}{% endfor %}]) as label from {{ counts }})
where label is not null
