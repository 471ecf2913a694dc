{# A file's views and macros are its author's code. DuckDB never lets external access be switched back on. #}
set autoload_known_extensions = false;
set enable_external_access = false;
use saved;
set lock_configuration = true
