{# A row of each trail whose weight is `floor` or more, each as a user. #}
select distinct on (states) * replace (states::varchar as user_id) from {{ trails }} where weight >= {{ floor }} limit {{ limit }}
