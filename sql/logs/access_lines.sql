{% import "logs/macros.sql" as m %}
select line, file_index::integer as _file{{ m.of_file({"filename": filenames}) }} from {{ m.lines(scan) }}
