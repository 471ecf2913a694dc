select state, count(*) from ({% include "journeys/funnels/step_events.sql" %}) where dropped is null group by state
