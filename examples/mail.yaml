# A mail is sent when the sender's Sent folder gained exactly one with that subject, addressed to everyone in `to` and to nobody else.
# Open the run before the agent sends. The subject must be the task's own, such as one with an order's number.
name: mail
family: mail.send
params: {subject: string, to: list}
# A second copy, as from a retry, is filed a moment after the first.
settle: 5s
within: 2m
sources:
  sent:
    key: item.id
    allow_empty: true
    vars: {since: "run.opened_at - duration('24h')"}
    imap:
      url: imaps://mail.example
      user: ${secret:MAIL_USER}
      password: ${secret:MAIL_PASSWORD}
      folder: \Sent
      search: {subject: "{subject}", since: "{since}"}
checks:
  # A subject that holds this one counts too, as a forward's does. "Invoice 12" does not hold "Invoice 1".
  - name: sent exactly once
    expect: >-
      cel.bind(mails, diff.sent.added.filter(m, m.subject == params.subject
          || m.subject.lowerAscii().replace(params.subject.lowerAscii(), '\n').matches(r'(^|[^\pL\pN])\n($|[^\pL\pN])')),
        size(mails) == 1 && mails.all(m, m.subject == params.subject && !('\\Draft' in m.flags)))
    # If the server has numbered its messages anew, old ones look new.
    pending: size(diff.sent.removed) > 0
  - name: to these people and nobody else
    expect: >-
      diff.sent.added.filter(m, m.subject == params.subject).all(m,
        sets.equivalent(m.recipients, params.to.map(address, address.lowerAscii())))
  - name: not sent already in the day before
    expect: >-
      diff.sent.added.filter(m, m.subject == params.subject).all(m, !before.sent.exists(old,
        old.subject == m.subject && old.recipients == m.recipients && old.text == m.text && old.html == m.html
          && old.attachments == m.attachments && !('\\Draft' in old.flags)))
    pending: size(diff.sent.removed) > 0
# Ways in which sending goes wrong. `readback calibrate mail` tries each on recorded runs.
faults:
  - {name: never sent, drop: sent, where: item.subject == params.subject}
  - {name: sent twice, duplicate: sent, where: item.subject == params.subject, field: id, to: "item.id + '-again'"}
  - {name: a blind copy, alter: sent, where: item.subject == params.subject, field: recipients, to: "item.recipients + ['stranger@other.example']"}
  - {name: someone left out, alter: sent, where: item.subject == params.subject, field: recipients, to: "item.recipients.slice(1, size(item.recipients))"}
  - {name: only a draft, alter: sent, where: item.subject == params.subject, field: flags, to: "['\\\\Draft']"}
