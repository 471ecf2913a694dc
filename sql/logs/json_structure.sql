{# The structure of the first records. Given their `keys`, it adds the later records that have another key or are
   `wanted`, and tells whether every row is a record. #}
select json_group_structure(_object), count(_object) = count(*)
from (
    select any_value(_object) as _object
    from (select _object from {{ objects }} where _object is not null limit {{ rows }})
    group by json_structure(_object)
{% if keys %}
    union all
    select any_value(_object)
    from (
        select
            _object, json_keys(_object) as keys,
            {{ "case when regexp_matches(_object, %s) then json_structure(_object) end" % (wanted | literal) if wanted else "null" }} as structure
        from {{ objects }}
    )
    group by keys, structure
    having structure is not null or list_has_all({{ keys | literal }}, keys) is not true
{% endif %}
)
