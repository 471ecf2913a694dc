select * from {{ trails }} where {{ d.length("states") }}{{ " - cast(states[-1] = %d as integer)" % added if added is defined and added }} >= {{ min_length }}
