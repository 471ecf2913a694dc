"""The count table: making it, rolling it up, saving it and adding tables up."""
