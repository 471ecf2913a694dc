select unit, fold, weight::bigint as weight, start_time, end_time, steps from {{ sample }}
