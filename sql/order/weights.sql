select weight::bigint as weight, count(*) as rows from {{ trails }} group by 1 order by 1
