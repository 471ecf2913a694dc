select * from {{ level }} order by item
