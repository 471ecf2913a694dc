select *
from {{ trails }}
where {{ "true" if since is none else "start_time >= %d" % since }}{{ " and start_time < %d" % until if until is not none }}
