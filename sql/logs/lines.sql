{# Lines to trails. Identical lines are grouped before anything else is done with them.
   They are put in an order so that each run numbers the trails, and samples them, alike. #}
{% import "logs/macros.sql" as m %}
{% set steps = "regexp_replace(line, %s, '')" % (leading_id | literal) if leading_id else "line" %}
{% set steps = "regexp_replace(%s, %s, %s)" % (steps, count_apart | literal, ("\\1%s\\2" % separator) | literal) if count_apart else steps %}
select
    null::varchar as user_id,
    null::varchar as session_id,
    null::bigint as start_time,
    null::bigint as end_time,
{% if spmf %}
    list_filter(items, lambda item: item not in ('-1', '-2') and not starts_with(item, '<')) as states,
{% else %}
    items{{ "[:-2]" if counted }} as states,
{% endif %}
    copies{{ "::hugeint * " ~ m.whole("items[-1]") if counted }} as weight,
    copies as source_rows,
    case
        {# With no space after its mark, a comment may have been meant as a state, so it is counted. #}
        when is_comment then 'comment'
{% if headers %}
        when trim(line, e' \t') in {{ headers | literal }} then 'header'
{% endif %}
{% if spmf %}
        when regexp_full_match(array_to_string(items, ' ') || ' ', '((<[0-9]+> )?[0-9]+ -1 )*([0-9]+ )?(-2 )?')
            then case when len(states) = 0 then 'no state' end
        when regexp_matches(line, '(^|\s)[0-9]+\s+[0-9]')
            then {{ m.fault("item set", "line", "A set of several items has no order: put -1 after each item", skip) }}
        else {{ m.fault("SPMF line", "line", "Give whole numbers, with -1 after each and -2 at the end", skip) }}
{% else %}
{{ m.check_weight("items[-1]", skip) if counted }}
        when len(states) = 0 then 'no state'
        when weight = 0 then 'zero weight'
{% endif %}
    end as dropped
from (
    select line, copies, regexp_matches(line, {{ comment | literal }}) as is_comment, {{ m.split(steps, separator) }} as items
    from (
        select replace(line, chr(160), ' ') as line, count(*) as copies
        from {{ m.lines(scan) }} as file
        group by file.line
        order by hash(file.line)
    )
    where not regexp_matches(line, {{ ignored | literal }})
{% if legend %}
        and not case when contains(line, {{ legend | literal }}) then trim(line) = {{ legend | literal }} else false end
{% endif %}
)
