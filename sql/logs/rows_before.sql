select min(place) - 1 from (select row_number() over () as place, {{ column }} as value from {{ table }}) where value = {{ text | literal }}
