select * from {{ events }} where state in ({{ names | map("literal") | join(", ") }})
