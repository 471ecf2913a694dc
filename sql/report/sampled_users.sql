{# The rows of about `share` of the users. #}
select * from {{ relation }} where hash(user_id) < {{ (share * 2 ** 64) | int }}
