{# The file, the line number and the text of an unreadable line. #}
select _file, {{ first }} + 1 - (select min(rowid) from {{ requests }} where _file = bad._file), _unreadable
from {{ requests }} as bad
where rowid = {{ first }}
