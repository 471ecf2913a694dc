insert into {{ table }} by name
select {{ reason | literal }} as dropped{{ ", 1 as source_rows" if has_count }} from range({{ rows }})
