select * from {{ trails }} where {{ d.length("states") }} >= {{ min_length }}
