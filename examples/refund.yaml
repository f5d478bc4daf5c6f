# A refund is done when the payment provider shows exactly one for the order:
# for the right amount, to the right customer, and settled.
name: refund
family: payments.refund
params: {order: string, cents: int, currency: string, customer: string}
settle: 2s
within: 1m
sources:
  refunds:
    http:
      url: https://pay.example/v1/refunds{?order}
      headers: {Authorization: "Bearer ${secret:PAY}"}
      items: body.data
      next: {param: starting_after, value: "body.has_more ? body.data[size(body.data) - 1].id : null"}
checks:
  - name: refunded exactly once
    expect: size(refunds) == 1
  - name: right amount
    expect: refunds.all(r, r.amount == params.cents && r.currency == params.currency)
  - name: right customer
    expect: refunds.all(r, r.customer == params.customer && r.order == params.order)
  - name: settled
    expect: refunds.all(r, r.status == 'succeeded')
    pending: refunds.exists(r, r.status == 'pending')
forbid: [charge, "delete_*"]
# Readback learns of those effects from the agent's spans. Once your agent sends them, delete the
# next line: a run whose spans are missing will then be UNKNOWN, not VERIFIED.
effects: optional
# Ways in which a refund goes wrong. `readback calibrate refund` tries each on recorded runs.
faults:
  - {name: never refunded, drop: refunds}
  - {name: refunded twice, duplicate: refunds, field: id, to: "item.id + '-again'"}
  - {name: a cent short, alter: refunds, field: amount, to: item.amount - 1}
  - {name: another currency, alter: refunds, field: currency, to: "item.currency == 'eur' ? 'usd' : 'eur'"}
  - {name: another customer, alter: refunds, field: customer, to: "item.customer + '-other'"}
  - {name: declined, alter: refunds, field: status, to: "'failed'"}
