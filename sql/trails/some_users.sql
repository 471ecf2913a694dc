{# The rows of about `share` of the users, or of the trails if `key` is part. #}
select * from {{ relation }} where hash({{ key }}) < {{ (share * 2 ** 64) | int }}
