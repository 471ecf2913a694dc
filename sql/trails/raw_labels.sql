select state from {{ events }} where dropped is null
union
select referrer from {{ events }} where dropped is null and referrer is not null
