select 1 from {{ events }} where (user_id is null{{ " or user_id = ''" if types.user_id == "VARCHAR" }}) and {{ link }} is not null limit 1
