{# Which of these states occur in the first `limit` rows, or in any. #}
select distinct state
from (select state, dropped from {{ events }}{{ " limit %d" % limit if limit }})
where dropped is null and state in ({{ names | map("literal") | join(", ") }})
