{# A trail's tag is that of its first event. A state that a referrer put before that has none. #}
select * exclude (each_tag), each_tag[-source_rows] as tag from {{ trails }}
