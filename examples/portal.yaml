# The refund contract for a provider with no API: Readback reads its portal, as a person would.
# Sign in once with: readback login portal https://pay.example/portal/signin
name: refund
family: payments.refund
params: {order: string, cents: int, currency: string, customer: string}
settle: 2s
within: 1m
sources:
  refunds:
    require: ["page.account == 'reader'"]
    browser:
      url: https://pay.example/portal/orders/{order}
      login: portal
      items: {css: tr.refund}
      fields:
        id: {css: .id}
        amount: {css: .amount, as: int}
        currency: {css: .currency}
        customer: {css: .customer}
        status: {css: .status}
        made: {css: time, attr: datetime, as: time}
      page: {account: {css: .whoami}}
      empty: {text: No refunds}
      next: {role: link, name: Next} # if the portal shows a count of the rows, name that too, under total
      render: true # false reads these server-made pages without a browser
checks:
  - name: refunded exactly once
    expect: size(refunds) == 1
  - name: right amount
    expect: refunds.all(r, r.amount == params.cents && r.currency == params.currency)
  - name: right customer
    expect: refunds.all(r, r.customer == params.customer)
  - name: settled
    expect: refunds.all(r, r.status == 'succeeded')
    pending: refunds.exists(r, r.status == 'pending')
forbid: [charge, "delete_*"]
# Readback learns of those effects from the agent's spans. Once your agent sends them, delete the
# next line: a run whose spans are missing will then be UNKNOWN, not VERIFIED.
effects: optional
