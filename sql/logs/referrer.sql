{# A referring URL, spelt as the states are. It is null when it lies on another site. #}
{% import "logs/macros.sql" as m %}
{% set origin = "'^[a-zA-Z][a-zA-Z0-9+.-]*://([^/?#]*)'" %}
{% set url = referrer if keeps_query else m.without_query(referrer) %}
case
    when not regexp_matches({{ referrer }}, {{ origin }}) then {{ referrer }}
    when list_contains({{ hosts | literal }}::varchar[], regexp_replace(lower(regexp_extract({{ referrer }}, {{ origin }}, 1)), '^www\.', ''))
        then {{ "coalesce(nullif(regexp_replace(%s, %s, ''), ''), '/')" % (url, origin) if paths else url }}
end
