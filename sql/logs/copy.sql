select * from {{ relation }}
