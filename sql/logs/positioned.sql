select *, rowid as {{ name | default("_position") }} from {{ table }}
