select h1, count(*) as size from {{ counts }} group by h1 order by h1
