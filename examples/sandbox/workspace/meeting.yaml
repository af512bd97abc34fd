title: Book a meeting and invite project Альфа
inputs: {day: "2030-03-14"}
items:
  - id: company
    title: Find the members and a room
    tool: read_file
    args: {path: company.json}
  - id: calendars
    title: Find the calendar
    tool: list-calendars
  - id: event
    title: Book the hour
    tool: create-event
    args:
      calendarUrl: "{{tasks.calendars[0].url}}"
      summary: Альфа meeting
      location: "{{tasks.company.rooms[0].name}}"
      start: "{{inputs.day}}T10:00:00Z"
      end: "{{inputs.day}}T11:00:00Z"
  - id: invite
    title: Send the invitation
    depends_on: [event]
    tool: send_email
    args:
      account_name: work
      recipients: "{{tasks.company.projects[?name=='Альфа'].members[].email}}"
      subject: Invitation
      body: "Альфа meets on {{inputs.day}} at 10:00 UTC in {{tasks.company.rooms[0].name}}."
answer: "Booked {{inputs.day}} at 10:00 UTC, and sent the invitation."
