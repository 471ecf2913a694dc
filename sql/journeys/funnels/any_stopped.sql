select 1 from {{ first_attempts }} where stopped limit 1
