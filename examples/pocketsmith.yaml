# Each morning, report balances that moved and transactions that came, went or changed.
# It only reads, and what it reads is encrypted and shown only under a grant.
name: pocketsmith
family: finance.monitor
sensitive: true
params: {since: string}
schedule:
  cron: 0 7 * * *
  timezone: UTC
  # A fixed day: in a moving window, old transactions would seem to be removed.
  params: {since: "2026-01-01"}
settle: 2s
within: 1m
sources:
  me:
    http:
      url: https://api.pocketsmith.com/v2/me
      headers: &headers
        X-Developer-Key: ${secret:POCKETSMITH}
      items: "{'id': body.id}"
  accounts:
    key: item.id
    unpaged: true # PocketSmith lists all accounts in one reply
    vars: {user: me.id}
    http:
      url: https://api.pocketsmith.com/v2/users/{user}/accounts
      headers: *headers
      # Only what is watched is kept, so account numbers are never stored.
      items: "body.map(a, {'id': a.id, 'title': a.title, 'currency_code': a.currency_code, 'current_balance': a.current_balance})"
  transactions:
    key: item.id
    vars: {user: me.id}
    http:
      # Without both dates, the subscription plan silently cuts the history short.
      url: https://api.pocketsmith.com/v2/users/{user}/transactions?start_date={since}&end_date=2099-12-31&per_page=100
      headers: *headers
      total: int(headers['total'])
      items: >-
        body.map(t, {'id': t.id, 'date': t.date, 'payee': t.payee, 'amount': t.amount, 'status': t.status,
          'account': t.transaction_account.id})
watch:
  - {source: accounts, fields: [title, currency_code, current_balance]}
  - {source: transactions, fields: [date, payee, amount, status, account]}
forbid: ["create_*", "update_*", "delete_*", pay, "pay_*", transfer, "transfer_*"]
