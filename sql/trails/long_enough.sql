{# Were the `added` state of an attribution table counted, converting trails would pass more easily than the rest. #}
select * from {{ trails }} where {{ d.length("states") }}{{ " - cast(states[-1] = %d as integer)" % added if added }} >= {{ min_length }}
