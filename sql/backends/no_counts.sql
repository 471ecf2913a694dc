select {% for name in columns %}0::utinyint as {{ name }}, {% endfor %}0::utinyint as fold, 0::bigint as n
where false
