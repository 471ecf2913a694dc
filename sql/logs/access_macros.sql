{# The host of a URL, or of a bare name, without its port or www. #}
{% macro site(url) %}nullif(regexp_extract(lower({{ url }}), '^(?:[a-z]+://)?(?:www\.)?(\[[^\]]*\]|[^:/?#]*)', 1), ''){% endmacro %}

{% macro without_origin(url) %}case when prefix({{ url }}, '/') then {{ url }} else regexp_replace({{ url }}, '^https?://[^/]*', '') end{% endmacro %}

{% set ipv4 = "\\d+\\.\\d+\\.\\d+\\.\\d+" %}
{% set ipv6 = "[0-9a-fA-F:]*::[0-9a-fA-F:.]*|(?:[0-9a-fA-F]+:){7}[0-9a-fA-F]+" %}

{% macro is_public(address) %}not regexp_matches({{ address }}, '^(?i)(::ffff:)?(10\.|127\.|192\.168\.|172\.(1[6-9]|2\d|3[01])\.|169\.254\.|f[cde]\w\w:|::1$)'){% endmacro %}

{# The client comes first in a list of forwarded addresses. #}
{% macro client(addresses) %}nullif(regexp_extract({{ addresses }}, '{{ ipv4 }}|{{ ipv6 }}'), ''){% endmacro %}

{# Agents that differ only in their numbers are one program. #}
{% macro program(agent) %}regexp_replace({{ agent }}, '[0-9]+', '', 'g'){% endmacro %}
