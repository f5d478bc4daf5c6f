# A record is saved when the table holds exactly one row with its reference, and each column named in `values` has that value.
# Put your own table and column into the query. For MySQL, write ? in place of $1.
name: sql-row
family: database.save
params: {reference: string, values: map}
sources:
  rows:
    sql:
      dsn: ${secret:DB}
      query: SELECT * FROM orders WHERE reference = $1
      args: ["{reference}"]
checks:
  - name: saved exactly once
    expect: size(rows) == 1
  # A database may take 'a-17' for 'A-17'.
  - name: right reference
    expect: rows.all(r, string(r.reference) == params.reference)
  - name: right values
    expect: rows.all(r, params.values.all(column, r[column] == params.values[column]))
# Ways in which saving goes wrong. `readback calibrate sql-row` tries each on recorded runs. Add one for each column that matters.
faults:
  - {name: never saved, drop: rows}
  - {name: saved twice, duplicate: rows}
  - {name: another reference, alter: rows, field: reference, to: "string(item.reference) + '0'"}
