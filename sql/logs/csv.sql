select *
from read_csv({{ files | literal }}, all_varchar = true, header = true, delim = ',', quote = '"', escape = '"',
              skip = 0, comment = '', union_by_name = true, hive_partitioning = false)
