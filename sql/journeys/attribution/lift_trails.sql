select * exclude (states), len(states) as events from {{ sample }}
