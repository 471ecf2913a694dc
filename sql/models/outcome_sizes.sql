select len(states) as events, copies, reached from {{ outcomes }}
