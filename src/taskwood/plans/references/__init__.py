"""References such as `{{tasks.people[0].email}}`."""
