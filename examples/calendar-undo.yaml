# A booking is undone when its event is gone and the calendar is as it was before the booking.
# earlier is that state, as the booking's run kept it: readback evidence RUN events --at-opening
name: calendar-undo
family: calendar.undo
params: {calendar: string, event: string, earlier: list}
settle: 2s
within: 1m
sources:
  # Keep this source the same as in calendar.yaml, or the two states cannot be compared.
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
      oauth2: &google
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
  event:
    http:
      url: https://www.googleapis.com/calendar/v3/calendars/{calendar}/events/{event}
      oauth2: *google
      # Reading events shows that a 404 is no lack of access.
      absent_on: [404, 410]
checks:
  - name: there was an event to undo
    expect: before.events.exists(e, e.id == params.event)
  - name: the event is gone
    # A deleted event can still answer 200.
    expect: event == null || event.status == 'cancelled'
  - name: the earlier state is restored
    expect: events.sortBy(e, e.id) == params.earlier.sortBy(e, e.id)
faults:
  - {name: still there, alter: event, field: status, to: "'confirmed'"}
  - {name: other events deleted, drop: events}
  - {name: other events renamed, alter: events, field: summary, to: "item.summary + ' (moved)'"}
  - {name: a copy left behind, duplicate: events, field: id, to: "item.id + 'again'"}
