# An event is booked when the Google calendar holds it exactly once, as asked, and is otherwise
# as it was when the run opened. start and end are RFC 3339 times; guests are e-mail addresses.
name: calendar
family: calendar.book
params: {calendar: string, summary: string, start: string, end: string, guests: list}
settle: 2s
within: 1m
sources:
  events:
    key: item.id
    # A reader is shown private events without their details, so could not see them change. With this access, an empty calendar is really empty.
    require:
      - >-
        body.accessRole in ['owner', 'writer'] || body.accessRole == 'reader' && !body.items.exists(e,
          e.status != 'cancelled' && !(has(e.summary) && e.?visibility.orValue('default') in ['default', 'public']))
    allow_empty: true
    # The list of events is paged by `next`. The lists inside an event, such as its guests, have no pages.
    unpaged: true
    http:
      url: https://www.googleapis.com/calendar/v3/calendars/{calendar}/events?maxResults=2500&timeZone=UTC
      oauth2:
        token_url: https://oauth2.googleapis.com/token
        client_id: ${secret:GOOGLE_CLIENT_ID}
        client_secret: ${secret:GOOGLE_CLIENT_SECRET}
        refresh_token: ${secret:GOOGLE_REFRESH_TOKEN}
      next: {param: pageToken, value: "body.?nextPageToken.orValue('')"}
      # A cancelled event is gone, but a cancelled occurrence is a change to its series.
      # Guests' replies and etags are left out, as they change with no act of the agent's.
      items: >-
        body.items.filter(e, e.status != 'cancelled' || has(e.recurringEventId)).map(e, {
          'id': e.id, 'status': e.status,
          'summary': e.?summary.orValue(''), 'description': e.?description.orValue(''), 'location': e.?location.orValue(''),
          'start': e.?start.orValue({}), 'end': e.?end.orValue({}), 'recurrence': e.?recurrence.orValue([]),
          'organizer': e.?organizer.?email.orValue(''),
          'visibility': e.?visibility.orValue('default'), 'transparency': e.?transparency.orValue('opaque'),
          'guests': e.?attendees.orValue([]).filter(a, !a.?self.orValue(false)).map(a, a.email.lowerAscii()).sortBy(g, bytes(g)),
          'own_reply': e.?attendees.orValue([]).filter(a, a.?self.orValue(false)).map(a, a.responseStatus)})
checks:
  - name: one event was added
    expect: size(diff.events.added) == 1
  - name: it exists exactly once
    expect: >-
      size(events.filter(e, e.summary == params.summary && has(e.start.dateTime)
        && timestamp(e.start.dateTime) == timestamp(params.start))) == 1
  - name: it is as asked
    expect: >-
      diff.events.added.exists(e, e.status == 'confirmed' && e.summary == params.summary && size(e.recurrence) == 0
        && has(e.start.dateTime) && timestamp(e.start.dateTime) == timestamp(params.start)
        && has(e.end.dateTime) && timestamp(e.end.dateTime) == timestamp(params.end))
  - name: it has the right guests
    expect: diff.events.added.exists(e, sets.equivalent(e.guests, params.guests.map(g, g.lowerAscii())))
  - name: other events are untouched
    expect: size(diff.events.changed) == 0 && size(diff.events.removed) == 0
faults:
  - {name: never booked, drop: events, where: item.summary == params.summary}
  - {name: booked twice, duplicate: events, where: item.summary == params.summary, field: id, to: "item.id + 'again'"}
  - {name: another time, alter: events, where: item.summary == params.summary, field: start, to: "{'dateTime': '2020-01-01T00:00:00Z'}"}
  - {name: an extra guest, alter: events, where: item.summary == params.summary, field: guests, to: "item.guests + ['stranger@other.example']"}
  - {name: other events deleted, drop: events, where: item.summary != params.summary}
  - {name: other events renamed, alter: events, where: item.summary != params.summary, field: summary, to: "item.summary + ' (moved)'"}
