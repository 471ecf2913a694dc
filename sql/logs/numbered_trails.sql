select *, rowid as part from {{ table }}
