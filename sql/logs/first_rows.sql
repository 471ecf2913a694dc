select {% for name in names %}left({{ name | identifier }}::varchar, 40), {% endfor %}from (select * from {{ table }} limit 100)
