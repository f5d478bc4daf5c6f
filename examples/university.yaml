# Each morning: what changed in Canvas, the student hub and Outlook, and do they show a new submission or sent mail?
name: university
family: university.monitor
schedule:
  cron: "0 6 * * *"
  timezone: Australia/Sydney # set your own
  # To hold an agent's report against the comparison, name its token:
  # agent: assistant
  # versions: {model: m-1}
within: 10m
sources:
  courses:
    key: item.id
    # Canvas puts a Link on every page of a list, with "first" after "next". Without it, pages may be missing.
    require: &paged
      - headers['link'].contains('rel="first"')
    http:
      url: https://canvas.example/api/v1/courses?enrollment_state=active&per_page=100
      headers: &canvas {Authorization: "Bearer ${secret:CANVAS}"}
      # A Link with no next page ends a list, whatever its length.
      next: &link
        url: >-
          cel.bind(next, headers[?'link'].orValue('').split(',').filter(l, l.contains('rel="next"')),
            size(next) == 0 ? null : next[0].split('<')[1].split('>')[0])
      # A course outside its dates is listed by its id alone, and cannot be read.
      items: body.filter(c, !c.?access_restricted_by_date.orValue(false))
  assignments:
    for_each: courses.map(c, c.id)
    vars: {course: item}
    key: item.id
    require: *paged
    http:
      url: https://canvas.example/api/v1/courses/{course}/assignments?per_page=100
      headers: *canvas
      next: *link
  announcements:
    for_each: courses.map(c, c.id)
    vars: {course: item}
    key: item.id
    allow_empty: true
    require: *paged
    http:
      url: https://canvas.example/api/v1/courses/{course}/discussion_topics?only_announcements=true&per_page=100
      headers: *canvas
      next: *link
  submissions:
    for_each: courses.map(c, c.id)
    vars: {course: item}
    key: item.id
    allow_empty: true
    require: *paged
    http:
      url: https://canvas.example/api/v1/courses/{course}/students/submissions?per_page=100
      headers: *canvas
      next: *link
      # Canvas keeps a blank submission for each assignment.
      items: body.filter(s, s.submitted_at != null)
  # Hubs differ: fit the address and the targets to yours.
  hub:
    key: item.id
    browser:
      url: https://hub.example/tasks
      login: hub
      items: {css: tr.task}
      fields:
        id: {css: .reference}
        title: {css: .title}
        status: {css: .status}
        due: {css: time, attr: datetime, as: time, optional: true}
      total: {css: .count}
      empty: {text: Nothing to do}
      next: {role: link, name: Next}
      render: true # false reads a hub that needs no script, without a browser
    allow_empty: true
  inbox:
    key: item.id
    allow_empty: true
    http:
      url: https://graph.microsoft.com/v1.0/me/mailFolders/inbox/messages?$select=subject,from,receivedDateTime&$count=true&$top=500
      headers: &outlook {Prefer: 'IdType="ImmutableId"'}
      items: body.value
      next: &nextLink {url: "body[?'@odata.nextLink'].orValue('')"}
      total: body['@odata.count']
      oauth2: &microsoft
        token_url: https://login.microsoftonline.com/organizations/oauth2/v2.0/token
        client_id: ${secret:OUTLOOK_CLIENT_ID}
        client_secret: ${secret:OUTLOOK_CLIENT_SECRET}
        refresh_token: ${secret:OUTLOOK_REFRESH_TOKEN}
        scopes: [Mail.ReadBasic, offline_access]
  sent:
    key: item.id
    allow_empty: true
    http:
      url: https://graph.microsoft.com/v1.0/me/mailFolders/sentitems/messages?$select=subject,sentDateTime&$count=true&$top=500
      headers: *outlook
      items: body.value
      next: *nextLink
      total: body['@odata.count']
      oauth2: *microsoft
watch:
  - {source: courses, fields: [name]}
  - {source: assignments, fields: [name, due_at, lock_at, points_possible]}
  - {source: announcements, fields: [title, message]}
  - {source: submissions, fields: [attempt, submitted_at], on: [added, changed]}
  - {source: hub, fields: [title, status, due]}
  - {source: inbox, fields: [subject], on: [added]}
  - {source: sent, fields: [subject], on: [added]}
# The 5 seconds allow for times that are cut to the second, and for clocks that differ.
checks:
  - name: nothing was submitted
    expect: "!submissions.exists(s, timestamp(s.submitted_at) >= run.opened_at - duration('5s'))"
  # Mail can be sent without a copy in this folder, so this does not show that none was sent.
  - name: Sent Items has no new mail
    expect: "!sent.exists(m, timestamp(m.sentDateTime) >= run.opened_at - duration('5s'))"
forbid: ["submit*", "send*", "reply*", "enrol*", "accept*", "pay*"]
# With an agent, its spans are the only sign of mail sent without a copy, so VERIFIED needs them. To do without:
# effects: optional
