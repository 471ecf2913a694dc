select count(distinct {{ d.stable_hash(d.text("user_id")) }} % {{ folds }})
from (select user_id from {{ trails }}{{ " limit %d" % limit if limit }})
