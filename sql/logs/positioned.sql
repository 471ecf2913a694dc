select *, rowid as _position from {{ table }}
