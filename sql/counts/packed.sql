select {{ d.packed(fields) }} n from {{ counts }}
