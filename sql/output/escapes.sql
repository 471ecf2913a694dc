{# How CSV keeps text from being run as a formula, or trimmed. Text that already looks escaped is escaped again. #}
{% set formula = "'*[=+\\-@\\t\\r].*" %}
{% set padded = "'* .*|.* '*" %}
{% set number = "[-+](\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?" %}

{% macro escaped(text) %}
case
        when regexp_full_match({{ text }}, {{ padded | literal }}, 's') then '''' || {{ text }} || ''''
        when regexp_full_match({{ text }}, {{ formula | literal }}, 's') and not regexp_full_match({{ text }}, {{ number | literal }}) then '''' || {{ text }}
        else {{ text }}
    end
{%- endmacro %}

{# `otherwise` is for text that starts with no apostrophe, which is nearly all. #}
{% macro unescaped(text, otherwise) %}
case when prefix({{ text }}, '''') then regexp_replace(rtrim({{ text }}, ' '), {{ ("^'(?:(%s)'|(%s))$" % (padded, formula)) | literal }}, '\1\2', 's') else {{ otherwise }} end
{%- endmacro %}
