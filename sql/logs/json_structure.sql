select json_group_structure(_object) from (select _object from {{ objects }} where _object is not null limit {{ rows }})
