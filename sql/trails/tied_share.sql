select sum(ties) / sum(source_rows) from {{ trails }} where ties is not null
