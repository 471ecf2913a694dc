select state, sum(weight) from {{ trails }} lateral view explode(states) visits as state group by state
