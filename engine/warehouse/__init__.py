"""SQL that runs in a user's warehouse: the pipeline, its dbt project and exported models."""
