{# The sides whose trails all come from one user. #}
select {{ side }} from {{ trails }} group by all having min(user_id) = max(user_id)
