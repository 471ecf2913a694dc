select file_name, num_rows from parquet_file_metadata({{ files | literal }})
