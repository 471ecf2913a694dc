select *, row_number() over () - 1 as _position from {{ relation }}
