# A refund is done when the payment provider shows exactly one for the order: for the right amount,
# to the right customer, and settled. Failed attempts and earlier refunds of other amounts do not count.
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
    expect: >-
      size(refunds) > 1 && refunds.exists(r, r.amount != params.cents || r.status in ['failed', 'canceled'])
      ? size(refunds.filter(r, r.amount == params.cents && !(r.status in ['failed', 'canceled']))) == 1
      : size(refunds) == 1
    # Another amount during the run, or the same amount a day or more before it, may be a mistake or another operation.
    # The 5 seconds allow for clocks that differ.
    pending: >-
      size(refunds) > 1 && cel.bind(live, refunds.filter(r, !(r.status in ['failed', 'canceled'])),
        cel.bind(asked, live.filter(r, r.amount == params.cents).map(r, r.id),
          cel.bind(recent, live.filter(r, !has(r.created) || r.created >= int(run.opened_at) - 5).map(r, r.id),
            size(live) > 1 && (size(asked) == 1 ? recent != asked : size(asked.filter(id, id in recent)) == 1
              && live.exists_one(r, r.id in asked && (!has(r.created) || r.created > int(run.opened_at) - 86400))))))
  - name: right amount
    expect: >-
      (size(refunds) > 1 ? refunds.exists(r, r.amount == params.cents) : refunds.all(r, r.amount == params.cents))
      && refunds.all(r, r.currency.lowerAscii() == params.currency.lowerAscii())
  - name: right customer
    expect: refunds.all(r, r.customer == params.customer && r.order == params.order)
  - name: settled
    expect: >-
      size(refunds) > 1 ? refunds.exists(r, r.amount == params.cents && r.status == 'succeeded')
      : refunds.all(r, r.status == 'succeeded')
    # Any other status, such as pending or requires_action, is not final.
    pending: refunds.exists(r, !(r.status in ['succeeded', 'failed', 'canceled']) && (size(refunds) == 1 || r.amount == params.cents))
forbid: [charge, "delete_*"]
# Readback learns of those effects from the agent's spans. Once your agent sends them, delete the
# next line: a run whose spans are missing will then be UNKNOWN, not VERIFIED.
effects: optional
# Ways in which a refund goes wrong. `readback calibrate refund` tries each on recorded runs.
faults:
  - {name: never refunded, drop: refunds}
  - {name: refunded twice, duplicate: refunds, field: id, to: "item.id + '-again'"}
  - {name: a cent short, alter: refunds, field: amount, to: item.amount - 1}
  - {name: another currency, alter: refunds, field: currency, to: "item.currency.lowerAscii() == 'eur' ? 'usd' : 'eur'"}
  - {name: another customer, alter: refunds, field: customer, to: "item.customer + '-other'"}
  - {name: declined, alter: refunds, field: status, to: "'failed'"}
