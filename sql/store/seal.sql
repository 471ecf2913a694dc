{# A file's views and macros are its author's code. DuckDB never lets external access be switched back on. #}
set autoload_known_extensions = false;
set allowed_paths = {{ [path, path ~ ".wal", path ~ ".wal.checkpoint", path ~ ".wal.recovery"] | literal }};
set enable_external_access = false;
set lock_configuration = true
