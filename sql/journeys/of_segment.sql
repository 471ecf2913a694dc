select states, weight from {{ members }} join {{ assignments }} using (member) where segment = {{ segment }}
