select true from {{ trails }} where session_id is not null limit 1
